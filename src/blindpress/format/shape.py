"""An image's shape and depth."""

from dataclasses import dataclass, replace

from blindpress.format import limits


@dataclass(frozen=True)
class Shape:
    """A file that is stored verbatim has no samples, and every field at zero."""

    frames: int = 0
    height: int = 0
    width: int = 0
    channels: int = 0
    bits: int = 0  # of the type that holds a sample: 8 or 16
    signed: bool = False

    def __post_init__(self) -> None:
        limits.check("frames", self.frames, limits.FRAMES)
        limits.check_pixels(self.pixels)
        limits.check("channels", self.channels, limits.CHANNELS)
        limits.check("samples", self.pixels * self.channels, limits.SAMPLES)

    @property
    def pixels(self) -> int:
        return self.frames * self.height * self.width

    @property
    def dimensions(self) -> tuple[int, int, int, int]:
        """The shape of the array of samples."""
        return self.frames, self.height, self.width, self.channels

    def reduced(self, scale: int) -> "Shape":
        """With sides that are `scale` times shorter, rounded up."""
        return replace(self, height=-(-self.height // scale), width=-(-self.width // scale))

    @property
    def dtype(self) -> str:
        """NumPy's name for the type of a sample."""
        return f"{'' if self.signed else 'u'}int{self.bits}"
