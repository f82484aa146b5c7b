"""The kinds of processor that kernels are compiled for ahead of time, and which of them this one is."""

import os
import platform
import sys
from typing import NamedTuple


class Target(NamedTuple):
    name: str
    architecture: str
    cpu: str  # LLVM's name for the instructions that it may use
    needs: frozenset[str]  # the same, as LLVM names a processor's features
    wide_bytes: int  # an eighth of the register file, so that a tile of six vectors leaves room for its operands


# The levels of the x86-64 psABI.
_V2 = frozenset({"cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3"})
_V3 = _V2 | {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"}
_V4 = _V3 | {"avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"}

TARGETS = {  # The fastest of each architecture comes first.
    target.name: target
    for target in (
        Target("avx512", architecture="x86-64", cpu="x86-64-v4", needs=_V4, wide_bytes=256),
        Target("avx2", architecture="x86-64", cpu="x86-64-v3", needs=_V3, wide_bytes=64),
        Target("sse4", architecture="x86-64", cpu="x86-64-v2", needs=_V2, wide_bytes=32),
        Target("neon", architecture="arm64", cpu="generic", needs=frozenset(), wide_bytes=64),
        Target("wasm", architecture="wasm32", cpu="generic", needs=frozenset(), wide_bytes=32),
    )
}
OTHER = Target("other", architecture="", cpu="generic", needs=frozenset(), wide_bytes=32)  # left to Numba

_ARCHITECTURES = {"x86_64": "x86-64", "amd64": "x86-64", "aarch64": "arm64", "arm64": "arm64", "wasm32": "wasm32"}


def of_this_architecture() -> list[Target]:
    architecture = _ARCHITECTURES.get(platform.machine().lower())
    if sys.maxsize < 2**32 and architecture != "wasm32":  # A 32-bit Python on a 64-bit system.
        return []
    return [target for target in TARGETS.values() if target.architecture == architecture]


def runnable() -> list[Target]:
    """Those that this processor can run, and that Numba's own settings allow. The fastest comes first."""
    if os.environ.get("NUMBA_CPU_NAME", "").lower() == "generic":
        return []
    return [target for target in of_this_architecture() if not target.needs or target.needs <= _features()]


def _features() -> set[str]:
    import llvmlite.binding

    # LLVM leaves out a feature whose registers the operating system doesn't save.
    features = {name for name, present in llvmlite.binding.get_host_cpu_features().items() if present}
    if "NUMBA_CPU_FEATURES" in os.environ:
        # That list may leave AVX2 to the processor's name. AVX-512 counts only if it is listed.
        held = os.environ["NUMBA_CPU_FEATURES"].split(",")
        features -= {each[1:] for each in held if each.startswith("-")}
        if "+avx512f" not in held:
            features.discard("avx512f")
    if os.environ.get("NUMBA_ENABLE_AVX") == "0":
        features.discard("avx")
    return features
