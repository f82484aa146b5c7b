"""A picture's companions: its sidecars, its Live Photo's video and its `.AAE` file.

A sidecar's date comes before the picture's own, and the highest of their ratings counts. Every companion then takes
its picture's date and rating, so that a selection keeps them together.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from blindpress.archive.entries import Entry
from blindpress.archive.names import ADDED_EXTENSIONS, extension_of
from blindpress.archive.times import camera_seconds

XMP = ".xmp"
SIDECARS = (XMP, ".json", ".aae")
_TAKEOUT = ".json"
_VIDEOS = (".mov", ".mp4")
_LIVE_PICTURES = (".heic", ".heif", ".jpg", ".jpeg")
_MOST_SECONDS_APART = 26 * 3600  # of a Live Photo and its video, whose clock may be UTC
_APPLE_EDIT = re.compile(
    r"(?<=IMG_)[EO](?=[0-9]{4}$)"
)  # IMG_E0101.JPG is edited, and IMG_O0101.AAE is for its original


def with_companions(entries: list[Entry]) -> list[Entry]:
    """The same entries, in the same order. Where a path has several, the last stands for it."""
    endings = (*SIDECARS, *_VIDEOS)
    candidates = {entry.path: entry for entry in entries if entry.path[-5:].lower().endswith(endings)}
    if not candidates:
        return entries
    by_name = {_with_lower_extension(path): entry for path, entry in candidates.items()}
    folders = {path.rpartition("/")[0] for path in candidates}
    has_takeout = any(name.endswith(_TAKEOUT) for name in by_name)
    pictures_of: dict[str, list[Entry]] = defaultdict(list)
    result = list(entries)
    for place, entry in enumerate(entries):
        if entry.path.rpartition("/")[0] not in folders or extension_of(entry.path) in SIDECARS:
            continue
        sidecars = _xmp_sidecars(entry.path, by_name)
        if has_takeout:
            sidecars += _takeout_sidecar(entry.path, by_name)
        if sidecars:
            result[place] = _as_its_sidecars_say(entry, sidecars)
        for companion in (*sidecars, *_other_companions(result[place], by_name)):
            pictures_of[companion.path].append(result[place])
    for path, pictures in pictures_of.items():  # An `.AAE` file belongs to a Live Photo, and not to its video too.
        pictures_of[path] = [each for each in pictures if each.path not in pictures_of] or pictures
    return [_following(entry, pictures_of[entry.path]) if entry.path in pictures_of else entry for entry in result]


def _with_lower_extension(path: str) -> str:
    stem, extension = posixpath.splitext(path)
    return stem + extension.lower()


def _xmp_sidecars(path: str, by_name: dict[str, Entry]) -> list[Entry]:
    """`a.heic.xmp`, `a.xmp`, and `a.heic.jpg.xmp`, which is the name beside a shrunk restore."""
    stems = [path, posixpath.splitext(path)[0]]
    if extension_of(path) not in ADDED_EXTENSIONS:
        stems += [path + extension for extension in ADDED_EXTENSIONS]
    return [by_name[stem + XMP] for stem in dict.fromkeys(stems) if stem + XMP in by_name]


def _takeout_sidecar(path: str, by_name: dict[str, Entry]) -> list[Entry]:
    from blindpress.imagefiles.metadata import dating

    folder, name = posixpath.split(path)
    for sidecar in dating.takeout_sidecars(name):
        entry = by_name.get(posixpath.join(folder, sidecar))
        if entry and entry.taken is not None:  # Any other JSON file is no sidecar.
            return [entry]
    return []


def _other_companions(picture: Entry, by_name: dict[str, Entry]) -> Iterator[Entry]:
    stem = posixpath.splitext(picture.path)[0]
    unedited = _APPLE_EDIT.sub("", stem)
    for name in dict.fromkeys([stem, unedited, f"{unedited[:-4]}O{unedited[-4:]}"]):
        if f"{name}.aae" in by_name:
            yield by_name[f"{name}.aae"]
    if extension_of(picture.path) in _LIVE_PICTURES:
        for extension in _VIDEOS:
            video = by_name.get(stem + extension)
            if video and _are_of_one_moment(picture.file.taken, video.file.taken):
                yield video


def _are_of_one_moment(picture: int | None, video: int | None) -> bool:
    """A camera's counter wraps, so a video from another year may have a picture's number."""
    return picture is None or video is None or abs(picture - video) <= _MOST_SECONDS_APART


def _as_its_sidecars_say(picture: Entry, sidecars: list[Entry]) -> Entry:
    witnesses = [*sidecars, picture]
    dated = next((each for each in witnesses if each.taken is not None), picture)
    return picture._replace(taken=dated.taken, day_only=dated.day_only, rating=_highest_rating(witnesses))


def _following(companion: Entry, pictures: list[Entry]) -> Entry:
    first = pictures[0]
    date = first.date
    return companion._replace(
        taken=None if date is None else camera_seconds(date),
        day_only=first.day_only,
        rating=_highest_rating([companion, *pictures]),
        pictures=tuple(dict.fromkeys(picture.path for picture in pictures)),
    )


def _highest_rating(entries: list[Entry]) -> int | None:
    return max((entry.rating for entry in entries if entry.rating is not None), default=None)
