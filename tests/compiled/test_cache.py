import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import blindpress

PACKAGE = Path(blindpress.__file__).parent
# The kernel `outer` calls one in another folder, which reads a constant from a third.
FILES = {
    "__init__.py": "TYPE_CHECKING = False\nif TYPE_CHECKING:\n    from blindpress.cli import main\n",
    "cli.py": "from blindpress.first.outer import outer\n",
    "first/outer.py": "from blindpress.compiled import kernel\nfrom ..second import (  # (sic)\n    inner,\n)\n"
    "@kernel\ndef outer():\n    return inner.inner()\n",
    "second/inner.py": "from blindpress import compiled, limits\n"
    "@compiled.kernel\ndef inner():\n    return limits.VALUE + 1000 - 700 - 300\n",
    "limits.py": "VALUE = 1234567\n",
}
PROGRAM = "from blindpress.cli import outer; print(outer(), bool(outer.stats.cache_misses))"
NO_ROOM = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)); "


class Package:
    """A package of two kernels, with the real `compiled`."""

    def __init__(self, folder):
        self.root = folder / "blindpress"
        for name, text in FILES.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)
        shutil.copy(PACKAGE / "errors.py", self.root)
        shutil.copytree(PACKAGE / "compiled", self.root / "compiled", ignore=shutil.ignore_patterns("built"))

    def edit(self, name, old, new):
        (self.root / name).write_text((self.root / name).read_text().replace(old, new))

    def run(self, first=""):
        """In a new process: the kernel's result, and whether it was compiled."""
        variables = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
        command = [sys.executable, "-B", "-c", first + PROGRAM]
        done = subprocess.run(command, cwd=self.root.parent, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        value, compiled = done.stdout.split()
        self.said = done.stderr
        return int(value), compiled == "True"

    @property
    def cached(self):
        return sorted(self.root.rglob("*.nb[ic]"))


@pytest.fixture
def package(tmp_path):
    package = Package(tmp_path)
    assert package.run() == (1234567, True)
    return package


def test_a_kernel_is_compiled_again_when_what_it_imports_changes_and_only_then(package):
    package.edit("cli.py", "\n", "  # no kernel imports this file\n")
    assert package.run() == (1234567, False)
    # The bytecode names a cached file. Large numbers lie outside it, so this change must replace the file.
    package.edit("second/inner.py", "+ 1000", "+ 1001")
    assert package.run() == (1234568, True)
    package.edit("limits.py", "1234567", "7")
    assert package.run() == (8, True)
    assert len(package.cached) == 2


def test_a_change_between_import_and_first_call_leaves_no_old_code_in_the_cache(package):
    change = "import blindpress.cli; open('blindpress/limits.py', 'w').write('VALUE = 7'); "
    assert package.run(change)[0] == 1234567
    assert package.run() == (7, True)


def test_a_damaged_cache_is_compiled_again_and_mended(package):
    outer, inner = package.cached
    constant, other = (value.to_bytes(4, sys.byteorder) for value in (1234567, 7654321))
    assert constant in outer.read_bytes()
    outer.write_bytes(outer.read_bytes().replace(constant, other))  # still valid machine code
    inner.write_bytes(inner.read_bytes()[:100])
    assert package.run() == (1234567, True)
    assert package.run() == (1234567, False)
    outer.write_bytes(b"")
    inner.unlink()
    inner.mkdir()
    assert package.run() == (1234567, True)


def test_a_full_cache_stops_nothing_and_leaves_no_old_code_to_run(package):
    package.edit("limits.py", "1234567", "7")
    assert package.run(NO_ROOM) == (7, True)
    assert package.said.count("can't keep the compiled code") == 1
    assert not package.cached
    assert package.run() == (7, True)


def imported_files(path):
    """The plain reference: Python's own parser."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                parts = f"{getattr(node, 'module', '')}.{alias.name}".strip(".").split(".")
                stems = PACKAGE.parent.joinpath(*parts), PACKAGE.parent.joinpath(*parts[:-1])
                files = [file for stem in stems for file in (stem / "__init__.py", stem.with_suffix(".py"))]
                if parts[0] == "blindpress":
                    yield next(file for file in files if file.exists())


def test_every_import_in_the_package_is_followed():
    from blindpress.compiled.sources import sources

    imports = {path: set(imported_files(path)) for path in PACKAGE.rglob("*.py")}
    assert sum(map(len, imports.values())) > 500
    for path, files in imports.items():
        found = set(map(Path, sources(str(path))))
        assert files <= found, path
        if "@kernel" in path.read_text():
            assert not any(source.is_relative_to(PACKAGE / "cli") for source in found)
