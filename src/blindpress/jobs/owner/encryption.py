"""Encrypting one source into a store."""

import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

from blindpress.archive import names
from blindpress.archive.facts import Terms
from blindpress.archive.found import Found, described, inspect, with_date
from blindpress.batch.place import OpenFile, Overwrite
from blindpress.errors import ChangedError, Error, ExistsError, UnreachableError
from blindpress.format.container import Index
from blindpress.format.floors import WHOLE_FLOOR, Floor, Measure, uncovered
from blindpress.jobs import cores
from blindpress.jobs.guard import refuse_key_or_model
from blindpress.jobs.owner.demands import Demands, weaker_copy
from blindpress.jobs.owner.footprint import bytes_to_encrypt
from blindpress.jobs.owner.model_cache import ModelCache
from blindpress.jobs.tasks import Outcome, Task
from blindpress.memory import reserve
from blindpress.owner.opening import read_preamble
from blindpress.owner.preamble import Kind, Preamble
from blindpress.owner.settings import Settings
from blindpress.owner.stored import changed_while_read
from blindpress.system import encode_name

_LARGE_UPLOAD = 64 << 20  # A smaller one that waits for its store holds too little to keep another task waiting.
_TOO_COSTLY = "smaller sizes that are good enough would add too many bytes"
# The formats to which --keep-pixels applies, and the files that it can't help. docs/clinic.md lists the same.
KEEP_THEIR_BYTES = {
    "dicom": "DICOM with a palette, lossless or uncompressed YBR, a signature or a compressed icon",
    "tiff": "a TIFF with a palette, a depth other than 8 or 16 bits, or a tag that may be an offset",
}


class Label(NamedTuple):
    """What a file seals of its source's path and of its place in an archive."""

    name: bytes = b""
    identity: bytes = b""


def write_encrypted(
    task: Task,
    settings: Settings,
    label: Label,
    *,
    threads: int,
    overwrite: Overwrite = False,
    version: str = "",
    floors: Sequence[Floor] = (),
) -> Outcome[Found]:
    """The source must still have its `version`, if one is given. A picture gets a floor that keeps all of `floors`."""
    from blindpress.imagefiles.metadata import dating

    with task.source.open() as file, task.destination.create(overwrite=overwrite, size=file.stat.size) as out:
        if version and version != file.stat.version:
            raise changed_while_read()
        dated = dating.of_file(file)
        floors = _with_own_default(floors, file, settings)
        preamble = Preamble(time=file.stat.modified_ns, name=label.name, identity=label.identity)
        with cores.computing():
            need = bytes_to_encrypt(file, file.stat.size)
            first, rest, verbatim_because = _encrypted(file, settings, preamble, floors, reserve(need, threads))
            remarks = tuple(_remarks(Index.parse(first), settings, file))
            reserve(len(first) if len(first) > _LARGE_UPLOAD else 0)
        size = sum(map(out.write, chain([first], rest)))
        after = task.source.stat()
        if after is None or after.version != file.stat.version:
            raise changed_while_read()
        found = _described(first, file, preamble, settings, task.destination.name)
    return Outcome(
        task,
        bytes_out=size,
        notices=(f"stored verbatim: {verbatim_because}",) if verbatim_because else (),
        common_notices=remarks,
        value=found._replace(file=with_date(found.file, dated)),
    )


def _encrypted(
    file: OpenFile, settings: Settings, preamble: Preamble, floors: Sequence[Floor], threads: int
) -> tuple[bytes, Iterable[bytes], Error | None]:
    """The first piece, which is all of an image; the other pieces; and the reason, if it is stored verbatim.

    A header holds one floor, and only the coded picture shows which of two in different measures is the higher.
    """
    from blindpress.owner.encrypt import encrypt_file

    floor = floors[0] if floors else settings.floor
    while True:
        pieces, verbatim_because = encrypt_file(file, replace(settings, floor=floor), preamble, threads)
        rest = iter(pieces)
        first = next(rest)
        index = Index.parse(first)
        highest = max(floors, key=lambda each: each.layers(index.grades) or len(index.grades) + 1, default=floor)
        if highest == floor:
            return first, rest, verbatim_because
        floor = highest
        floors = ()


def _remarks(index: Index, settings: Settings, source: OpenFile) -> Iterator[str]:
    if not index.whole:
        asked = Floor(settings.quality or 0, Measure.QUALITY)
        how_far = f"its floor, {index.header.floor}," if asked.layers(index.grades[:-1]) else f"quality {asked.value:g}"
        yield f"shrunk to {how_far} before it was stored"
    elif index.verbatim and index.has_picture and index.header.floor != WHOLE_FLOOR:
        yield f"stored verbatim, and can't be shrunk: {_why_verbatim(source, settings)}"


def _why_verbatim(source: OpenFile, settings: Settings) -> str:
    """Of a picture. --keep-pixels is tried out before it is offered."""
    from blindpress import imagefiles
    from blindpress.owner.encrypt import read_image_file

    format = _format_of(source)
    if format not in KEEP_THEIR_BYTES or settings.keep_bytes:
        return _TOO_COSTLY
    data = read_image_file(source)
    picture = imagefiles.read(data)
    wrapper = imagefiles.wrapper_of(data, picture, keep_pixels=True)
    if wrapper is None and not picture.rebuildable:
        return f"{KEEP_THEIR_BYTES[format]} always keeps its bytes, beside which {_TOO_COSTLY}"
    if wrapper is None or wrapper.is_exact:  # Its samples were coded, and were larger than its bytes.
        return _TOO_COSTLY
    return f"{_TOO_COSTLY}; encrypt it again with --keep-pixels --force to give it every size"


def _described(first: bytes, source: OpenFile, label: Preamble, settings: Settings, name: str) -> Found:
    """As `inspect` would find it, from the first piece that was written."""
    index = Index.parse(first)
    key = settings.readers.owner
    if key and index.has_picture:
        return described(index, read_preamble(io.BytesIO(first), key), name, key)
    # A writer with no key can't tell whether an image will be rebuilt, unless it has asked that it isn't.
    kind = Kind.SAMPLES if _format_of(source) in _rebuilt_formats(settings) else Kind.KEPT_BYTES
    return described(index, replace(label, kind=kind, size=source.stat.size), name, key)


def _format_of(source: OpenFile) -> str | None:
    from blindpress import imagefiles

    source.seek(0)
    return imagefiles.format_of(source.read(4096))


def _rebuilt_formats(settings: Settings) -> tuple[str, ...]:
    if settings.keep_bytes:
        return ()
    return ("png", "tiff", "dicom") if settings.keep_pixels else ("png", "tiff")


def _with_own_default(floors: Sequence[Floor], source: OpenFile, settings: Settings) -> Sequence[Floor]:
    """A DICOM file stays whole, unless the run names a floor."""
    from blindpress.imagefiles import formats

    format = _format_of(source)
    if format is None or settings.floor is not None:
        return floors
    return uncovered([*floors, Floor(formats.BY_NAME[format].floor)])


@dataclass(frozen=True)
class EncryptAlone:
    """To an output that is one file, and in no archive."""

    settings: Settings
    models: ModelCache | None  # None when there is no key to look into an earlier copy with
    force: bool = False
    update: bool = False
    dry_run: bool = False

    def __call__(self, task: Task, threads: int) -> Outcome[None]:
        overwrite: Overwrite = False
        if self.force or self.update:
            overwrite = refuse_key_or_model(task.destination)
        current = self._current_copy(task, threads) if overwrite and not self.force else None
        if current:
            return Outcome(task, skipped=True, common_notices=tuple(Demands(self.settings).floor_caveats([current])))
        if self.dry_run:
            if not overwrite and task.destination.exists():
                raise task.destination.failure("write", FileExistsError())
            return Outcome(task)
        is_named_for_it = names.source_name(task.destination.name) == task.source.name
        label = Label() if is_named_for_it else Label(name=encode_name(task.source.name))
        made = write_encrypted(task, self.settings, label, threads=threads, overwrite=overwrite)
        return Outcome(task, bytes_out=made.bytes_out, notices=made.notices, common_notices=made.common_notices)

    def _current_copy(self, task: Task, threads: int) -> Terms | None:
        """How the output is sealed, if it is a copy of the source."""
        from blindpress.jobs.owner.likeness import is_copy_of

        try:
            with task.destination.open() as copy, task.source.open() as source:
                index = Index.of(copy)
                if not self.models:
                    return None
                found = inspect(copy, task.destination.name, self.models.key)
                if found.file.size != task.size or not (index.whole or found.modified == task.modified_ns):
                    return None
                if not is_copy_of(self.models.opener(task.destination, threads).open(copy), source):
                    return None
        except (ChangedError, UnreachableError):  # These say nothing against the copy.
            raise
        except Error as error:
            raise ExistsError(f"{task.destination} exists, but {error}", "give --force to replace it") from None
        weakness = Demands(self.settings).weakness(found.file.terms, whole=index.whole)
        if weakness:
            raise weaker_copy(weakness, whole=True)
        return found.file.terms
