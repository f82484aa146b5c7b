"""blindpress compile"""

import compileall
import platform
import tempfile

from blindpress.cli import messages
from blindpress.compiled import building, library, targets
from blindpress.errors import Error
from blindpress.parallel import in_threads


def run(*, this_processor: bool = False) -> None:
    """Compile the default scheme ahead of time, so that no later command waits for the compiler.

    Run it again after an upgrade, or a change to the source.

    Parameters
    ----------
    this_processor
        Compile only for this kind of processor, which is quicker. By default, older and newer ones are served too.
    """
    chosen = targets.runnable()[:1] if this_processor else targets.of_this_architecture()
    if not chosen:
        raise Error(
            f"nothing can be compiled ahead of time for this processor ({platform.machine()})",
            "every command still works, and compiles what it needs when it first runs",
        )
    _check_writable()
    messages.say(f"compiling for {', '.join(target.name for target in chosen)}; this takes a minute or two")
    in_threads(lambda target: building.build(target, library.FOLDER), chosen, threads=None)
    compileall.compile_dir(library.PACKAGE, quiet=2)  # Python can't keep its bytecode either, once this is read-only.
    messages.say(f"compiled into {library.FOLDER}")


def _check_writable() -> None:
    try:
        library.FOLDER.mkdir(exist_ok=True)
        tempfile.TemporaryFile(dir=library.FOLDER).close()
    except OSError as error:
        raise Error(
            f"can't write to {library.FOLDER}: {error.strerror}",
            "run this as the user who installed blindpress, before the install is made read-only",
        ) from None
