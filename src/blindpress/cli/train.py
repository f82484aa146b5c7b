"""blindpress train"""

import io
import os
from collections.abc import Iterator
from typing import Annotated

from cyclopts import Parameter

from blindpress import batch, jobs
from blindpress.cli import keyring, messages
from blindpress.cli.options import Exclude, Inputs, KeyFile, Threads
from blindpress.crypto.keys import Key
from blindpress.crypto.sealing import Readers
from blindpress.errors import Error, ExistsError, MissingError, StoreError, UsageError
from blindpress.format.header import SEALED
from blindpress.owner import stored
from blindpress.owner.models import seal_model
from blindpress.owner.preamble import Preamble
from blindpress.owner.training.corpus import UnreadImage, file_source
from blindpress.owner.training.train import FEWEST_TO_SET_ASIDE, Trained, TrainingArguments, train_from
from blindpress.owner.training.trial import TOP_BPP
from blindpress.provider.target import format_size

_WORTH_KEEPING = 0.97  # of the built-in model's bytes
_PROBE_BYTES = 1 << 16  # An empty file may fit on a full disk.
_BYPASSING = "JPEG files, which keep their own coding and never use the model"


def run(
    *inputs: Inputs,
    key: KeyFile,
    output: Annotated[str, Parameter(alias="-o")],
    scheme: str = SEALED,
    stages: str | None = None,
    patch: int | None = None,
    atoms: int | None = None,
    codewords: str | None = None,
    method: str | None = None,
    sparsity: int | None = None,
    iterations: int | None = None,
    variant: str | None = None,
    seed: int = 0,
    recipients: keyring.Recipients = (),
    exclude: Exclude = (),
    threads: Threads = None,
) -> None:
    """Learn a model from your own images, and print its gain over the built-in one.

    Parameters
    ----------
    output
        The model file. It is sealed with the key, and never overwritten.
    scheme
        sealed (the default), unitary, projection or dct-sign.
    stages
        For sealed: planes, examples, atoms or codewords, or a chain such as atoms,planes. By default the better of the
        first two.
    patch
        The side of a patch in pixels, for atoms and codewords. By default 8.
    atoms
        The size of the dictionary. By default it grows with the images.
    codewords
        The most codewords in a layer, or the size of each layer: 256,256,128.
    method
        For atoms: rate (the default), online, ksvd or mod. For codewords: rate (the default) or paper.
    sparsity
        The atoms for each patch while ksvd, mod or online learns. By default up to 8, as the patch needs.
    iterations
        The rounds of learning, for atoms and for each layer of codewords. By default 20 for ksvd and mod.
    variant
        For dct-sign: image (the default), shared or each.
    seed
        Fixes all but a scrambled scheme's secret. By default 0.
    """
    readers = Readers.of(keyring.load_key(key), keyring.load_recipients(recipients))
    destination = _writable(output)
    choices = TrainingArguments(
        scheme=scheme,
        stages=stages,
        patch=patch,
        atoms=atoms,
        codewords=_sizes(codewords),
        method=method,
        sparsity=sparsity,
        iterations=iterations,
        variant=variant,
        seed=seed,
        threads=threads,
    )
    with messages.progress() as progress:
        sources = _sources(jobs.plan(inputs, exclude=exclude))
        trained = train_from(sources, choices, _left_out, progress)
    sealed = seal_model(trained.model, readers)
    destination.write(sealed, private=True)
    _print_gain(trained)
    print(messages.printable(f"model {trained.model.id.hex()} ({format_size(len(sealed))}) written to {destination}"))
    if scheme != SEALED:
        messages.scrambled(scheme)
    messages.notice(f"keep a copy of {destination} somewhere safe: files encrypted with it are unreadable without it")


def _writable(output: str) -> batch.Place:
    """The place for the model, tried before the minutes of training: only a real write tests every kind of store."""
    if output.rpartition("/")[2] in ("", ".", ".."):
        raise UsageError(f"{output!r} names a folder", "give -o a name for the model's file")
    if (destination := batch.locate(output)).exists() or os.path.lexists(output):
        raise ExistsError(f"{destination} already exists", "choose another name: a model is never replaced")
    probe = destination.parent.child(f".{os.urandom(8).hex()}.bp-probe")
    try:
        content = io.BytesIO(os.urandom(_PROBE_BYTES))  # The service takes only encrypted files.
        probe.write(b"".join(stored.store(content, Preamble(), Readers.of(Key.generate()))))
    except StoreError as error:
        raise type(error)(str(error).replace(probe.name, destination.name), error.hint) from None
    try:
        probe.delete()
    except StoreError as error:  # Some credentials may add files, and never remove them.
        messages.notice(f"{error}; it was only a test of the store")
    return destination


def _sizes(codewords: str | None) -> list[int] | None:
    try:
        return None if codewords is None else [int(size) for size in codewords.split(",")]
    except ValueError:
        raise UsageError(f"{codewords!r} is not a list of sizes", "write it like 256 or 256,256,128") from None


def _sources(plan: jobs.Plan[jobs.Task]) -> Iterator[UnreadImage]:
    for outcome in plan.left_out:
        if isinstance(outcome.error, MissingError):
            raise outcome.error
        _left_out(str(outcome.task.source), outcome.error)
    return (file_source(str(task.source), task.source.open) for task in plan.tasks)


def _left_out(name: str, reason: Error | None) -> None:
    messages.notice(f"left out: {reason}", name)


def _verdict(trained: Trained, chain: tuple[str, ...]) -> str:
    """Only a chain that beat another, and the built-in model too, is called chosen."""
    if len(trained.ratios) == 1 or chain != trained.model.stages:
        return ""
    return ", chosen" if (trained.ratios[chain] or 0) <= 1 else ", the better of those tried"


def _print_gain(trained: Trained) -> None:
    model = trained.model
    print(f"{model.scheme}: learned from {trained.learned_from:,} of the images, and set aside {trained.set_aside}")
    images = trained.learned_from + trained.set_aside
    if trained.bypassing == images:
        print(f"  no gain on these images: they are {_BYPASSING}")
        return
    for chain, ratio in trained.ratios.items():
        gain = "not measured"
        if ratio is not None:
            change = f"{abs(1 - ratio):.0%} {'smaller' if ratio <= 1 else 'larger'}"
            gain = f"{ratio:.2f} of the built-in model's bytes ({change}) when shrunk to {TOP_BPP} bpp or less"
        print(f"  {','.join(chain)}: {gain}{_verdict(trained, chain)}")
    if trained.bypassing:
        print(f"  no gain on {trained.bypassing:,} of the {images:,} images: they are {_BYPASSING}")
    ratio = trained.ratios[model.stages]
    if not trained.set_aside:
        messages.notice(f"too few images to measure the gain over the built-in model: that takes {FEWEST_TO_SET_ASIDE}")
    elif ratio is None:
        messages.notice("the images are too small or too plain to measure the gain over the built-in model")
    elif ratio > _WORTH_KEEPING and model.scheme == SEALED:
        messages.notice("the built-in model does about as well or better, and needs no model file")
