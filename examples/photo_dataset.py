"""A PyTorch dataset over an encrypted archive: `python photo_dataset.py STORE KEY_FILE`.

Each worker fetches only the start of each file, and decodes it at a small size.
"""

import sys

import numpy as np
from PIL import Image, ImageOps

import blindpress

PHOTOGRAPHS = (".jpg", ".jpeg", ".heic")


class Photos:
    """PyTorch takes any class with these two methods for a `Dataset`. A picture's label is its top folder."""

    def __init__(self, store: str, key: blindpress.Key, side: int = 224) -> None:
        self.archive = blindpress.Archive(store, key, threads=1)  # The workers already use every core.
        self.paths = [entry.path for entry in self.archive.listing() if entry.path.lower().endswith(PHOTOGRAPHS)]
        self.labels = sorted({path.partition("/")[0] for path in self.paths})
        self.side = side

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, number: int) -> tuple[np.ndarray, int]:
        path = self.paths[number]
        picture = Image.fromarray(self.archive.read(path, fit=2 * self.side)).convert("RGB")
        square = ImageOps.fit(picture, (self.side, self.side))
        return np.asarray(square, np.float32).transpose(2, 0, 1) / 255, self.labels.index(path.partition("/")[0])


if __name__ == "__main__":
    from torch.utils.data import DataLoader

    photos = Photos(sys.argv[1], blindpress.Key.load(sys.argv[2]))
    for pictures, labels in DataLoader(photos, batch_size=32, shuffle=True, num_workers=2, persistent_workers=True):
        print(pictures.shape, labels)
