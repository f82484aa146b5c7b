"""Adds vectors to a set, each with what it must give."""

import hashlib
import tempfile
from dataclasses import replace
from unittest import mock

import numpy as np

import blindpress
from blindpress.codec.models.builtin import builtin_model
from tests import second_reader as second
from tests.pictures import photograph
from tests.vector_sets import arguments_of, digest_of

BEATS_KEPT_BYTES = "blindpress.owner.sources.samples.beats_kept_bytes"
TRAINING = [photograph(24, 32, top=100 + 7 * n, left=200 + 5 * n) for n in range(12)]


class Writer:
    def __init__(self, folder, threads):
        folder.mkdir(parents=True)
        self.folder, self.threads, self.manifest, self.blobs, self.models = folder, threads, {}, {}, {None: None}
        self.key, self.other = blindpress.Key.generate(), blindpress.Key.generate()
        self.key.save(folder / "owner.key")
        self.key.save(folder / "locked.key", "crème brûlée")
        self.other.save(folder / "other.key")

    def add(self, name, blob, model=None, **entry):
        """Entries for the same bytes share a file."""
        first = next((other for other, data in self.blobs.items() if data == blob), name)
        (self.folder / f"{first}.bp").write_bytes(blob)
        self.blobs[name] = blob
        self.manifest[name] = {"file": f"{first}.bp", **({"model": f"{model}.bpmodel"} if model else {}), **entry}

    def add_picture(self, name, blob, model=None, **entry):
        pixels = blindpress.decrypt(blob, self.key, self.models[model], **arguments_of(entry.get("options", {})))
        np.save(self.folder / f"{name}.npy", pixels)
        self.add(name, blob, model, picture=f"{name}.npy", **entry)

    def encrypt(self, source, model=None, **options):
        options = {"key": self.key, "model": self.models[model], "threads": self.threads, **options}
        if isinstance(source, np.ndarray):
            return blindpress.encrypt(source, **options)
        # Sources this small would often be smaller as kept bytes, and so never reach the coder that they are meant for.
        with tempfile.NamedTemporaryFile(buffering=0) as file, mock.patch(BEATS_KEPT_BYTES, return_value=True):
            file.write(source)
            return blindpress.encrypt(file.name, **options)

    def whole(self, name, source, model=None, samples=None, contains=None, **options):
        """A file must give its bytes back, unless its `samples` are given."""
        samples = source if isinstance(source, np.ndarray) else samples
        entry = {"bytes": hashlib.sha256(source).hexdigest()} if samples is None else {"samples": digest_of(samples)}
        self.add(name, self.encrypt(source, model, **options), model, **entry, **_present(contains=contains))
        return self.blobs[name]

    def both(self, name, source, model=None, samples=None, contains=None, **options):
        """Whole, and shrunk to about half of its layers. No reader is bound to our post filter, so that is off."""
        blob = self.whole(name, source, model, samples, contains, **options)
        file = second.parse(blob)
        if file.scheme:
            small = blindpress.compress(blob, max_bytes=620, model=self.models[model], threads=self.threads)
        else:
            small = second.shrink(blob, max(len(file.marks) // 2, 1), filtered=False)
        assert small != blob, f"{name} has no lossy layer"
        self.add_picture(f"{name}-shrunk", small, model, **_present(contains=contains))

    def promised(self, name, blob, source, **entry):
        """A shrunk array, which must keep what its table promises."""
        file = second.parse(blob)
        np.save(self.folder / f"{name}.npy", source)
        mark, floor = file.marks[-1], 0 if file.measure else file.floor
        promises = {"psnr": (max(mark - 6, min(mark, floor)) if file.filtered else mark) / 2}
        promises["max_error"] = min((grade.bound for grade in file.grades if grade.bound is not None), default=None)
        self.add(name, blob, source=f"{name}.npy", **_present(**promises), **entry)

    def train(self, name, **choices):
        """A sealed model holds the built-in one's large tables. Here they repeat their start, and so deflate well."""
        model = blindpress.train(TRAINING, threads=self.threads, **choices)
        repeating = {
            name: np.resize(array.ravel()[:500], array.shape)
            for name, array in model.arrays.items()
            if name in builtin_model().arrays
        }
        self.models[name] = replace(model, arrays={**model.arrays, **repeating})
        blindpress.save_model(self.models[name], self.folder / f"{name}.bpmodel", self.key)

    def resealed(self, blob, change):
        """With the first layer's content changed by someone who has the key."""
        file, secret = second.parse(blob), self.key.secret
        content = change(second.unseal(file, secret)[0])
        first = second.layer_cipher(file, secret).encrypt(bytes(11) + b"\1", content, second.associated(file.grades[0]))
        return replace(file, layers=[first, *file.layers[1:]]).to_bytes()


def _present(**fields):
    return {name: value for name, value in fields.items() if value}
