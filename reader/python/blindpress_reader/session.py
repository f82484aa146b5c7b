"""What worker.js calls. A call that lacks bytes or code is made again, so none may change anything first."""

import io
import json
import posixpath
import traceback
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import IO, Any

from imagecodecs import NotFetched
from pyodide.ffi import to_js

from blindpress import imagefiles
from blindpress.archive import names
from blindpress.archive.inventory import Inventory
from blindpress.archive.soundness import confirmed
from blindpress.crypto.keys import Key
from blindpress.errors import Error, MissingError, StoreError, UsageError, WrongKeyError, within_memory
from blindpress.format.wire import Buffer
from blindpress.jobs.owner.model_cache import ModelCache
from blindpress.owner.decrypt import picture_of
from blindpress.owner.plaintext import Plaintext
from blindpress.provider.target import Target
from blindpress.viewer.facts import readable
from blindpress.viewer.finding import media_type
from blindpress.viewer.handlers import Browsing, Fields
from blindpress.viewer.health import Reading
from blindpress.viewer.offers import SMALL_SIDE, restored
from blindpress_reader.undecodable import Painter, to_be_saved
from blindpress_reader.web import Unfetched, WebPlace, link_at, store_at

_ASK_AGAIN = "ask whoever sent it for the whole link, or for a new one"
_ZIP_YEARS = range(1980, 2108)


@dataclass
class Call:
    ranges: Any  # ranges.js
    give: Callable[[Buffer], None]  # adds bytes to the answer
    data: Any  # bytes that came with it


class _Sink(io.RawIOBase):
    """Whatever the ZIP file gains is part of the answer of the call that added it."""

    give: Callable[[Buffer], None]

    def write(self, data: Buffer) -> int:
        self.give(data)
        return len(data)


class _Browsing(Browsing):
    def read(self, fields: Fields, read: Callable[[Reading], Any]) -> Any:
        """A large picture stays bytes. As a data URL it would be copied many times, and linger in the tab's memory."""
        with self.health.reading(self.library.item(fields.text("id"))) as reading:
            return read(reading)


class Session:
    """The archive that the page has opened."""

    browsing: Browsing

    def open(self, call: Call, address: str, key: str, is_link: bool, passphrase: str = "", token: str = "") -> None:
        try:
            secret = _key(key, passphrase)
        except WrongKeyError:
            if is_link:
                raise WrongKeyError("this link is cut short or mistyped", _ASK_AGAIN) from None
            raise
        store = link_at(address, call.ranges) if is_link else store_at(address, call.ranges)
        if is_link and not store.child(names.record_name(names.FIRST_RECORD)).exists():
            raise MissingError("this link has been withdrawn, or its pictures were moved", _ASK_AGAIN)
        try:
            _inventory(store, secret)
        except Error as error:
            if not is_link or isinstance(error, StoreError):
                raise
            if isinstance(error, WrongKeyError):  # Damage to a record's one layer looks just the same.
                raise WrongKeyError(
                    "this link's key is wrong, or its list of pictures is damaged", _ASK_AGAIN
                ) from None
            raise Error("this link's list of pictures is damaged", _ASK_AGAIN) from None
        self.browsing = _Browsing(store, ModelCache(secret), quick=False)
        self.browsing.painter = Painter(quick=False)

    def ask(self, call: Call, path: str, fields: dict[str, str]) -> Any:
        answer = self.browsing.answer(path, fields)
        if not isinstance(answer, bytes):
            return answer
        call.give(answer)
        return {"type": "image/png"}

    def file(self, call: Call, id: str, form: str, frame: int = 0) -> dict[str, Any]:
        """A file with no picture may be long, so it gives none of its bytes here: see `piece`."""
        item = self.browsing.library.item(id)
        with self.browsing.health.reading(item) as reading:
            if form == "small":
                data = Painter(quick=True).preview(reading, SMALL_SIDE, frame)
                extension = imagefiles.extension(imagefiles.format_of(data))
                name = readable(f"{posixpath.splitext(item.name)[0]} (small){extension}")
            elif reading.index.has_picture:
                name, data = restored(to_be_saved(reading))
            else:
                name, data = readable(item.name), b""
            size = len(data) or Plaintext(reading.file, reading.index, reading.opener.key).preamble.size
        call.give(data)
        kind = media_type(name) if form == "played" else "application/octet-stream"
        return {"name": name, "path": posixpath.join(readable(item.folder), name), "bytes": size, "type": kind}

    def piece(self, call: Call, id: str, start: int, length: int) -> None:
        with self.browsing.health.reading(self.browsing.library.item(id)) as reading:
            source = io.BufferedReader(Plaintext(reading.file, reading.index, reading.opener.key))
            source.seek(start)
            call.give(source.read(length))

    def begin_zip(self, call: Call, **fields: str) -> list[str]:
        self._sink = _Sink()
        self._sink.give = call.give
        self._zip = zipfile.ZipFile(self._sink, "w")
        self._entry: IO[bytes] = io.BytesIO()
        return self.browsing.ids(fields)

    def begin_entry(self, call: Call, id: str, path: str, size: int) -> None:
        self._sink.give = call.give
        self._entry.close()
        # A sealed path may be anything, and some programs would follow it out of the folder.
        parts = [part for part in path.replace("\\", "/").replace(":", "_").split("/") if part.strip(".")]
        date = self.browsing.library.item(id).date
        date = date if date and date.year in _ZIP_YEARS else datetime.now()
        entry = zipfile.ZipInfo("/".join(parts) or "unnamed", date.timetuple()[:6])
        entry.file_size = size
        # Some programs can't read a stored entry whose size comes after it. They all read a deflated one.
        entry.compress_type = zipfile.ZIP_DEFLATED
        entry.compress_level = 0
        self._entry = self._zip.open(entry, "w")

    def add_to_entry(self, call: Call) -> None:
        self._sink.give = call.give
        self._entry.write(call.data.to_bytes())

    def end_zip(self, call: Call, left_out: list[dict[str, str]]) -> None:
        self._sink.give = call.give
        self._entry.close()
        lines = [f"{readable(self.browsing.library.item(each['id']).path)}: {each['error']}\n" for each in left_out]
        if lines:
            self._zip.writestr("Left out.txt", "".join(lines))
        self._zip.close()

    def picture(
        self, call: Call, address: str, key: str, fit: int, path: str = "", passphrase: str = "", token: str = ""
    ) -> dict[str, str]:
        """Of a file at `address`, or at `path` in the archive there."""
        secret = _key(key, passphrase)
        place = WebPlace(address, call.ranges)
        recorded = None
        if path:
            inventory = _inventory(store_at(address, call.ranges), secret)
            recorded = next((entry.file for entry in inventory.listing() if entry.path == path), None)
            if recorded is None:
                raise MissingError(f"the archive has no file named {path}", "see its paths with blindpress ls")
            place = inventory.place_of(recorded)
        with confirmed(place, recorded, secret, content_only=True) as (file, index):
            if not index.has_picture:
                raise UsageError("the file holds no picture", "only a picture can be drawn")
            opened = ModelCache(secret).opener(place).open(file, preview=Target(fit=fit))
        samples, metadata, dimensions = picture_of(opened)
        call.give(imagefiles.for_screen(samples, metadata, whole=opened.index.whole, dimensions=dimensions, side=fit))
        return {"type": "image/png"}


@lru_cache(maxsize=1)  # Unlocking one takes seconds.
def _key(text: str, passphrase: str) -> Key:
    return Key.parse(text, passphrase or None)


def _inventory(store: WebPlace, key: Key) -> Inventory:
    inventory = Inventory(store, key)
    inventory.require_key()
    inventory.require_no_gap()
    return inventory


_session = Session()


def call(name: str, fields: str, ranges: Any, give: Callable[[Any], None], data: Any = None) -> str:
    try:
        with within_memory():
            given = Call(ranges, lambda part: give(to_js(memoryview(part))), data)
            answer = {"value": getattr(_session, name)(given, **json.loads(fields))}
    except Unfetched as lack:
        answer = {"unfetched": lack.ranges}
    except NotFetched:
        answer = {"lacksCode": True}
    except Error as error:
        answer = {"error": str(error), "hint": error.hint, "lacksCode": _lacks_code(error)}
    except Exception as error:
        traceback.print_exc()
        hint = "save it, and open it in another program; or use blindpress itself"
        answer = {"error": "the reader can't do this for a file of this kind", "hint": hint}
        answer["lacksCode"] = _lacks_code(error)
    return json.dumps(answer)


def _lacks_code(error: BaseException | None) -> bool:
    """Whether the runtime's second download may help."""
    if error is None:
        return False
    is_model = isinstance(error, FileNotFoundError) and str(error.filename).endswith(".safetensors")
    return is_model or isinstance(error, ImportError) or _lacks_code(error.__context__)
