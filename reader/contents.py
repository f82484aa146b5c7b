"""What the runtime leaves out, and what it fetches only when asked. Globs name files or folders."""

from pathlib import Path

NEVER_COPIED = ["__pycache__", "built", "reader"]  # from the package

UNUSED = """
bin *.dist-info/licenses *.dist-info/RECORD **/*.pyi **/*.pxd **/tests
blindpress/cli blindpress/estimators blindpress/service blindpress/sparse blindpress/studies blindpress/viewer/static
numpy/_core/include numpy/_core/lib numpy/_core/_*_tests.* numpy/_core/_simd.* numpy/_pyinstaller numpy/conftest.py
numpy/ctypeslib numpy/doc numpy/f2py numpy/fft numpy/polynomial numpy/random numpy/testing
imagecodecs/_czi.* imagecodecs/_htj2k.* imagecodecs/_jpegxr.* imagecodecs/_lerc.* imagecodecs/_tiff.*
pydicom/data/charset_files pydicom/data/test_files pydicom/sr

_pyrepl _pydatetime.py _pyio.py bdb.py cmd.py compileall.py doctest.py imaplib.py mailbox.py modulefinder.py
multiprocessing optparse.py pdb.py pickletools.py poplib.py profile.py pstats.py pyclbr.py pydoc.py smtplib.py
socketserver.py symtable.py tabnanny.py timeit.py trace.py tracemalloc.py unittest wave.py wsgiref xmlrpc
encodings/big5* encodings/cp[0-9][0-9][0-9][0-9].py encodings/cp[0-35-9]* encodings/euc* encodings/gb* encodings/iso*
encodings/koi* encodings/mac* encodings/shift*
"""

# Not needed to read a catalogue, to draw a picture of format 2 or later, or to restore a JPEG.
FOR_IMAGE_FILES = """
imagecodecs pydicom tifffile *.dist-info blindpress/codec/models/builtin-1.* blindpress/codec/models/hevc-*
argparse.* configparser.* email ftplib.* html http plistlib.* sqlite3 statistics.* tarfile.*
urllib/request.* xml/dom xml/sax
"""


def matching(root: Path, globs: str) -> set[Path]:
    """The files that match, or are in a folder that does."""
    found = {path for glob in globs.split() for path in root.glob(glob)}
    return {path for each in found for path in (each, *each.rglob("*")) if path.is_file()}


def licences(node_modules: Path, site: Path) -> str:
    """Of what is copied into the runtime."""
    parts = [
        "Pyodide is under the Mozilla Public License 2.0, and its source is at https://github.com/pyodide/pyodide.\n"
        "Python and its standard library are under the PSF License: https://docs.python.org/3/license.html."
    ]
    for root, glob in [(node_modules, "@noble/*/LICENSE"), (site, "*.dist-info/**/LICEN[CS]E*")]:
        for path in sorted(filter(Path.is_file, root.glob(glob))):
            parts.append(f"=== {path.relative_to(root).as_posix()}\n\n{path.read_text(encoding='utf-8')}")
    return "\n\n".join(parts)
