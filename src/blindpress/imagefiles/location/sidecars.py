"""The location in XMP sidecars, and in those of Google Takeout."""

import json
import re

from blindpress.errors import ImageError
from blindpress.format.wire import Buffer
from blindpress.imagefiles.location import tags
from blindpress.imagefiles.metadata import xmp

XMP_SIGNATURE = re.compile(rb"(\xef\xbb\xbf)?\s*(<\?[^>]*>\s*)*<(x:xmpmeta|x:xapmeta|rdf:RDF)\b")
TAKEOUT_SIGNATURE = re.compile(rb'\s*\{.*"photoTakenTime"', re.DOTALL)

_TAKEOUT_FIELDS = ("title", "description", "photoTakenTime", "creationTime", "favorited")


def clean_xmp(file: bytearray) -> list[Buffer]:
    if not xmp.Properties(bytes(file), re.compile("$^")).end:
        raise ImageError("it is an XMP sidecar that can't be parsed")
    tags.clean_xmp(memoryview(file))
    return [file]


def clean_takeout(file: bytearray) -> list[Buffer]:
    fields = json.loads(file)
    kept = {name: fields[name] for name in _TAKEOUT_FIELDS if name in fields}
    return [json.dumps(kept, indent=2).encode()]
