"""What differs between Linux, macOS and Windows."""

import os
import sys
from pathlib import Path

WINDOWS = sys.platform == "win32"

# FILE_ATTRIBUTE_OFFLINE, _RECALL_ON_OPEN and _RECALL_ON_DATA_ACCESS, which OneDrive and its like set.
_WINDOWS_NOT_HERE = 0x1000 | 0x40000 | 0x400000
_MACOS_DATALESS = 0x40000000  # SF_DATALESS


def state_folder() -> Path:
    """Where this machine keeps what it remembers of its stores. It may not exist yet."""
    given = Path(os.environ.get("XDG_STATE_HOME", ""))
    if given.is_absolute():
        return given / "blindpress"
    if sys.platform == "win32":
        import platformdirs

        return platformdirs.user_state_path("blindpress", appauthor=False)
    return Path(os.path.expanduser("~/.local/state/blindpress"))  # noqa: PTH111 - it never raises


def is_placeholder(found: os.stat_result) -> bool:
    """Whether a file's content is in a cloud and not on this disk, so that reading it would download it."""
    if sys.platform == "win32":
        return bool(found.st_file_attributes & _WINDOWS_NOT_HERE)
    if sys.platform == "darwin":
        return bool(found.st_flags & _MACOS_DATALESS)
    return False
