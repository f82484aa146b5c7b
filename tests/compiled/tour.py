"""A tour of the default scheme that calls each of its kernels with every type that it can be given.

python tests/compiled/tour.py             prints the library that ran, its calls, and digests of the results
    python tests/compiled/tour.py --numba     the same, with no library
python tests/compiled/tour.py --declare   writes signatures.txt again from the calls that were made
"""

import hashlib
import io
import json
import os
import secrets
import sys
import tempfile
from pathlib import Path

import numpy as np
import PIL.Image
import pillow_heif

sys.path.insert(0, str(Path(__file__).parents[1]))

from pictures import photograph
from vector_sets import SETS, vectors_in

import blindpress
from blindpress.compiled import calls, library
from blindpress.compiled.kernels import Kernel

SIGNATURES = Path(blindpress.__file__).parent / "compiled/building/signatures.txt"
HEADING = "# The kernels that are compiled ahead of time. `python tests/compiled/tour.py --declare` writes this file.\n"
# A view of a picture is contiguous if that is one tile wide. Only a large one starts with a thumbnail.
SIZES = {"tiny": (1, 1), "small": (40, 56), "tall": (800, 24), "wide": (72, 800), "large": (256, 2560)}
KEY = blindpress.Key.load(SETS[-1] / "owner.key")


def saved(pixels, format, mode=None, **options):
    out = io.BytesIO()
    image = PIL.Image.fromarray(pixels)
    image.convert(mode or image.mode).save(out, format, **options)
    return out.getvalue()


def arrays():
    for size, (height, width) in SIZES.items():
        colour = photograph(height, width)
        for dtype in (np.uint8, np.int8, np.uint16, np.int16):
            limits = np.iinfo(dtype)
            scaled = (colour.astype(np.int32) * (1 if limits.bits == 8 else 37) + limits.min).astype(dtype)
            yield f"{size} {dtype.__name__} grey", scaled[..., 1]
            if size != "large" or dtype is np.uint8:
                yield f"{size} {dtype.__name__} colour", scaled
            if size in ("small", "wide"):
                yield f"{size} {dtype.__name__} with alpha", np.dstack([scaled, scaled[::-1, :, 0]])
    yield "frames", np.stack([photograph(24, 32, left=left) for left in (0, 100)])
    yield "five channels", np.dstack([photograph(24, 32), photograph(24, 32, left=0)[..., :2]])
    yield "mask", photograph(40, 56, grey=True) > 100


def files():
    turned = PIL.Image.Exif()
    turned[0x0112] = 6
    for size, (height, width) in SIZES.items():
        pixels = photograph(height, width)
        yield f"{size}.jpg", saved(pixels, "JPEG", quality=90)
        if size == "large":
            continue
        yield f"{size} turned.jpg", saved(pixels, "JPEG", subsampling=0, progressive=True, exif=turned)
        yield f"{size} grey.jpg", saved(pixels, "JPEG", "L", restart_marker_rows=1)
        yield f"{size}.png", saved(pixels, "PNG", exif=turned)
    for size in ("small", "wide"):
        pixels = photograph(*SIZES[size])
        out = io.BytesIO()
        pillow_heif.from_pillow(PIL.Image.fromarray(pixels)).save(out, quality=60, enc_params={"preset": "ultrafast"})
        yield f"{size}.heic", out.getvalue()
        yield f"{size}.bmp", saved(pixels, "BMP")
    pixels = photograph(*SIZES["small"])
    yield "cmyk.jpg", saved(pixels, "JPEG", "CMYK")
    yield "palette.png", saved(pixels, "PNG", "P")
    yield "deep.tif", saved(pixels[..., 0].astype(np.uint16) * 200, "TIFF")
    yield "lossy.webp", saved(pixels, "WEBP")


def attempt(call, *arguments, **options):
    """Some targets can't be met for some pictures, and what is stored verbatim has no sizes."""
    try:
        return call(*arguments, **options)
    except blindpress.Error:
        return None


def uses_of(source, tune):
    """Whatever a user can get from one source."""
    blob = blindpress.encrypt(source, KEY, tune=tune, threads=1)
    yield blob
    targets = {"quality": 60}, {"psnr": 38}, {"max_error": 2}
    shrunk = [attempt(blindpress.compress, blob, **target) for target in targets]
    for each in dict.fromkeys(filter(None, [blob, *shrunk])):
        yield blindpress.decrypt(each, KEY, threads=1)
        yield attempt(blindpress.decrypt_file, each, KEY, threads=1)
    for fit in (20, 150, 450):
        yield attempt(blindpress.decrypt, blob, KEY, fit=fit, threads=1)
    yield attempt(blindpress.decrypt, blob, KEY, region=np.s_[3:30, 5:20], threads=1)
    yield attempt(blindpress.decrypt, blob, KEY, region=np.s_[3:30, 5:20], fit=10, threads=1)
    yield attempt(blindpress.decrypt_file, shrunk[0] or blob, KEY, format="jpeg", threads=1)


def digest(results):
    hashed = hashlib.sha256()
    for result in results:
        hashed.update(result.tobytes() if isinstance(result, np.ndarray) else result or b"none")
    return hashed.hexdigest()


def tour():
    secrets.token_bytes = bytes  # File keys of zeros, so that the encrypted files are the same each time.
    digests = {}
    with tempfile.TemporaryDirectory() as folder:
        sources = dict(arrays())
        for name, data in files():
            sources[name] = Path(folder, name)
            sources[name].write_bytes(data)
            os.utime(sources[name], (1e9, 1e9))
        for name, source in sources.items():
            for tune in ("visual",) if name.startswith(("large", "tall")) else ("visual", "psnr"):
                digests[f"{name}, {tune}"] = digest(uses_of(source, tune))
    for vector in vectors_in(*SETS):
        if not vector.model and not vector.passphrase:
            vector.check(threads=1)
    return digests


def recorded():
    """A set that receives a line of signatures.txt for each call of a kernel from Python."""
    lines, call = set(), Kernel.__call__

    def recording(kernel, *arguments, **keywords):
        lines.add(f"{kernel.name} {calls.describe(calls.in_order(kernel.function, arguments, keywords))}\n")
        return call(kernel, *arguments, **keywords)

    Kernel.__call__ = recording
    return lines


def for_every_sample_type(lines):
    """No vector of format 1 has both deep samples and several tiles. So the layouts seen with bytes count for all."""
    known = {line.replace("::1", ":") for line in lines}
    variants = {line.replace("uint8[", f"{dtype}[") for line in lines for dtype in ("int8", "uint16", "int16")}
    return lines | {line for line in variants if line.replace("::1", ":") in known}


if __name__ == "__main__":
    if "--numba" in sys.argv:
        library.current = lambda: None
    seen = recorded()
    digests = tour()
    called = for_every_sample_type(seen)
    if "--declare" in sys.argv:
        SIGNATURES.write_text(HEADING + "".join(sorted(called)))
    else:
        name = library.current() and library.current().target.name
        print(json.dumps({"library": name, "called": sorted(called), "digests": digests}))
