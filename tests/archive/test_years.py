"""Five years of monthly backups under one budget."""

import io
import random
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
from archives import contents, fill
from libraries import rated
from pictures import photograph
from PIL import Image

import blindpress
from blindpress import Archive

MONTHS = 60
POLICY = """
budget = {}
floor = "quality=55"
shrink-after = "90d"
history = "90d"
[[protect]]
min-rating = 4
"""


def month_of_pictures(month, rng):
    """Of unlike detail and noise, and one in ten a favourite."""
    taken = time.strftime("%Y:%m:%d 12:00:00", time.localtime(time.time_ns() // 10**9))
    for number in range(3):
        pixels = photograph(160, 200, top=rng.randrange(240), left=rng.randrange(400))
        noisy = pixels + np.random.default_rng(month).normal(0, rng.choice([0, 1, 3]), pixels.shape)
        exif = Image.Exif()
        exif.get_ifd(0x8769)[0x9003] = taken
        stars = rated(5 if rng.random() < 0.1 else 0)
        image = Image.fromarray(noisy.clip(0, 255).astype(np.uint8))
        image.save(file := io.BytesIO(), "jpeg", quality=95, exif=exif, xmp=stars)
        yield f"{month:02}/{number}.jpg", file.getvalue()


def size(store):
    return sum(map(len, contents(Path(store)).values()))


def quality_of(archive, entry):
    return blindpress.info(archive.place_of(entry.file).read())["quality"] or 100


@pytest.mark.slow
@pytest.mark.parametrize("budget", [650_000, 300_000], ids=["tight", "too small"])
def test_five_years_of_monthly_runs_end_where_one_run_would(command, key, clock, budget):
    rng = random.Random(0)
    archive = Archive("store", key, threads=1)
    archive.set_policy(POLICY.format(budget))
    failures = []
    for month in range(MONTHS):
        clock(30.4 * month)
        fill(Path("photos"), dict(month_of_pictures(month, rng)))
        if month % 7 == 6:
            shutil.rmtree(f"photos/{month - 2:02}")
        assert archive.backup("photos", mirror=True).ok
        report = archive.tidy()
        assert report.size == size("store")
        assert report.ok == (report.size <= budget)
        failures += report.failures
    assert all("raise the budget to" in each.error.hint for each in failures)
    assert bool(failures) == (budget < 500_000)

    at_once = Archive("at once", key, threads=1)
    at_once.set_policy(POLICY.format(budget))
    assert at_once.backup("photos").ok
    at_once.tidy()
    worst = [each.verify().worst[0] for each in (archive, at_once)]
    print(f"\nbudget {budget:,}: {size('store'):,} bytes, worst quality {worst[0]} against {worst[1]} at once")
    assert worst[0] >= max(worst[1] - 5, 55)
    assert {quality_of(archive, entry) for entry in archive.listing(min_rating=4)} == {100}
