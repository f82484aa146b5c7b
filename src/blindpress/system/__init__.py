"""What differs between operating systems. `posix` and `windows` have the same functions, and the first describes them.

Nothing outside this folder asks which system it runs on.
"""

import os
import sys
from contextlib import AbstractContextManager
from pathlib import Path

if sys.platform == "win32":
    from blindpress.system import windows as _this
else:
    from blindpress.system import posix as _this

# Names and commands
address_of = _this.address_of
path_of = _this.path_of
safe_name = _this.safe_name
encode_name = _this.encode_name
decode_name = _this.decode_name
quote = _this.quote

# What a file is
is_folder = _this.is_folder
is_link = _this.is_link
is_placeholder = _this.is_placeholder
change_time = _this.change_time
others_can_read = _this.others_can_read
command_to_make_private = _this.command_to_make_private

# The steps of an atomic write
CHANGES_OPEN_FILES = _this.CHANGES_OPEN_FILES
open_to_read = _this.open_to_read
open_new = _this.open_new
set_time = _this.set_time
flush = _this.flush
flush_folder = _this.flush_folder
changing = _this.changing
rename = _this.rename
remove = _this.remove
remove_abandoned = _this.remove_abandoned

# Processes
memory_bytes = _this.memory_bytes
share_freed_memory = _this.share_freed_memory
lower_priority = _this.lower_priority
echo_program = _this.echo_program
APART_FROM_CTRL_C = _this.APART_FROM_CTRL_C


def state_folder() -> Path:
    """Where this machine keeps what it remembers of its stores. It may not exist yet."""
    given = Path(os.environ.get("XDG_STATE_HOME", ""))
    return given / "blindpress" if given.is_absolute() else _this.usual_state_folder()


def locked(path: Path, *, wait: bool = True) -> AbstractContextManager[object]:
    """Waits until no other process holds the lock file at `path`, and holds it. A process that dies lets go.

    Without `wait`, raises `TimeoutError` instead.
    """
    import filelock  # It is slow to load.

    return filelock.FileLock(path, timeout=-1 if wait else 0)
