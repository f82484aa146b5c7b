"""The names of what operating systems, NAS boxes and sync tools leave in folders."""

import re

_SYSTEM_NAMES = frozenset(
    name.lower()
    for name in (
        # macOS
        *(".DS_Store", ".localized", "Icon\r", ".VolumeIcon.icns", ".apdisk", ".com.apple.timemachine.donotpresent"),
        *(".Spotlight-V100", ".fseventsd", ".Trashes", ".TemporaryItems", ".DocumentRevisions-V100", ".AppleDouble"),
        # Windows
        *("Thumbs.db", "ehthumbs.db", "desktop.ini", "$RECYCLE.BIN", "System Volume Information"),
        # Linux
        *("lost+found", ".directory"),
        # Synology and QNAP
        *("@eaDir", "#recycle", "#snapshot", ".@__thumb", "@Recycle", "@Recently-Snapshot"),
    )
)
_LINUX_TRASH = re.compile(r"\.Trash(-[0-9]+)?")
_SYNC_NAMES = frozenset(
    [".stfolder", ".stignore", ".stversions", ".dropbox", ".dropbox.attr", ".dropbox.cache", ".sync"]
)
# A second copy that Dropbox, Nextcloud, ownCloud or Syncthing has made, and their own working files.
_SYNC_MARK = re.compile(
    r"conflicted copy|\.sync-conflict-|_conflict-[0-9]{8}|^\.syncthing\.|^\.(sync_\w+\.db|owncloudsync|nextcloudsync)",
    re.IGNORECASE,
)
_ICLOUD_STUB = re.compile(r"((?:.*/)?)\.([^/]+)\.icloud", re.DOTALL)
APPLE_DOUBLE = "._"  # starts the name under which macOS keeps a file's attributes on a foreign disk
APPLE_DOUBLE_MAGIC = b"\0\5\26\7"


def is_system_name(name: str) -> bool:
    """Whether only an operating system or a NAS makes a file or folder of this name."""
    return name.lower() in _SYSTEM_NAMES or (name.startswith(".Trash") and bool(_LINUX_TRASH.fullmatch(name)))


def is_in_clutter(stored: str) -> bool:
    """Whether a name in a store lies in another program's folder, such as a recycle bin."""
    return any(is_system_name(folder) or folder in _SYNC_NAMES for folder in stored.split("/")[:-1])


def is_clutter(stored: str) -> bool:
    """Whether another program may have put this name in a store."""
    name = stored.rpartition("/")[2]
    if is_system_name(name) or name in _SYNC_NAMES or name.startswith(APPLE_DOUBLE):
        return True
    return is_in_clutter(stored) or bool(_SYNC_MARK.search(name))


def evicted_name(name: str) -> str | None:
    """If iCloud has left this stub in the place of a file that it took off the disk, the name of that file."""
    found = _ICLOUD_STUB.fullmatch(name) if name.endswith(".icloud") else None
    return found[1] + found[2] if found else None
