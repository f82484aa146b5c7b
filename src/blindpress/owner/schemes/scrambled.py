"""What the scrambled schemes share: the owner scrambles the patches, and leaves the coding to the provider."""

import hmac
import math
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher
from cryptography.hazmat.primitives.ciphers.algorithms import ChaCha20

from blindpress.codec.models.model import Model
from blindpress.codec.patchwise import learner_named, patches, thumbnail
from blindpress.codec.patchwise.coder import Array, rounded
from blindpress.codec.patchwise.interleaving import deinterleave
from blindpress.codec.patchwise.patches import Tiling
from blindpress.codec.patchwise.transform import Mixing, Transform, rounded_at_random
from blindpress.codec.samples import shape_of
from blindpress.codec.stages.options import TrainingOptions
from blindpress.codec.view import View
from blindpress.crypto.sealing import Readers, Seal, derive, new_seal
from blindpress.errors import DamagedError, ModelError, UsageError
from blindpress.format.container import Index, join
from blindpress.format.header import Header
from blindpress.format.marks import WHOLE, WHOLE_GRADE, Grade
from blindpress.format.shape import Shape
from blindpress.format.wire import Buffer, Reader
from blindpress.owner import original
from blindpress.owner.preamble import Kind, Preamble, Relabel
from blindpress.owner.sources.source import Content, Source
from blindpress.provider import ciphertext
from blindpress.provider.ciphertext import MAC_BYTES, STANDS_FOR, Ciphertext, coder_of

_SEED_BYTES, _SECRET_BYTES = 16, 32
_MEAN_STEPS = 256
_UNGRADED = Grade(0)  # The provider sets the marks, so the sealed part can't cover them.


@dataclass(frozen=True)
class Variant:
    """A keyed orthogonal transform, in two parts."""

    # From the model's secret and a patch's side, the matrix Q that turns every patch, atom and codeword.
    turn: Callable[[bytes, int], Array] = lambda _, side: np.eye(side * side)
    mixing: type[Mixing] = Mixing  # comes first, and is fresh for each file


class Seed(bytes):
    """A file's own secret. All but the sealed part rests on it, so new readers need only that part sealed again."""

    def key(self, purpose: bytes) -> bytes:
        return derive(bytes(self), b"scrambled/" + purpose)

    def masked(self, purpose: bytes, data: Buffer) -> bytes:
        """Encrypted, or decrypted. A stream cipher, since the provider cuts the thumbnail where it likes."""
        return Cipher(ChaCha20(self.key(purpose), bytes(16)), None).encryptor().update(data)

    def mac(self, data: Buffer) -> bytes:
        return hmac.digest(self.key(b"mac"), data, "sha256")[:MAC_BYTES]


class SealedPart(NamedTuple):
    seed: Seed
    colours: bytes
    preamble: Preamble


@dataclass(frozen=True, eq=False)
class Scrambled:
    """A scheme. The first of its variants is the usual one."""

    name: str
    stage: str
    variants: Mapping[str, Variant]
    published_shuffled: bool = False  # whether its paper permutes the patches, as files always do

    def protect(self, source: Source, model: Model, header: Header, readers: Readers, threads: int) -> bytes:
        samples, peak = source.picture.samples, source.picture.peak
        seed = Seed(secrets.token_bytes(_SEED_BYTES))
        transform = self._transform(model, shape_of(samples), seed, threads)
        tiling, (means, colours, signals) = transform.tiling, transform.split(samples)
        exact_means = rounded_at_random(means * _MEAN_STEPS, np.random.default_rng())
        preamble, kept = source.preamble, exact_means.astype("<i4").tobytes()
        if source.needs_bytes:
            deflated, kept = original.pack(source.original or b"")
            preamble = replace(preamble, kind=Kind.KEPT_BYTES, deflated=deflated)
        small = thumbnail.encode(tiling, means, peak, threads)
        small = small._replace(stream=seed.masked(b"thumbnail", small.stream))
        embedded = model.derived(_embedded) if source.embed_model else b""
        content = Ciphertext(tiling, peak, small, signals, embedded, seed.masked(b"ending", kept)).to_bytes()
        del signals
        content += seed.mac(content)
        header, seal = new_seal(header, readers)
        sealed = seal.seal(seed + colours + preamble.to_bytes(), 0, _UNGRADED)
        return join(header, [WHOLE_GRADE], ciphertext.join_layers(sealed, [content], [WHOLE]))

    def recover(
        self,
        index: Index,
        layers: Sequence[Buffer],
        seal: Seal,
        model: Callable[[], Model],
        view: View,
        threads: int,
    ) -> Content:
        (seed, colours, preamble), contents = _open(index, layers, seal)
        if index.whole:
            text = Ciphertext.parse(index, contents[0])
            kept = seed.masked(b"ending", text.ending)
            if preamble.kind != Kind.SAMPLES:
                return Content(preamble, original=original.unpack(preamble, [kept]))
        transform = self._transform(found := model(), index.header.shape, seed, threads)
        tiling = transform.tiling
        if index.whole:
            if text.tiling != tiling or len(kept) != 4 * text.signals[..., 0].size:
                raise DamagedError("the scrambled file is malformed")
            means = np.frombuffer(kept, "<i4").reshape(tiling.thumbnail) / _MEAN_STEPS
        else:
            small, stream, _ = deinterleave(contents)
            means = thumbnail.decode(tiling, seed.masked(b"thumbnail", small), threads)
        if (
            tiling.side == 8
            and 8 * (view.side or math.inf) <= max(tiling.shape.height, tiling.shape.width)
            and not transform.mixing.whole_frames
        ):
            return Content(preamble, rounded(means, np.dtype(tiling.shape.dtype).type))
        signals = transform.stored(text.signals) if index.whole else transform.coded(coder_of(found), stream, found)
        return Content(preamble, transform.join(means, colours, signals, whole=index.whole))

    def preamble(self, index: Index, first_layer: Buffer, seal: Seal) -> Preamble:
        return unseal(index, first_layer, seal).preamble

    def reseal(self, index: Index, layers: Sequence[Buffer], old: Seal, new: Seal, relabel: Relabel) -> list[Buffer]:
        (seed, colours, preamble), contents = _open(index, layers, old)
        sealed = new.seal(seed + colours + relabel(preamble).to_bytes(), 0, _UNGRADED)
        return [*ciphertext.join_layers(sealed, contents, index.marks)]

    def learn(self, options: TrainingOptions) -> Model:
        """The seed decides the plain atoms or codewords. The secret is always new."""
        mixing = self.variant(options.variant).mixing
        return self.with_secret(learner_named(self.stage).learn(options, mixing), options.variant)

    def with_secret(self, arrays: Mapping[str, Array], variant: str | None) -> Model:
        """A model of the stage's plain `arrays`, which it holds turned."""
        secret, vectors = secrets.token_bytes(_SECRET_BYTES), arrays[f"{self.stage}.vectors"]
        turned = vectors @ self.variant(variant).turn(secret, math.isqrt(vectors.shape[1])).T
        own = {f"{self.stage}.vectors": rounded(turned, np.int16), "secret": np.frombuffer(secret, np.uint8)}
        return Model(self.name, (self.stage,), {**arrays, **own}, {"variant": variant or next(iter(self.variants))})

    def variant(self, name: str | None) -> Variant:
        if name is not None and name not in self.variants:
            raise UsageError(f"{self.name} has no variant {name!r}", f"choose from {', '.join(self.variants)}")
        return self.variants[name or next(iter(self.variants))]

    def keyed(self, model: Model) -> tuple[Array, type[Mixing]]:
        """The model's matrix Q, and its variant's mixing."""
        if "secret" not in model.arrays:
            raise ModelError("this is a provider's model, which holds no secret", "give the one that train wrote")
        if model.scheme != self.name or (name := str(model.settings.get("variant"))) not in self.variants:
            raise ModelError(f"the model is not one for {self.name}", "use a model that blindpress train wrote")
        secret, length = model.array("secret", np.uint8, _SECRET_BYTES), coder_of(model).signal_length(model)
        return self.variants[name].turn(secret.tobytes(), math.isqrt(length)), self.variants[name].mixing

    def _transform(self, model: Model, shape: Shape, seed: Seed, threads: int) -> Transform:
        turn, mixing = model.derived(self.keyed)
        return Transform(Tiling.of(shape, len(turn)), seed.key, mixing, turn, threads)


def provider_model(model: Model) -> Model:
    """What a provider needs to code files: the turned atoms or codewords and their statistics, without the secret."""
    if not isinstance(model, Model) or "secret" not in model.arrays:
        raise ModelError("only a scrambled scheme's own model has a part for the provider", "train with --scheme")
    arrays = {name: array for name, array in model.arrays.items() if name.partition(".")[0] in model.stages}
    return Model(model.scheme, model.stages, arrays, {STANDS_FOR: model.id.hex()})


def _embedded(model: Model) -> bytes:
    return provider_model(model).to_bytes()


def unseal(index: Index, first_layer: Buffer, seal: Seal) -> SealedPart:
    reader = Reader(seal.open(ciphertext.sealed_part(first_layer), 0, _UNGRADED))
    seed, colours = reader.take(_SEED_BYTES), reader.take(patches.colour_bytes(index.header.shape.channels))
    return SealedPart(Seed(seed), bytes(colours), Preamble.read(reader, index.header.version))


def _open(index: Index, layers: Sequence[Buffer], seal: Seal) -> tuple[SealedPart, list[memoryview]]:
    """Only a whole file can be authenticated: the provider wrote the layers of a coded one."""
    own, contents = unseal(index, layers[0], seal), ciphertext.split_layers(index, layers)
    first, *later = contents
    if index.whole and (later or not hmac.compare_digest(own.seed.mac(first[:-MAC_BYTES]), first[-MAC_BYTES:])):
        raise DamagedError("the ciphertext was changed")
    return own, contents
