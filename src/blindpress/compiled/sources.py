"""Which source files a kernel is compiled from: its own, and all of this package that it imports, at any depth.

Numba watches only a kernel's own file, though it copies in the kernels and constants of other files.
"""

import functools
import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
_ROOT = str(_PACKAGE.parent)
# This runs at the start of each command, where `ast` and `Path` would add a quarter of a second.
_IMPORT = re.compile(r"\n *(?:from (\.*)(\S*) )?import (\((?:#.*|[^)#])*+\)|.*)")
_COMMENT, _NAME = re.compile("#.*"), re.compile(r"(?:^\(?|,)\s*([\w.*]+)")
_contents: dict[str, bytes] = {}


def content(path: str) -> bytes:
    """As it was when this process first read it."""
    if path not in _contents:
        _contents[path] = Path(path).read_bytes()
    return _contents[path]


def remember(path: str) -> None:
    """Read a file and its imports as Python imports them. This process compiles them as they are now."""
    if path not in _contents:
        digest(path)


@functools.cache
def digest(path: str) -> bytes:
    """Changes whenever a kernel in this file might compile to other code."""
    return hashlib.sha256(b"".join(_read(source)[0] for source in sorted(sources(path)))).digest()


def sources(path: str) -> set[str]:
    found, waiting = set(), {path}
    while waiting:
        found.add(source := waiting.pop())
        waiting |= _read(source)[1] - found
    return found


@functools.cache
def _read(path: str) -> tuple[bytes, set[str]]:
    """A file's hash, and the files that it imports."""
    data = content(path)
    return hashlib.sha256(data).digest(), set(filter(None, _imports(path, data.decode())))


def _imports(path: str, text: str) -> Iterator[str | None]:
    for dots, module, listed in _IMPORT.findall("\n" + text):
        root = path.rsplit("/", len(dots))[0] if dots else _ROOT
        for name in _NAME.findall(_COMMENT.sub("", listed)):
            if dots or (module or name).partition(".")[0] == _PACKAGE.name:
                # The name is a module, or else something in the module that it comes from.
                yield _file_of(root, f"{module}.{name}") or _file_of(root, module)


@functools.cache
def _file_of(root: str, module: str) -> str | None:
    stem = "/".join([root, *filter(None, module.split("."))])
    return next(filter(os.path.isfile, (f"{stem}/__init__.py", f"{stem}.py")), None)
