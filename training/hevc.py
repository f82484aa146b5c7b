"""Trains the newest model of HEVC slices: `python -m training.hevc DATA`. It takes a few minutes.

It learns from the HEICs in camera/phones, and from parts of camera/train that x265 codes with various options. Each is
coded with its lossy layers as the guide, with only a thumbnail, and with no guide. The symbols are recorded as they
are coded, and the network is fitted to them in a random order.
"""

import io
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pillow_heif
import safetensors.numpy
from PIL import Image

from blindpress import imagefiles
from blindpress.codec.entropy.rangecoder import CERTAIN
from blindpress.codec.hevc.model import network as net
from blindpress.codec.hevc.model import state, weights
from blindpress.codec.hevc.model.network import WIDTH
from blindpress.codec.hevc.model.slices import Given, Learner
from blindpress.codec.hevc.model.weights import Weights
from blindpress.codec.hevc.stream import given
from blindpress.codec.hevc.syntax import trees
from blindpress.codec.hevc.syntax.elements import Elements
from blindpress.codec.models.builtin import builtin_model
from blindpress.compiled import bare_kernel
from blindpress.format.floors import NO_FLOOR, WHOLE_FLOOR
from blindpress.owner.preamble import Preamble
from blindpress.owner.sources import heic
from blindpress.owner.sources.heic_layout import layout_of
from blindpress.owner.sources.source import Source
from blindpress.simd import lanes
from blindpress.simd.memory import aligned_copy, flat, prefetch
from blindpress.simd.words import as_int

RECORD_EVERY = {state.FULL_GUIDE: 3, state.THUMBNAIL_GUIDE: 5, state.NO_GUIDE: 5}
MOST_RECORDS = 3_000_000  # of one picture with one guide
EPOCHS = 3
RATE = 0.012
_PART = 768  # pixels a side
_LAST_FILES = 8  # whose linear predictors are averaged
_MOST_BYTES = 1 << 26


def heics(data: Path, rng: np.random.Generator) -> Iterator[bytes]:
    for path in sorted(data.glob("camera/train/*.jpg"))[::2]:
        options = {
            "preset": str(rng.choice(["veryfast", "medium", "slow"])),
            "x265:pools": "1",
            "x265:tskip": str(rng.integers(2)),
            "x265:signhide": str(rng.integers(2)),
            "x265:scaling-list": str(rng.choice(["default", "off", "off"])),
        }
        part = Image.open(path).convert("RGB").crop((0, 0, _PART, _PART))
        file = io.BytesIO()
        pillow_heif.from_pillow(part).save(file, quality=int(rng.integers(40, 75)), enc_params=options)
        yield file.getvalue()
    for path in sorted(data.glob("camera/phones/*.heic")):
        yield path.read_bytes()


def runs_of(data: bytes) -> Iterator[list[tuple[Elements, Given]]]:
    """A file's slices, once for each strength of guide."""
    picture = imagefiles.read(data)
    layout = layout_of(data, len(picture.samples), picture.samples[..., 0].size)
    slices = [each for each in layout.slices if each.place.strength != state.NO_GUIDE]
    elements = [trees.read(data[each.span.start : each.span.stop], each.tools) for each in slices]
    for floor in (NO_FLOOR, WHOLE_FLOOR):
        source = Source(picture, Preamble(), data, visual=True, floor=floor)
        lossy = heic.lossy_layers(source, builtin_model(), layout.picture_bytes, threads=1)
        strength = state.THUMBNAIL_GUIDE if lossy.is_thumbnail else state.FULL_GUIDE
        givens = [given(each, lossy.guide)._replace(strength=strength) for each in slices]
        yield list(zip(elements, givens, strict=True))
    unguided = [each._replace(strength=state.NO_GUIDE, guide=0 * each.guide) for each in givens]
    yield list(zip(elements, unguided, strict=True))[::4]


def untrained(rng: np.random.Generator) -> Weights:
    """All of a feature's rows start the same, so that a value that training never meets does no harm."""
    logits = (np.arange(-net.MOST_LOGIT, net.MOST_LOGIT + 1) + 0.5) / net.LOGIT_UNIT
    rows = rng.normal(0.01, 0.03, (net.ROWS // net.FEATURE_ROWS, WIDTH)).repeat(net.FEATURE_ROWS, 0)
    return Weights(
        rows=_fixed(rows, net.ROW_UNIT, np.int16),
        heads=_fixed(rng.normal(0, 0.15, (net.HEADS, WIDTH)), net.HEAD_UNIT, np.int32),
        chances=np.rint(CERTAIN / (1 + np.exp(-logits))).clip(1, CERTAIN - 1).astype(np.int16),
        predictors=np.zeros(state.PREDICTORS * state.PREDICTOR_INPUTS, np.int32),
    )


def recorded(files: Iterator[bytes], start: Weights) -> tuple[np.ndarray, np.ndarray]:
    """The records of all symbols, and the linear predictors, which go on learning from file to file."""
    records = []
    predictors = [start.predictors]
    for data in files:
        latest = predictors[-1]
        for run in runs_of(data):
            learner = Learner(start._replace(predictors=latest), MOST_RECORDS, RECORD_EVERY[run[0][1].strength])
            for elements, known in run:
                learner.encode(elements, known, _MOST_BYTES)
            records.append(learner.records)
            latest = learner.predictors
        predictors.append(latest)
        print(f"recorded {sum(map(len, records)):,} symbols", flush=True)
    return np.concatenate(records), np.mean(predictors[-_LAST_FILES:], 0).astype(np.int32)


def fitted(start: Weights, records: np.ndarray, rng: np.random.Generator) -> Weights:
    rows = aligned_copy((start.rows / net.ROW_UNIT).astype(np.float32))
    heads = aligned_copy((start.heads / net.HEAD_UNIT).astype(np.float32))
    order = np.concatenate([rng.permutation(np.arange(len(records), dtype=np.int32)) for _ in range(EPOCHS)])
    _descend(rows, heads, start.chances, records.ravel(), order)
    return start._replace(rows=_fixed(rows, net.ROW_UNIT, np.int16), heads=_fixed(heads, net.HEAD_UNIT, np.int32))


def _fixed(values: np.ndarray, unit: int, dtype: type) -> np.ndarray:
    """In steps of 1/128, which is fine enough, and makes the file compress well."""
    return (np.rint(values.clip(-8, 8) * 128) * (unit // 128)).astype(dtype).ravel()


@bare_kernel
def _descend(rows: np.ndarray, heads: np.ndarray, chances: np.ndarray, records: np.ndarray, order: np.ndarray) -> None:
    """What `network.code_inline` does as it learns, in floats, at a rate that falls evenly to 0."""
    fields = flat(records)
    for step in range(len(order)):
        ahead = as_int(order[min(step + 8, len(order) - 1)]) * net.RECORD_LENGTH
        prefetch(records, ahead)
        prefetch(records, ahead + net.RECORD_LENGTH - 1)
        record = as_int(order[step]) * net.RECORD_LENGTH
        features = fields[record + net.RECORD_FEATURES]
        sums = change = lanes.full(np.float32(0), WIDTH)
        for feature in range(features):
            sums = sums + lanes.load(rows, fields[record + feature] * WIDTH, WIDTH)
        hidden = lanes.clip(sums, 0, net.MOST_ACTIVE / net.ROW_UNIT)

        rate = RATE * (1 - step / len(order))
        head = 0
        while head != net.DONE:
            at = (fields[record + net.RECORD_HEAD] + head) * WIDTH
            factors = lanes.load(heads, at, WIDTH)
            logit = as_int(np.floor(lanes.total(factors * hidden) * net.LOGIT_UNIT))
            chance = flat(chances)[net.MOST_LOGIT + min(max(logit, -net.MOST_LOGIT), net.MOST_LOGIT)]
            bit = net.answer(head, as_int(fields[record + net.RECORD_VALUE]))
            error = rate * (bit - chance / CERTAIN)
            change = change + factors * error
            lanes.store(heads, at, factors + hidden * error)
            head = net.next_head(head, bit, as_int(fields[record + net.RECORD_HEADS]))

        change = lanes.where(lanes.at_least(sums, 0) & ~lanes.at_least(sums, net.MOST_ACTIVE / net.ROW_UNIT), change, 0)
        for feature in range(features):
            at = fields[record + feature] * WIDTH
            lanes.store(rows, at, lanes.load(rows, at, WIDTH) + change)


def main(data: str) -> None:
    if weights.NEWEST <= weights.RELEASED:
        sys.exit(f"HEVC model {weights.NEWEST} is released, and stored files need it as it is: raise NEWEST first")
    rng = np.random.default_rng(0)
    start = untrained(rng)
    records, predictors = recorded(heics(Path(data), rng), start)
    trained = fitted(start._replace(predictors=predictors), records, rng)
    weights.path_of(weights.NEWEST).write_bytes(safetensors.numpy.save(trained._asdict()))


if __name__ == "__main__":
    main(*sys.argv[1:])
