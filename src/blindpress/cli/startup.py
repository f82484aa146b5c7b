"""What makes a command start and end sooner. It suits a process that runs one command, and no other."""

import atexit
import gc
import importlib
import io
import os
import sys


def speak_utf8() -> None:
    """Into a pipe, Windows would use a code page that lacks most names' letters."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors=stream.errors)


def import_command(name: str) -> None:
    # Each of OpenBLAS's threads would spin for 2 ** 26 cycles or more when NumPy is imported, waiting for work.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    # Modules live until the process ends, so searching them for garbage is wasted: now, later, and at the end.
    gc.disable()
    try:
        importlib.import_module(f"blindpress.cli.{name}")
    finally:
        gc.freeze()
        gc.enable()
    gc.set_threshold(2000, 10, 100)  # A catalogue is many objects and no cycles, so full searches are made rare.
    atexit.register(gc.freeze)
