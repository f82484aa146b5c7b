"""The fuzzer relies on NUMBA_BOUNDSCHECK reaching our own intrinsics too."""

import numba
import numpy as np
import pytest

from blindpress.simd import WIDE_BYTES, lanes
from blindpress.simd.memory import flat


def read_flat(array, index):
    return flat(array)[index]


def write_flat(array, index):
    flat(array)[index] = 1


def load_lanes(array, index):
    return lanes.total(lanes.load(array, index, 8))


def store_lanes(array, index):
    lanes.store(array, index, lanes.full(np.float32(1), 8))


def multiply_lanes(array, index):
    return lanes.total(lanes.add_product(lanes.full(np.float32(0), 8), array, index, array, 0, 10, 2, 4))


def store_vector(array, index):
    lanes.store(array, index, lanes.load(array, 0))


SPANS = {read_flat: 1, write_flat: 1, load_lanes: 8, store_lanes: 8, multiply_lanes: 25}


@pytest.mark.parametrize(("touch", "span"), [*SPANS.items(), (store_vector, WIDE_BYTES // 4)])
def test_an_intrinsic_reaches_both_ends_of_its_array_and_no_further(touch, span):
    checked, array = numba.njit(boundscheck=True)(touch), np.zeros(300, np.float32)[100:200]
    for index in (0, 100 - span):
        checked(array, index)
    for index in (-1, 101 - span):
        with pytest.raises(IndexError):
            checked(array, index)
