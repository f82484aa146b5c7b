import contextlib
from dataclasses import replace

import numpy as np
import pytest
from families import family
from pictures import psnr

from blindpress import DamagedError, ModelError
from blindpress.codec.models.model import Model
from blindpress.codec.samples import shape_of
from blindpress.codec.stages import examples
from blindpress.codec.stages.options import TrainingOptions
from blindpress.codec.stages.stage import Job
from blindpress.codec.transform import wavelet

# The analysis filters of CDF 9/7 as Antonini et al. (1992) list them, from the centre out, for a gain of sqrt(2).
LOW = [0.852699, 0.377403, -0.110624, -0.023849, 0.037828]
HIGH = [0.788486, -0.418092, -0.040689, 0.064539]


def job_for(images, shape=None):
    model = Model("sealed", ("examples",), examples.learn(TrainingOptions(images))[0])
    return Job(model, shape or shape_of(images[0]), [128])


def samples_of(images):
    return [image[None, :, :, None] for image in images]


@pytest.fixture(scope="module")
def job():
    return job_for(samples_of(family(16)))


def filtered(rows):
    """One level down the columns, by convolution with mirrored edges."""
    padded, halves = np.pad(rows, [(4, 4), (0, 0)], "reflect"), []
    for start, taps in enumerate([LOW, HIGH]):
        reach = range(1 - len(taps), len(taps))
        halves.append(sum(taps[abs(k)] * padded[4 + k : 4 + k + len(rows)] for k in reach)[start::2])
    return np.vstack(halves)


@pytest.mark.parametrize("size", [(64, 64), (45, 70), (2, 3), (1, 9)])
def test_the_transform_is_the_published_wavelet(size):
    image = np.random.default_rng(0).integers(0, 256, size, np.uint8)
    expected, (height, width) = image.astype(float), size
    for _ in range(5):
        if min(height, width) > 1:
            expected[:height, :width] = filtered(filtered(expected[:height, :width]).T).T
            height, width = (height + 1) // 2, (width + 1) // 2
    assert np.allclose(wavelet.analyse(image[None, :, :, None])[0] / 16, expected, rtol=1e-3, atol=1)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16"])
def test_the_transform_is_undone_for_extreme_samples(dtype):
    limits = np.iinfo(dtype)
    samples = np.random.default_rng(0).choice(np.array([limits.min, limits.max], dtype), (2, 37, 70, 3))
    samples[1] = limits.max
    back = wavelet.synthesise(wavelet.analyse(samples), shape_of(samples))
    assert back.dtype == dtype
    assert np.abs(back.astype(int) - samples).max() <= 1 + limits.max // 5000


def test_a_new_image_of_a_known_subject_is_predicted_in_a_few_bytes(job):
    for samples in samples_of(family(4, seed=1)):
        coded = examples.encode(job, samples, 255, None)
        picture, used = examples.decode(job, memoryview(coded.stream + b"the next stage"))
        assert used == len(coded.stream) <= 12
        assert np.array_equal(picture, coded.picture)
        assert psnr(samples, picture) > psnr(samples, np.full(samples.shape, samples.mean())) + 12


def test_a_stream_means_what_the_format_says():
    """Two terms on a picture of one pixel, which no level splits: (100 * 50 - 3 * -20) * 20000 / 2**16 / 16 = 96.5."""
    arrays = {"shape": np.array([1, 1, 1, 1, 8, 0], np.int32), "places": np.zeros(1, np.int32)}
    arrays |= {"steps": np.array([20000], np.int64), "values": np.array([[-20], [50]], np.int8)}
    model = Model("sealed", ("examples",), {f"examples.{name}": array for name, array in arrays.items()})
    job = Job(model, shape_of(np.zeros((1, 1, 1, 1), np.uint8)), [])
    picture, used = examples.decode(job, memoryview(bytes.fromhex("0020c9 001ffa")))
    assert (picture.item(), used) == (97, 6)


def test_an_image_of_another_shape_is_passed_on(job):
    samples = np.zeros((1, 64, 56, 1), np.uint16)
    other = replace(job, shape=shape_of(samples))
    assert examples.encode(other, samples, 255, None).stream == b""
    assert examples.decode(other, memoryview(b"anything")) == (None, 0)


def test_a_flat_image_is_predicted_by_itself():
    flat = np.full((1, 64, 56, 1), 200, np.uint8)
    assert np.array_equal(examples.encode(job_for([flat]), flat, 255, None).picture, flat)


def test_examples_that_do_not_help_give_no_picture(job):
    coded = examples.encode(job, np.zeros((1, 64, 56, 1), np.uint8), 255, None)
    assert (coded.stream, coded.picture) == (bytes(3), None)
    assert examples.decode(job, memoryview(coded.stream)) == (None, 3)


@pytest.mark.parametrize("stream", ["", "0000", "000001", "ffff00", "000001" * 8 + "000000"])
def test_a_malformed_list_is_refused(job, stream):
    with pytest.raises(DamagedError):
        examples.decode(job, memoryview(bytes.fromhex(stream)))


def test_random_streams_give_a_picture_or_our_error(job):
    random, pictures = np.random.default_rng(0), []
    for _ in range(200):
        stream = random.integers(0, [2, 256, 256] * 9, dtype=np.uint8).tobytes()
        with contextlib.suppress(DamagedError):
            pictures.append(examples.decode(job, memoryview(stream))[0])
    assert {picture.shape for picture in pictures if picture is not None} == {job.shape.dimensions}


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("places", lambda a: a - 1),
        ("places", lambda a: a + 64 * 56),
        ("places", lambda a: a // 2),
        ("steps", lambda a: a * 0),
        ("steps", lambda a: a << 40),
        ("values", lambda a: a[:, 1:]),
        ("shape", lambda a: a[1:]),
    ],
)
def test_a_malformed_model_is_refused(job, name, spoil):
    arrays = {**job.model.arrays, f"examples.{name}": spoil(job.model.arrays[f"examples.{name}"])}
    with pytest.raises(ModelError):
        examples.decode(replace(job, model=Model("sealed", ("examples",), arrays)), memoryview(bytes(3)))
