"""The date in a file's name, and the names of Google Takeout's sidecars."""

import re
from pathlib import PurePosixPath

from blindpress.imagefiles.metadata.dating.dated import Dated, as_local, of_day, of_unix_time, with_time

_YEAR = r"(?P<year>19\d\d|20[0-4]\d)"
_CLOCK = r"(?P<hour>[0-2]\d)[-_.:h ]?(?P<minute>[0-5]\d)[-_.:m ]?(?P<second>[0-5]\d)"
# "2019-03-05", and then perhaps "-101112", " 10.11.12" or " at 1.11.12 PM", in any language.
_SEPARATED = re.compile(
    rf"(?<!\d){_YEAR}(?P<between>[-_. ])(?P<month>\d\d)(?P=between)(?P<day>\d\d)(?!\d)"
    r"(?:(?:[-_T ]|,? \D{1,8} )(?P<hour>[0-2]\d|\d(?=\D))[-_.:h ]?(?P<minute>[0-5]\d)[-_.:m ]?(?P<second>[0-5]\d)"
    r"(?:\d{3})?(?!\d)(?:\s?(?P<half>[AP]M)\b)?)?"
)
# "20190305_101112", perhaps with milliseconds. A longer row of digits is some service's number.
_JOINED = re.compile(rf"(?<!\d)(?!\d{{15}}){_YEAR}(?P<month>\d\d)(?P<day>\d\d)[-_T ]?{_CLOCK}(?:\d{{3}})?(?!\d)")
# Eight digits alone may be a counter. They count only at the start of a name, before words or a short number, as in
# "20170312 Beach"; or after a word that is known to come before a date, as in "IMG-20170312-WA0003".
_DAY_ALONE = re.compile(
    r"(?:^(?=\d{8}[-_ ]+(?:[^\W\d_]{3,}\b|[^\W\d_]{3,}[_\d]|\d{1,4}$))|^[A-Z]{2,4}[-_](?=\d{8}[-_](?:WA)?\d{1,4}\b)"
    rf"|(?i:screen ?shot|scan)[-_ ]){_YEAR}(?P<month>\d\d)(?P<day>\d\d)(?!\d)"
)
# Names that are made of random numbers: a UUID, a hash, and Facebook's and Flickr's.
_RANDOM = re.compile(r"(?i)[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{24,}|\d+_\d+_\d+_[no]|\d+_[\da-f]{10}(_\w)?")
# Milliseconds since 1970, from 2008 to 2033, as some apps name what they save.
_MILLISECONDS = re.compile(r"(?:FB_IMG_|mmexport|wx_camera_|microMsg\.|line_|KakaoTalk_)(1[2-9]\d{8})\d{3}(?!\d)")
_PIXEL = "PXL_"  # Google's camera names its files in UTC.

_TAKEOUT_LONGEST = 46  # characters of a sidecar's name, but for its number and ".json"
_TAKEOUT_NUMBER = re.compile(r"\(\d+\)$")
_TAKEOUT_EDITED = re.compile(
    r"-(edited|bearbeitet|modifié|modificato|editado|ha editado|editat|bewerkt|edytowane|redigert|redigerad|"
    r"redigeret|muokattu|upraveno|編集済み|已修改|수정됨|измененный)$",
    re.IGNORECASE,
)


def of_name(path: str) -> Dated:
    """The date in the last part of a path, as phones, messengers and screenshot tools write it."""
    stem = PurePosixPath(path).stem
    if found := _MILLISECONDS.match(stem):
        return of_unix_time(int(found[1]))
    if _RANDOM.fullmatch(stem):
        return Dated()
    for pattern in (_JOINED, _SEPARATED, _DAY_ALONE):
        for found in pattern.finditer(stem):
            dated = _dated(found.groupdict(), in_utc=stem.startswith(_PIXEL))
            if dated.taken:
                return dated
    return Dated()


def _dated(parts: dict[str, str], *, in_utc: bool) -> Dated:
    day = of_day(int(parts["year"]), int(parts["month"]), int(parts["day"]))
    if not parts.get("hour"):
        return day
    dated = with_time(day, int(parts["hour"]), int(parts["minute"]), int(parts["second"]), parts.get("half") or "")
    return as_local(dated) if in_utc else dated


def takeout_sidecars(name: str) -> list[str]:
    """The names that Takeout may have given a file's sidecar, in the same folder. The first that is there is its own.

    Takeout cuts long names short, so only this direction is certain. "a(1).jpg" has "a.jpg(1).json", and an edited
    copy shares its original's sidecar.
    """
    suffix = PurePosixPath(name).suffix
    stem = name.removesuffix(suffix)
    readings = [(stem, "")]
    if found := _TAKEOUT_NUMBER.search(stem):
        readings.append((stem[: found.start()], found[0]))
        if len(name) > _TAKEOUT_LONGEST:  # Cut short, the first reading would be the sidecar of the unnumbered file.
            readings.reverse()
    readings += [(_TAKEOUT_EDITED.sub("", each), number) for each, number in readings]
    names = [
        f"{whole[:_TAKEOUT_LONGEST]}{number}.json"
        for each, number in readings
        for whole in (f"{each}{suffix}.supplemental-metadata", each + suffix, each)
    ]
    return list(dict.fromkeys(names))
