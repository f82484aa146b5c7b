import pytest
from archives import container, stored_whole

import blindpress
from blindpress.errors import UsageError
from blindpress.provider.target import format_size, parse_size


@pytest.mark.parametrize(
    ("text", "size"), [("30000", 30000), ("30kB", 30000), ("2MiB", 2 << 20), ("1.5 GB", 15 * 10**8), ("4.1k", 4100)]
)
def test_sizes_are_read_as_people_write_them(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["", "kB", "-1", "1,000", "1e3", "3 bits"])
def test_other_sizes_are_refused(text):
    with pytest.raises(UsageError):
        parse_size(text)


@pytest.mark.parametrize("size", [1, 999, 1000, 14_101, 999_999, 3 * 10**9 + 1])
def test_a_size_that_a_message_offers_is_enough(size):
    assert size <= parse_size(format_size(size, offered=True)) <= 1.1 * size


def test_a_size_bounds_the_whole_file_and_keeps_all_that_fits():
    whole = container()
    for budget in range(200, len(whole) + 50, 37):
        small = blindpress.compress(whole, max_bytes=budget)
        layers = blindpress.info(small)["layers"]
        assert len(small) <= budget
        assert small == whole or len(blindpress.compress(whole, psnr=20 + layers)) > budget


@pytest.mark.parametrize(("psnr", "left"), [(5, 20), (24, 24), (24.1, 25), (30, 30), (30.1, None), (1000, None)])
def test_a_quality_keeps_the_fewest_layers_that_are_sure_of_it(psnr, left):
    assert blindpress.info(blindpress.compress(container(), psnr=psnr))["psnr"] == left


@pytest.mark.parametrize("target", [{"psnr": 30}, {"quality": 70}, {"max_error": 0}])
def test_a_file_that_is_below_a_target_already_has_met_it(target):
    small = blindpress.compress(container(), psnr=24)
    assert blindpress.compress(small, **target) == small


def test_the_floor_holds():
    whole = container(floor=26)
    assert blindpress.info(blindpress.compress(whole, psnr=21))["psnr"] == 26
    with pytest.raises(blindpress.TargetError, match="floor of 26 dB") as miss:
        blindpress.compress(whole, max_bytes=300)
    assert blindpress.info(miss.value.nearest)["psnr"] == 26
    assert format_size(len(miss.value.nearest), offered=True) in miss.value.hint


@pytest.mark.parametrize(("whole", "cause"), [(container(floor="whole"), "whole"), (stored_whole(900), "verbatim")])
def test_what_must_stay_whole_does(whole, cause):
    assert blindpress.compress(whole, psnr=25) == whole
    with pytest.raises(blindpress.TargetError, match=cause):
        blindpress.compress(whole, bpp=0.5)


@pytest.mark.parametrize(
    "target", [{}, {"bpp": 1, "psnr": 30}, {"bpp": 0}, {"psnr": float("nan")}, {"atoms": 1.5}, {"bpp": "1"}]
)
def test_a_senseless_target_is_a_usage_error(target):
    with pytest.raises(UsageError):
        blindpress.compress(container(), **target)
