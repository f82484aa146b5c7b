"""Reading a set of test vectors, and checking the package against one. tests/vectors/README.md describes a set."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import safetensors.numpy

import blindpress
from blindpress.codec.models.builtin import NEWEST, path_of

BUILT_IN = {number: safetensors.numpy.load_file(path_of(number)) for number in range(1, NEWEST + 1)}
SETS = [path.parent for path in Path(__file__).parent.glob("vectors/*/manifest.json")]
SETS.sort(key=lambda folder: (folder.name.isdigit(), folder.name))  # The last is the newest full set.


@dataclass(frozen=True)
class Vector:
    folder: Path
    name: str
    file: str
    key: str = "owner.key"
    passphrase: str | None = None
    model: str | None = None
    options: dict = field(default_factory=dict)
    samples: str | None = None
    bytes: str | None = None
    picture: str | None = None
    source: str | None = None
    psnr: float | None = None
    max_error: int | None = None
    contains: str | None = None
    stops: float | None = None
    error: str | None = None

    @property
    def blob(self):
        return (self.folder / self.file).read_bytes()

    def load_key(self):
        return blindpress.Key.load(self.folder / self.key, self.passphrase)

    def load_model(self):
        return self.model and blindpress.load_model(self.folder / self.model, self.load_key())

    def check(self, threads=None):
        try:
            self._check_content(threads)
        except blindpress.Error as error:
            if type(error).__name__ != self.error:
                raise
        else:
            assert not self.error, f"{self.name} was accepted"

    def _check_content(self, threads):
        arguments = self.blob, self.load_key(), self.load_model()
        if self.bytes or self.contains or self.stops or (self.error and not self.options):
            data = blindpress.decrypt_file(*arguments, threads=threads)
            assert self.bytes in (None, hashlib.sha256(data).hexdigest()), self.name
            assert (self.contains or "").encode() in data, self.name
            if self.stops:
                assert abs(float(re.search(rb'GainMapMax="([\d.]+)"', data)[1]) - self.stops) < 1e-3, self.name
        if self.samples or self.picture or self.source or self.options:
            pixels = blindpress.decrypt(*arguments, threads=threads, **arguments_of(self.options))
            assert self.samples in (None, digest_of(pixels)), self.name
        if self.picture:
            expected = np.load(self.folder / self.picture)
            assert (pixels.shape, pixels.dtype) == (expected.shape, expected.dtype), self.name
            assert np.abs(pixels.astype(int) - expected).max() <= 1, self.name
        if self.source:
            self.check_promises(pixels)

    def check_promises(self, pixels):
        errors = pixels.astype(int) - np.load(self.folder / self.source)
        assert np.square(errors).mean() <= 255**2 / 10 ** (self.psnr / 10), self.name
        assert np.abs(errors).max() <= (self.max_error or 255), self.name


def built_in_digests():
    paths = {str(number): path_of(number) for number in BUILT_IN}
    paths |= {path.stem: path for path in sorted(path_of(1).parent.glob("hevc-*.safetensors"))}
    return {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in paths.items()}


def arguments_of(options):
    """JSON has no slices."""
    return options | ({"region": tuple(slice(*side) for side in options["region"])} if "region" in options else {})


def vectors_in(*folders):
    manifests = {folder: json.loads((folder / "manifest.json").read_text()) for folder in folders}
    return [Vector(folder, name, **entry) for folder, entries in manifests.items() for name, entry in entries.items()]


def digest_of(pixels):
    little = pixels.astype(pixels.dtype.newbyteorder("<"))
    return f"{pixels.dtype.name} {'x'.join(map(str, pixels.shape))} {hashlib.sha256(little.tobytes()).hexdigest()}"
