from dataclasses import replace

import pytest
from archives import container, layer_sizes
from hypothesis import given, settings
from hypothesis import strategies as st

import blindpress
from blindpress.errors import DamagedError, LimitError
from blindpress.format import limits
from blindpress.format.container import INDEX_BYTES, Index, split, truncate
from blindpress.format.floors import NO_FLOOR, WHOLE_FLOOR
from blindpress.format.header import MOST_SLOT_BYTES, Header, Kept
from blindpress.format.marks import WHOLE_GRADE, Grade, marks_for
from blindpress.format.shape import Shape
from blindpress.format.wire import Reader, varint

quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)


def test_varints_are_leb128():
    assert [varint(n).hex() for n in (0, 127, 128, 624485)] == ["00", "7f", "8001", "e58e26"]


@quick
@given(st.integers(0, 2**63 - 1))
def test_varints_come_back(value):
    assert Reader(varint(value)).varint() == value


@pytest.mark.parametrize("spelling", ["8000", "ff" * 9 + "01", "80", ""])
def test_a_number_has_one_spelling(spelling):
    with pytest.raises(DamagedError):
        Reader(bytes.fromhex(spelling)).varint()


@pytest.mark.parametrize("pixels", [1, 168 * 192, 768 * 512, limits.PIXELS])
def test_the_ladder_rises_by_15_percent_and_passes_the_largest_image(pixels):
    sizes = layer_sizes(pixels)
    assert min(sizes) >= 128
    assert all(size == 144 or 0.149 < size / sum(sizes[:i]) <= 0.15 for i, size in enumerate(sizes) if i)
    assert sum(sizes) > 2 * min(pixels * limits.CHANNELS, limits.SAMPLES)


def test_marks_round_down_and_never_fall():
    errors = [255**2 / 10 ** (db / 10) for db in (20.49, 31.2, 30.7, 40.01)]
    assert marks_for([*errors, 0], 255) == [40, 61, 61, 80, 254]


@pytest.mark.parametrize("version", [1, 2])
def test_two_steps_give_the_bytes_of_one(version):
    whole = container(version=version)
    assert all(truncate(truncate(whole, 8), n) == truncate(whole, n) for n in range(1, 9))


@pytest.mark.parametrize("version", [1, 2])
def test_an_index_knows_the_size_of_every_shrink(version):
    whole = container(size=(4000, 3000), version=version)
    index, _ = split(whole)
    assert [index.size_with(n) for n in range(1, 13)] == [len(truncate(whole, n)) for n in range(1, 13)]


def test_a_file_cut_at_a_layer_is_not_taken_for_a_shrunk_one():
    whole = container()
    with pytest.raises(DamagedError, match="cut short"):
        split(whole[:-3000])
    with pytest.raises(DamagedError, match="after its last layer"):
        split(whole + b"\n")


def test_the_longest_index_fits_one_read():
    header = Header("sealed", Shape(1, 20000, 25000, 4, 16), bytes(8), NO_FLOOR, (bytes(MOST_SLOT_BYTES),), bytes(32))
    grades, most_listed = (Grade(1, 1, 1),) * limits.LAYERS, 31 * (1 + 9 + 9)
    lengths = (2**62, *layer_sizes(header.shape.pixels)[1:-1], 2**62)
    assert (
        len(Index(replace(header, estimates=True, kept=Kept(1, 1)), grades, lengths).to_bytes()) + most_listed
        <= INDEX_BYTES
    )


def test_slots_that_pass_one_read_are_over_the_limit_and_not_cut_short():
    def start(*slots):
        header = Header("sealed", Shape(), b"", WHOLE_FLOOR, slots, bytes(32))
        return Index(header, (WHOLE_GRADE,), (16,)).to_bytes()[:INDEX_BYTES]

    owner, public, post_quantum = b"\1" + bytes(16), b"\2" + bytes(80), b"\3" + bytes(1168)
    for slots in [(public,) * 64, (owner, *[post_quantum] * 5)]:
        assert Index.parse(start(*slots)).header.slots == slots
    with pytest.raises(LimitError, match="key slots"):
        Index.parse(start(*[post_quantum] * 6))


def test_one_layer_costs_at_most_64_bytes():
    header = Header("sealed", Shape(1, 20000, 25000, 3, 8), bytes(8), NO_FLOOR, (b"\1" + bytes(16),))
    tag, preamble = 16, 1
    assert Index(header, (WHOLE_GRADE,), (8192,)).offset + tag + preamble <= 64


def test_a_huge_picture_is_refused_from_its_header():
    with pytest.raises(LimitError, match="pixels"):
        Index.parse(b"\xb1P\x01\x01" + b"".join(map(varint, (1, 10**6, 10**6, 3))) + bytes(64))


@quick
@given(st.integers(0, 45), st.binary(min_size=1, max_size=3))
def test_a_changed_index_is_refused_or_is_written_back_the_same(position, change):
    blob = bytearray(container())
    blob[position : position + len(change)] = change
    try:
        index = Index.parse(blob)
    except blindpress.Error:
        return
    assert blob.startswith(index.to_bytes())
