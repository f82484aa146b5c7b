"""`atoms` and `codewords` as stages of a chain: the papers' coders, run by the owner, under real encryption."""

from dataclasses import dataclass
from itertools import pairwise

from blindpress.codec.layering import Assessment, Coded
from blindpress.codec.patchwise import coder_named, learner_named, patches, thumbnail
from blindpress.codec.patchwise.coder import Goal, SignalCoder
from blindpress.codec.patchwise.interleaving import Interleaver, deinterleave, signals_share
from blindpress.codec.patchwise.patches import Tiling
from blindpress.codec.patchwise.transform import Mixing, Transform
from blindpress.codec.samples import Samples
from blindpress.codec.stages.options import Learned, TrainingOptions
from blindpress.codec.stages.stage import ENOUGH_BPP, ENOUGH_PSNR, Job
from blindpress.errors import ModelError

_SEED = b"sealed"  # Shuffling hides nothing here; it spreads each pass evenly over the picture.


@dataclass(frozen=True)
class PatchStage:
    name: str

    def encode(self, job: Job, samples: Samples, peak: float, limit: int | None) -> Coded:
        coder, transform = self._parts(job)
        tiling, (means, colours, signals) = transform.tiling, transform.split(samples)
        small = thumbnail.encode(tiling, means, peak, job.threads)

        def enough(length: int, error: float) -> bool:
            if limit is not None:
                return length >= limit
            small_error = peak**2 / 10 ** (ENOUGH_PSNR / 10)
            return 8 * length >= ENOUGH_BPP * job.shape.pixels and tiling.error_bound(error) <= small_error

        goal = Goal(peak, lambda length, error: enough(length, signals_share(error, small)))
        interleaver = Interleaver(small, coder.encode(signals, job.model, goal, job.threads))
        stream, inside = bytearray(colours), []
        for point in job.truncation_points:
            room = point - len(stream)
            error = interleaver.error(room)
            last = room >= interleaver.left or enough(point, error) or point == job.truncation_points[-1]
            stream += interleaver.take(room, last=last)
            inside.append(Assessment(tiling.error_bound(error)))
            if last:
                break
        return Coded(
            bytes(stream), inside, None, None if limit is not None else self.decode(job, memoryview(stream))[0]
        )

    def decode(self, job: Job, stream: memoryview) -> tuple[Samples, int]:
        coder, transform = self._parts(job)
        start = patches.colour_bytes(job.shape.channels)
        edges = [start, *(point for point in job.truncation_points if point <= len(stream))]
        small, coded, used = deinterleave(stream[begin:end] for begin, end in pairwise(edges))
        means = thumbnail.decode(transform.tiling, small, job.threads)
        colours = bytes(stream[:start]).ljust(start, b"\0")
        return transform.join(means, colours, transform.coded(coder, coded, job.model)), start + used

    def learn(self, options: TrainingOptions) -> Learned:
        return learner_named(self.name).learn(options, Mixing), {}

    def _parts(self, job: Job) -> tuple[SignalCoder, Transform]:
        if job.base is not None:
            raise ModelError(f"{self.name} must be the first stage", f"train with --stages {self.name}")
        coder = coder_named(self.name)
        tiling = Tiling.of(job.shape, coder.signal_length(job.model))
        return coder, Transform(tiling, lambda _: _SEED, threads=job.threads)


ATOMS, CODEWORDS = PatchStage("atoms"), PatchStage("codewords")
