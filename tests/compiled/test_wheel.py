"""The wheel of `make wheel`, with all of the real kernels."""

import ast
import json
import os
import platform
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from blindpress.compiled import calls, targets
from blindpress.compiled.kernels import Kernel

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
DECLARE = "run `python tests/compiled/tour.py --declare`"
# Kernels in these serve only trained models and the scrambled schemes.
OTHER_SCHEMES = ("sparse.", "codec.patchwise.", "codec.stages.examples.", "codec.transform.wavelet.")
HELD_TO = {"avx2": {"NUMBA_CPU_FEATURES": "-avx512f"}, "sse4": {"NUMBA_ENABLE_AVX": "0"}}


def python(*arguments, path, cwd=ROOT, **variables):
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, path))} | variables
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel_of(clone, folder, **variables):
    python("-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ".", cwd=clone, path=[], **variables)
    return next(folder.glob("*.whl"))


def tour(*path, **variables):
    return json.loads(python("tests/compiled/tour.py", path=path, **variables))


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """After `blindpress compile`."""
    clone = tmp_path_factory.mktemp("clone")
    shutil.copytree(ROOT / "src", clone / "src", ignore=shutil.ignore_patterns("__pycache__", "built", "reader"))
    for name in ("pyproject.toml", "hatch_build.py", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, clone)
    python("-m", "blindpress", "compile", path=[clone / "src"])
    return clone


@pytest.fixture(scope="module")
def installed(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    wheel = wheel_of(clone, tmp_path_factory.mktemp("dist"), BLINDPRESS_COMPILED_WHEEL="1")
    assert wheel.name.lower().endswith(f"_{platform.machine().lower()}.whl") and "-py3-none-" in wheel.name
    python("-m", "pip", "install", "--no-deps", "--target", folder, wheel, path=[])
    return folder


@pytest.fixture(scope="module")
def no_numba(tmp_path_factory):
    folder = tmp_path_factory.mktemp("no-numba")
    (folder / "numba.py").write_text(f"import os; print('Numba is needed: {DECLARE}', flush=True); os._exit(1)")
    return folder


@pytest.fixture(scope="module")
def by_numba():
    return json.loads(python("tests/compiled/tour.py", "--numba", path=[ROOT / "src"]))


def declared():
    lines = (ROOT / "src/blindpress/compiled/building/signatures.txt").read_text().splitlines(keepends=True)
    return [line for line in lines if not line.startswith("#")]


def kernels_that_python_names():
    """Read from the source, so that a kernel that the tour misses is found too."""
    kernels, named = {}, set()
    for path in (ROOT / "src/blindpress").rglob("*.py"):
        module = ".".join(path.relative_to(ROOT / "src/blindpress").with_suffix("").parts)
        if f"{module}.".startswith((*OTHER_SCHEMES, "system.")):  # One of those loads only on Windows.
            continue
        tree = ast.parse(path.read_text())
        homes = {}  # of the names that the module imports
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom):
                homes |= {each.asname or each.name: f"{node.module}.{each.name}" for each in node.names}
        for statement in tree.body:
            is_decorated = isinstance(statement, ast.FunctionDef) and statement.decorator_list
            if is_decorated and isinstance(calls.named(f"{module}.{statement.name}"), Kernel):
                kernels[f"blindpress.{module}.{statement.name}"] = f"{module}.{statement.name}"
                continue
            for node in ast.walk(statement):
                if isinstance(node, ast.Name):
                    named.add(homes.get(node.id, f"blindpress.{module}.{node.id}"))
                elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
                    named.add(f"{homes.get(node.value.id)}.{node.attr}")
    return {kernels[name] for name in named & kernels.keys()}


def test_the_list_has_every_kernel_that_python_calls():
    assert kernels_that_python_names() == {line.split()[0] for line in declared()}, DECLARE


def test_the_list_has_every_signature_of_the_tour_and_no_other(by_numba):
    assert by_numba["called"] == declared(), DECLARE


@pytest.mark.parametrize("target", targets.runnable(), ids=lambda target: target.name)
def test_the_wheel_needs_no_numba_and_gives_numba_s_bytes(target, installed, no_numba, by_numba):
    ours = tour(no_numba, installed, **HELD_TO.get(target.name, {}))
    assert (ours["library"], by_numba["library"]) == (target.name, None)
    # The encoder chooses by floats. Without fused multiplication, it makes other files, which are as sound.
    if ("fma" in target.needs) == ("fma" in targets.runnable()[0].needs):
        assert ours["digests"] == by_numba["digests"]


def test_the_guide_s_commands_compile_nothing_and_write_nothing_to_the_install(installed, no_numba):
    before = {path: path.stat().st_mtime_ns for path in installed.rglob("*")}
    python("-m", "pytest", "-s", "-p", "no:cacheprovider", "tests/archive/test_guide.py", path=[no_numba, installed])
    assert {path: path.stat().st_mtime_ns for path in installed.rglob("*")} == before


def test_decrypting_a_jpeg_imports_no_large_library_that_it_does_not_need(installed, tmp_path):
    program = "import sys; from blindpress.cli import main; assert not main(); print(*sys.modules)"
    vectors = ROOT / "tests/vectors/2"
    command = ["decrypt", vectors / "jpeg.bp", "-k", vectors / "owner.key", "-o", tmp_path / "a.jpg"]
    loaded = set(python("-c", program, *command, path=[installed]).split())
    assert "numpy" in loaded
    assert not loaded & {"numba", "scipy", "pillow_heif", "rich", "fsspec", "fastapi", "asyncio"}


def test_a_plain_wheel_is_pure_python_even_from_a_clone_that_was_compiled(clone, tmp_path):
    wheel = wheel_of(clone, tmp_path)
    assert wheel.name.endswith("-py3-none-any.whl")
    assert not [name for name in zipfile.ZipFile(wheel).namelist() if "/built/" in name]
