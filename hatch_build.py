"""For `make wheel`, which sets BLINDPRESS_COMPILED_WHEEL. Any other wheel is pure Python."""

import os
import platform
import sys

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BUILT = ["src/blindpress/compiled/built/", "src/blindpress/viewer/reader/"]
# The kernels use nothing of Python's, and only the oldest functions of the C library, which they look up by name.
SYSTEMS = {"linux": "manylinux_2_17", "darwin": "macosx_11_0", "win32": "win"}


class CompiledWheel(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        if os.environ.get("BLINDPRESS_COMPILED_WHEEL"):
            build_data["artifacts"] += BUILT
            build_data["pure_python"] = False
            build_data["tag"] = f"py3-none-{SYSTEMS[sys.platform]}_{platform.machine().lower()}"
