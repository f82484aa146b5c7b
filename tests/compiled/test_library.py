"""Libraries of a few small kernels, built by the real builder. test_wheel.py has the real kernels."""

import functools
import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import blindpress
from blindpress.compiled import calls, targets

pytestmark = pytest.mark.skipif(not targets.runnable(), reason="nothing is compiled ahead of time for this processor")
PACKAGE = Path(blindpress.__file__).parent
KERNELS = """
from typing import NamedTuple
import numpy as np
from blindpress.compiled import bare_kernel, kernel
from blindpress.limits import VALUE
from blindpress.simd import WIDE_BYTES, lanes
from blindpress.simd.words import count_ones

class Pair(NamedTuple):
    values: object
    scale: object

@kernel
def constant():
    return VALUE

@kernel
def mixed(pair, flags, nothing, offset=1):
    return Pair(pair.values * pair.scale + offset, count_ones(flags[0])), not flags[1], pair.scale

@kernel
def second_row(values):
    return values[1]

@kernel
def ones(count):
    return np.ones(count, np.uint8)

@bare_kernel
def wide(values):
    return lanes.total(lanes.load(values, 0) * 2), WIDE_BYTES

@bare_kernel
def wait(places):
    # The compiler can't tell which places these are, and so goes to memory each time.
    for turn in range(1, 4 * 10**9):
        places[places[2]] = turn
        if places[places[3]]:
            return True
    return False
"""
SIGNATURES = """\
kernels.constant ()
kernels.mixed (kernels.Pair(int16[:, :], float32), (uint8, boolean), none, int64)
kernels.ones (int64,)
kernels.second_row (uint8[:, ::1],)
kernels.wait (int64[:],)
kernels.wide (float32[::1],)
"""
START = "import sys, numpy as np\nfrom blindpress.kernels import *\nfrom blindpress.compiled import library\n"
BUILD = """
from blindpress.compiled import building, library, targets
library.FOLDER.mkdir()
for target in targets.runnable()[:2]:
    building.build(target, library.FOLDER)
"""
copy_tree = functools.partial(shutil.copytree, copy_function=shutil.copy)


class Package:
    def __init__(self, folder):
        self.folder = folder
        self.root = folder / "blindpress"
        self.built = self.root / "compiled/built"

    def python(self, program, **variables):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
        options = {"cwd": self.folder, "env": inherited | variables, "capture_output": True, "text": True}
        return subprocess.run([sys.executable, "-B", "-c", program], **options)

    def run(self, program, **variables):
        """In a new process: what it printed, and whether it needed Numba."""
        done = self.python(f"{START}{program}\nprint('numba' in sys.modules)", **variables)
        assert done.returncode == 0, done.stderr
        printed, _, needed = done.stdout.strip().rpartition("\n")
        return printed, needed == "True"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    package = Package(tmp_path_factory.mktemp("library"))
    for name in ("compiled", "simd"):
        copy_tree(PACKAGE / name, package.root / name, ignore=shutil.ignore_patterns("built", "__pycache__"))
    shutil.copy(PACKAGE / "errors.py", package.root)
    files = {"__init__.py": "", "kernels.py": KERNELS, "limits.py": "VALUE = 1234567", "other.py": ""}
    for name, text in (files | {"compiled/building/signatures.txt": SIGNATURES}).items():
        (package.root / name).write_text(text)
    done = package.python(BUILD)
    assert done.returncode == 0, done.stderr
    return package


@pytest.fixture
def package(original, tmp_path):
    """In another folder than it was built in, as a wheel is."""
    copy_tree(original.root, tmp_path / "blindpress")
    return Package(tmp_path)


def test_values_of_every_kind_go_in_and_come_back(package):
    program = """
values = np.arange(6, dtype=np.int16).reshape(2, 3)
for given in (values, values[::-1, ::2], values.T):
    pair, flag, scale = mixed(Pair(given, np.float32(0.5)), nothing=None, flags=(np.uint8(255), False))
    assert type(pair) is Pair and np.array_equal(pair.values, given / 2 + 1)
print(pair.values.dtype, repr(pair.scale), flag, repr(scale))
view = second_row(np.frombuffer(b"abcdef", np.uint8).reshape(2, 3).copy())
filler = [np.zeros((2, 3), np.uint8) for _ in range(100)]
print(view.tobytes(), ones(np.int32(3)), ones(0))
"""
    assert package.run(program) == ("float32 8 True 0.5\nb'def' [1 1 1] []", False)


def test_a_kernel_s_errors_are_raised(package):
    program = """
for count in (-1, 2**62):
    try:
        ones(count)
    except Exception as error:
        print(type(error).__name__)
"""
    assert package.run(program) == ("ValueError\nMemoryError", False)


def test_an_array_is_freed_with_its_last_view(package):
    pytest.importorskip("psutil")
    program = """
import psutil
kept = ones(10**6)[5:]
for _ in range(100):
    ones(10**7)
print(kept.sum(), psutil.Process().memory_info().rss < 400e6)
"""
    assert package.run(program) == ("999995 True", False)


def test_other_threads_run_while_a_kernel_does(package):
    program = """
import threading
places = np.array([0, 0, 0, 1])
def answer():
    while not places[0]:
        pass
    places[1] = 1
threading.Thread(target=answer).start()
print(wait(places))
"""
    assert package.run(program) == ("True", False)


def test_types_that_were_not_declared_go_to_numba(package):
    assert package.run("print(second_row(np.eye(2)))") == ("[0. 1.]", True)
    assert package.run("print(second_row(np.eye(2, 4, dtype=np.uint8)[:, :2]))") == ("[0 1]", True)


def test_a_library_is_ignored_once_a_source_of_its_kernels_changes_and_only_then(package):
    (package.root / "other.py").write_text("# No kernel imports this file.")
    assert package.run("print(constant())") == ("1234567", False)
    (package.root / "limits.py").write_text("VALUE = 7")
    assert package.run("print(constant())") == ("7", True)


DAMAGE = {
    "one bit": ("bin", lambda data: data[:100] + bytes([data[100] ^ 1]) + data[101:]),
    "no code": ("bin", lambda data: b""),
    "half an index": ("json", lambda data: data[:100]),
    "another symbol": ("json", lambda data: data.replace(b"constant.0", b"ones.2")),
    "another kind of index": ("json", lambda data: b"[1]"),
}


@pytest.mark.parametrize(("suffix", "damage"), DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_library_is_ignored(package, suffix, damage):
    for path in package.built.glob(f"*.{suffix}"):
        path.write_bytes(damage(path.read_bytes()))
    assert package.run("print(library.current())")[0] == "None"


def test_a_library_for_another_system_or_target_is_ignored(package):
    best = targets.runnable()[0].name
    program = "sys.platform = 'other'; print(library.read(library.FOLDER, library.current().target))"
    assert package.run(program)[0] == "None"
    for suffix in ("bin", "json"):
        (package.built / f"{best}.{suffix}").rename(package.built / f"wasm.{suffix}")
    assert package.run("print(library.read(library.FOLDER, library.targets.TARGETS['wasm']))")[0] == "None"


def test_a_slower_library_serves_if_the_best_is_missing_and_sets_the_width(package):
    program = "print(*wide(np.ones(64, np.float32)), WIDE_BYTES)"
    for target in targets.runnable()[:2]:
        assert package.run(program) == (f"{target.wide_bytes / 2} {target.wide_bytes} {target.wide_bytes}", False)
        (package.built / f"{target.name}.bin").unlink()


@pytest.mark.parametrize("setting", [{"NUMBA_BOUNDSCHECK": "1"}, {"NUMBA_CPU_NAME": "generic"}])
def test_numba_s_settings_that_a_library_can_t_follow_turn_it_off(package, setting):
    assert package.run("print(library.current())", **setting)[0] == "None"


def test_a_kernel_that_needs_numba_s_runtime_is_refused_by_name(package):
    shutil.rmtree(package.built)
    (package.root / "other.py").write_text("from blindpress.compiled import kernel\n@kernel\ndef f(n): print(n)")
    (package.root / "compiled/building/signatures.txt").write_text("other.f (int64,)")
    assert "which only Numba's own runtime has" in package.python(BUILD).stderr
    assert not list(package.built.iterdir())


def test_a_library_holds_no_path_of_the_machine_that_built_it(original):
    for path in original.built.iterdir():
        assert str(original.folder).encode() not in path.read_bytes() and sys.prefix.encode() not in path.read_bytes()
    assert "limits.py" in json.loads(next(original.built.glob("*.json")).read_text())["sources"]


SSE4 = "cx16 popcnt sahf sse3 sse4.1 sse4.2 ssse3"
AVX2 = f"{SSE4} avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave"
AVX512 = f"{AVX2} avx512bw avx512cd avx512dq avx512f avx512vl"


@pytest.mark.parametrize(
    ("features", "variables", "expected"),
    [
        (AVX512, {}, "avx512 avx2 sse4"),
        (f"{AVX2} avx512f avx512cd", {}, "avx2 sse4"),  # Xeon Phi
        (AVX2.replace(" fma", ""), {}, "sse4"),  # as some virtual machines are set up
        (f"{SSE4} avx", {}, "sse4"),
        ("sse3 ssse3 cx16 sahf", {}, ""),
        (AVX512, {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}, "avx2 sse4"),
        (AVX512, {"NUMBA_CPU_FEATURES": "+sse4.2,-avx2"}, "sse4"),
        (AVX2, {"NUMBA_CPU_FEATURES": "+avx512f"}, "avx2 sse4"),
        (AVX512, {"NUMBA_ENABLE_AVX": "0"}, "sse4"),
    ],
)
def test_a_processor_gets_only_code_that_it_can_run(monkeypatch, features, variables, expected):
    reported = {name: name in features.split() for name in AVX512.split()}
    monkeypatch.setattr("llvmlite.binding.get_host_cpu_features", lambda: reported)
    monkeypatch.setattr(platform, "machine", lambda: "AMD64")
    monkeypatch.setattr(os, "environ", variables)
    assert " ".join(target.name for target in targets.runnable()) == expected


def test_only_contiguous_arrays_stand_in_for_others():
    declared = ["(uint8[:, :], int32[::1])"]
    assert calls.best_fit("(uint8[:, ::1], int32[::1])", declared) == declared[0]
    for other in ("(uint8[:, :], int32[:])", "(int8[:, :], int32[::1])", "(uint8[::1], int32[::1])", "(uint8[:, :],)"):
        assert calls.best_fit(other, declared) is None
