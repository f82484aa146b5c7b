import tracemalloc

import numpy as np
import pytest
from families import family
from pictures import photograph, psnr
from PIL import Image

import blindpress
from blindpress.codec.models.builtin import builtin_model
from blindpress.errors import ImageError, StoreError, UsageError
from blindpress.owner.training import corpus, trial


@pytest.fixture(scope="module")
def model():
    return blindpress.train(family(30))


def round_trips(image, key, model):
    back = blindpress.decrypt(blindpress.encrypt(image, key, model), key, model)
    return back.dtype == image.dtype and np.array_equal(back, image)


def quality(image, key, model, **target):
    return psnr(
        image, blindpress.decrypt(blindpress.compress(blindpress.encrypt(image, key, model), **target), key, model)
    )


def test_a_family_gets_the_whole_image_stage_and_beats_the_built_in_model(model, key):
    assert model.stages == ("examples", "planes", "exact")
    for image in family(4, seed=1):
        assert round_trips(image, key, model)
        assert quality(image, key, model, max_bytes=350) > quality(image, key, None, max_bytes=350) + 5


def test_images_that_are_not_alike_get_no_whole_image_stage():
    assert blindpress.train(family(20, subjects=range(20))).stages == ("planes", "exact")


@pytest.mark.parametrize(
    "image",
    [
        family(1, subjects=[9])[0],
        photograph(64, 56, grey=True),
        photograph(50, 70),
        200 * family(1)[0].astype("uint16"),
    ],
    ids=["stranger", "subject", "size", "depth"],
)
def test_any_other_image_still_works(model, key, image):
    assert round_trips(image, key, model)
    assert quality(image, key, model, psnr=30) >= 30 - 20 * np.log10(max(np.ptp(image), 255) / 255)


@pytest.mark.parametrize("scheme", ["sealed", "unitary", "projection", "dct-sign"])
def test_one_image_is_enough_and_so_are_mixed_ones(scheme, key):
    mixed = [photograph(40, 56), photograph(33, 20, grey=True), 99 * photograph(24, 24).astype("int16")]
    for images in (photograph(48, 48), mixed):
        model = blindpress.train(images, scheme)
        assert model.scheme == scheme
        assert round_trips(photograph(48, 48, top=10), key, model)


@pytest.mark.parametrize("dtype", ["uint8", "int16"])
def test_colour_and_deep_families_are_learned(key, dtype):
    *images, new = [
        np.dstack([x, 255 - x, x // 2]).astype(dtype) * (1 if dtype == "uint8" else -90) for x in family(13)
    ]
    model = blindpress.train(images, stages="examples")
    assert round_trips(new, key, model)
    assert quality(new, key, model, max_bytes=400) > quality(new, key, None, max_bytes=400) + 3


@pytest.mark.parametrize("size", [(1, 1), (1, 40), (9, 9)])
def test_tiny_and_flat_images_give_a_working_model(key, size):
    images = [np.full(size, level, np.uint8) for level in range(6)]
    assert round_trips(images[0], key, blindpress.train(images))


@pytest.mark.parametrize("stages", ["atoms", "codewords,planes"])
def test_the_papers_coders_can_be_sealed(key, stages):
    model = blindpress.train([photograph(48, 48)], stages=stages)
    assert model.stages == (*stages.split(","), "exact")
    assert round_trips(photograph(40, 40, top=10), key, model)


def test_researchers_choose_the_patch_and_the_size():
    images = [photograph(64, 64, grey=True)]
    model = blindpress.train(images, "unitary", patch=4, atoms=20, method="ksvd")
    assert model.arrays["atoms.vectors"].shape == (20, 16)
    model = blindpress.train(images, "dct-sign", patch=4, codewords=[8, 4, 2], variant="each")
    assert (model.arrays["codewords.vectors"].shape, model.settings["variant"]) == ((14, 16), "each")


def test_the_seed_decides_a_sealed_model():
    first, again, other = (blindpress.train(family(12), stages="examples", seed=seed).id for seed in (1, 1, 2))
    assert first == again != other


def test_stacks_generators_paths_and_folders_are_all_the_same_images(tmp_path):
    images = family(4)
    for number, image in enumerate(images):
        Image.fromarray(image).save(tmp_path / f"{number}.png")
    forms = [images, np.stack(images), iter(images), sorted(tmp_path.iterdir()), str(tmp_path)]
    assert len({blindpress.train(form).id for form in forms}) == 1


def test_what_is_not_an_image_is_left_out_with_a_warning():
    with pytest.warns(UserWarning, match="image 1 is left out"):
        blindpress.train([family(1)[0], np.full((8, 8), 0.5)])


@pytest.mark.parametrize(
    ("images", "error", "cause"), [([], ImageError, "no image"), (["nowhere.png"], StoreError, "nowhere.png")]
)
def test_having_no_images_names_the_cause(images, error, cause):
    with pytest.raises(error, match=cause):
        blindpress.train(images)


@pytest.mark.parametrize(
    "options",
    [
        {"scheme": "rot13"},
        {"stages": "wavelets"},
        {"stages": "planes,atoms"},
        {"stages": []},
        {"stages": 3},
        {"scheme": "unitary", "stages": "codewords"},
        {"scheme": "unitary", "codewords": 8},
        {"scheme": "unitary", "method": "guess"},
        {"scheme": "unitary", "patch": 2.5},
        {"scheme": "projection", "codewords": "many"},
        {"atoms": 64},
        {"variant": "each"},
        {"seed": -1},
    ],
)
def test_a_choice_that_makes_no_sense_is_refused(options):
    with pytest.raises(UsageError):
        blindpress.train(family(1), **options)


def test_memory_is_flat_in_the_number_of_images(monkeypatch):
    monkeypatch.setattr(corpus, "MOST_IMAGES", 20)

    def peak(count):
        tracemalloc.start()
        blindpress.train((np.full((256, 256), n % 200, np.uint8) for n in range(count)), stages="examples")
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(20)
    assert peak(400) < 1.1 * peak(20)


def test_the_gain_is_the_ratio_of_sizes_at_equal_quality():
    reference = np.column_stack([[60, 70], np.log([1000, 4000])])
    curve = np.column_stack([[50, 65, 70, 80], np.log([1000, 500, 4000, 1000])])  # over it: 1, 1 / 4, 1, 1 / 4
    assert trial.size_ratio([curve], [reference]) == pytest.approx(0.5)
    assert trial.size_ratio([curve[:0]], [reference]) is None


def test_with_no_image_to_spare_the_planes_keep_their_built_in_weights():
    model = blindpress.train([photograph()], stages="examples,planes,exact")
    np.testing.assert_array_equal(model.arrays["planes.weights"], builtin_model().arrays["planes.weights"])
