"""The photographs that looks and previews are measured on, and AVIF as people use it."""

import io
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pillow_heif
import torch
from PIL import Image

import blindpress
from benchmarks import DATA, peers
from training.ssimulacra import Judge

KEY = blindpress.Key.generate()
CAMERA = DATA / "camera" / "test"
_METADATA = {*range(0xE1, 0xEE), 0xEF, 0xFE}  # markers: all of APPn but JFIF's and Adobe's, and comments

pillow_heif.register_heif_opener()
torch.set_num_threads(1)


@dataclass
class Photograph:
    path: Path

    @cached_property
    def pixels(self) -> np.ndarray:
        return peers.read(self.path)

    @cached_property
    def judge(self) -> Judge:
        return Judge(self.pixels)

    def encrypted(self, tune: str | None = None) -> bytes:
        """A JPEG as its file, without the metadata that no peer has to carry. Any other as its decoded array."""
        if self.path.suffix != ".jpg":
            return blindpress.encrypt(self.pixels, KEY, tune=tune, floor="none")
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "a.jpg")).write_bytes(bare(self.path.read_bytes()))
            return blindpress.encrypt(path, KEY, tune=tune, floor="none")


GROUPS = {
    "Camera JPEGs": sorted(CAMERA.glob("*.jpg")),
    "Decoded HEICs": sorted(CAMERA.glob("*.heic")),
    "Kodak": sorted((DATA / "kodak").glob("*.png")),
}


def bare(jpeg: bytes) -> bytes:
    """A baseline JPEG's first picture, with no metadata."""
    kept, at = [jpeg[:2]], 2
    while jpeg[at + 1] != 0xDA:
        end = at + 2 + int.from_bytes(jpeg[at + 2 : at + 4])
        kept, at = kept + [jpeg[at:end]] * (jpeg[at + 1] not in _METADATA), end
    return b"".join([*kept, jpeg[at : jpeg.index(b"\xff\xd9", at) + 2]])


def avif(pixels: np.ndarray, quality: int) -> bytes:
    Image.fromarray(pixels).save(file := io.BytesIO(), "AVIF", quality=quality, speed=6, max_threads=1)
    return file.getvalue()
