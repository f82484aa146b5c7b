"""The example of a PyTorch dataset, in forked workers as PyTorch's loader makes them."""

import multiprocessing
from pathlib import Path

import numpy as np
import pytest
from pictures import photograph
from PIL import Image

import blindpress
from examples.photo_dataset import Photos

PICTURES = {"cats/a.jpg": photograph(96, 96), "cats/b.jpg": ~photograph(96, 96), "dogs/c.jpg": photograph(96, 96)[::-1]}


def check_in_workers(store, key, tmp_path):
    for name, pixels in PICTURES.items():
        Path(tmp_path, "photos", name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / "photos" / name, quality=95)
    (tmp_path / "photos/cats/a.xmp").write_text("no picture")
    assert blindpress.Archive(store, key).backup(tmp_path / "photos").ok
    photos = Photos(store, key, side=24)
    photos[0]  # The workers inherit whatever connections this leaves open.
    context = multiprocessing.get_context("fork")
    results = context.Queue()

    def work():
        for number in range(len(photos)):
            results.put((number, *photos[number]))

    workers = [context.Process(target=work, daemon=True) for _ in range(2)]
    for worker in workers:
        worker.start()
    for _ in range(len(workers) * len(PICTURES)):
        number, picture, label = results.get(timeout=120)
        expected = np.asarray(Image.fromarray(list(PICTURES.values())[number]).reduce(4)).transpose(2, 0, 1) / 255
        assert np.abs(picture - expected).mean() < 0.03 and label == [0, 0, 1][number]
    for worker in workers:
        worker.join()
    assert photos[2][1] == 1  # The workers have closed nothing of their parent's.


def test_forked_workers_read_an_archive_on_a_disk(key, tmp_path):
    check_in_workers(str(tmp_path / "store"), key, tmp_path)


@pytest.mark.slow
def test_forked_workers_read_an_archive_on_a_server(remote_store, key, tmp_path):
    check_in_workers(remote_store, key, tmp_path)
