import itertools
import random

import pytest
from archives import container

from blindpress.errors import TargetError
from blindpress.format.container import Index, truncate
from blindpress.format.floors import Measure
from blindpress.provider.budget import Choices, share_out


def drawn(seed):
    draw, files = random.Random(seed), []
    for _ in range(draw.randint(1, 4)):
        count = draw.randint(1, 5)
        files.append(Choices(sorted(draw.sample(range(1, 60), count)), bytes(sorted(draw.choices(range(8), k=count)))))
    return files, draw.randint(sum(file.sizes[0] for file in files), sum(file.sizes[-1] for file in files) + 5)


def size(files, taken):
    return sum(file.sizes[step] for file, step in zip(files, taken, strict=True))


def worst(files, taken):
    return min(file.levels[step] for file, step in zip(files, taken, strict=True))


def test_no_other_split_has_a_better_worst_image_and_no_further_layer_fits():
    for files, total in map(drawn, range(400)):
        taken = share_out(files, total)
        fitting = [way for way in itertools.product(*(range(len(f.sizes)) for f in files)) if size(files, way) <= total]
        assert tuple(taken) in fitting
        assert worst(files, taken) == max(worst(files, way) for way in fitting)
        assert [way for way in fitting if all(map(int.__ge__, way, taken))] == [tuple(taken)]


def test_files_that_were_already_shrunk_do_not_change_the_plan():
    for seed in range(400):
        files, total = drawn(seed)
        taken = share_out(files, total)
        for number in random.Random(seed).sample(range(len(files)), (len(files) + 1) // 2):
            files[number] = Choices(files[number].sizes[: taken[number] + 1], files[number].levels[: taken[number] + 1])
        assert share_out(files, total) == taken


def test_a_files_choices_start_at_its_floor():
    blob = container(layers=12, lowest=20, floor=25)
    choices = Choices.of(Index.parse(blob), Measure.PSNR, min_quality=0)
    assert list(choices.sizes) == [len(truncate(blob, count)) for count in range(6, 13)]
    assert choices.levels[0] == 50


def test_a_total_that_cannot_be_met_names_the_least_that_can():
    with pytest.raises(TargetError) as caught:
        share_out([Choices.fixed(700), Choices([200, 900], b"\1\2")], 899)
    assert "900 B" in caught.value.hint
