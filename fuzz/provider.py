"""The provider's coding of a scrambled file, with the model that the file embeds."""

from dataclasses import replace
from random import Random

import numpy as np

import blindpress
from blindpress.codec.patchwise.patches import Tiling
from blindpress.format.container import join, split
from blindpress.format.floors import Floor
from blindpress.provider import ciphertext
from blindpress.provider.ciphertext import MAC_BYTES, Ciphertext
from fuzz import Parts, forging
from fuzz.mutating import choices_for, mutated

SEEDS = [seed for seed in forging.SEEDS if split(seed.blob)[0].needs_coding]
TARGETS = [{"max_bytes": 300}, {"bpp": 12}, {"psnr": 30}, {"psnr": 100}, {"atoms": 2}, {"atoms": 999}, {"epsilon": 3}]


def case(rng: Random) -> Parts:
    seed = rng.choice(SEEDS)
    index, layers = split(seed.blob)
    header, text = index.header, Ciphertext.parse(index, ciphertext.split_layers(index, layers)[0])
    model, change = blindpress.provider_model(forging.model_of(seed.model)), rng.randrange(6)
    text = replace(text, model=(forging.changed_model(model, rng) if change < 2 else model).to_bytes())
    if change == 2 or rng.random() < 0.1:
        header = replace(
            header, shape=forging.changed_shape(header.shape, rng), floor=Floor(rng.choice([0, 0, 70, 254]))
        )
        if header.shape.pixels < 3000:
            text = replace(text, signals=np.resize(text.signals, Tiling(header.shape, text.tiling.side).grid))
    if change == 3 or rng.random() < 0.1:
        signals = text.signals.astype(rng.choice([np.int16, np.int32]))
        text = replace(text, signals=forging.changed_array(signals, rng), peak=rng.choice([1, 255, 255, 65536]))
    content = text.to_bytes() + bytes(MAC_BYTES)
    content = mutated(content, rng) if change > 3 else content
    return {
        "file": join(
            header, index.grades, ciphertext.join_layers(ciphertext.sealed_part(layers[0]), [content], index.marks)
        )
    }


def check(parts: Parts) -> None:
    blindpress.info(blindpress.compress(parts["file"], threads=1, **choices_for(parts).choice(TARGETS)))
