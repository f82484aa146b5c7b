"""What the owner asks of a coder, and what comes back: a stream, with the places at which it may be cut."""

from dataclasses import dataclass
from typing import NamedTuple

from blindpress.codec.samples import Samples


@dataclass(frozen=True)
class Request:
    peak: float  # of the picture's samples, for its PSNR
    visual: bool = False  # whether to order the bits for the eye, and not for PSNR
    threads: int = 1
    limit: int | None = None  # the most bytes of head and stream, if only lossy layers are wanted
    first: int | None = None  # the most bytes in the first layer, if that must be less than usual


class Assessment(NamedTuple):
    """How good the picture from some start of a stream is."""

    error: float  # a bound on the worst frame's mean squared error, without the post filter
    quality: float | None = None  # an estimate of its SSIMULACRA2 score
    side: float | None = None  # the longer side of the largest preview that should look good
    max_error: int | None = None  # a bound on every sample's error


@dataclass(frozen=True)
class Coded:
    """One stage's stream."""

    stream: bytes
    inside: list[Assessment]  # at each truncation point before the stream's end
    last: Assessment | None = None  # at its end
    picture: Samples | None = None  # what the stream decodes to, on any machine, when another stage follows


@dataclass(frozen=True)
class Layered:
    """A picture's whole stream."""

    head: bytes  # what the first layer holds before its share of the stream
    stream: bytes
    points: list[int]  # where each lossy layer ends. What follows the last of them is the layer that makes it whole
    assessments: list[Assessment]  # at each point
