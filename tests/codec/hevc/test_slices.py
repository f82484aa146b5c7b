"""Slices that x265 coded: through CABAC, through the model, and against what libheif decodes."""

import numpy as np
import pytest
from heics import by_x265, decoded, layout
from pictures import photograph

from blindpress.codec.entropy import rangecoder as rc
from blindpress.codec.hevc import stream
from blindpress.codec.hevc.model.slices import Learner
from blindpress.codec.hevc.model.trees import code_slice
from blindpress.codec.hevc.model.weights import builtin_weights
from blindpress.codec.hevc.syntax import elements as el
from blindpress.codec.hevc.syntax import scaling, trees
from blindpress.codec.hevc.syntax.bits import escaped, unescaped

RGB = photograph(200, 264, top=60, left=150)
RGB[40:72, 40:104] = 255 * np.random.default_rng(0).integers(0, 2, (32, 64, 1))  # for which a transform is no use
# Each of x265's options, and what it must change in the stream.
TOOLS = {
    "wpp=1": {"wavefronts": 1},
    "wpp=0": {"wavefronts": 0},
    "sao=1": {"luma_sao": 1, "chroma_sao": 1},
    "sao=0": {"luma_sao": 0, "chroma_sao": 0},
    "signhide=1": {"sign_hiding": 1},
    "signhide=0": {"sign_hiding": 0},
    "tskip=1 rdoq-level=2": {"transform_skip": 1},
    "tskip=0": {"transform_skip": 0},
    "ctu=64 qg-size=8": {"ctu_log": 6, "group_log": 3},
    "ctu=64 qg-size=64": {"ctu_log": 6, "group_log": 6},
    "ctu=32 qg-size=16": {"ctu_log": 5, "group_log": 4},
    "ctu=16": {"ctu_log": 4},
    "aq-mode=0 cutree=0": {"group_log": 0},
    "min-cu-size=16 max-tu-size=16": {"least_unit_log": 4, "most_block_log": 4},
    "max-tu-size=4 ctu=16": {"most_block_log": 2},
    "tu-intra-depth=1": {"block_depth": 0},
    "tu-intra-depth=4": {"block_depth": 3},
    "strong-intra-smoothing=1": {"strong_smoothing": 1},
    "strong-intra-smoothing=0": {"strong_smoothing": 0},
    "cbqpoffs=5 crqpoffs=-3": {"cb_offset": 17, "cr_offset": 9},
    "scaling-list=default": {},
    "slices=3 ctu=32": {"height": 64},
}


def taken_apart(data):
    """Each slice's bytes, elements, and what the model is given when the guide is the decoded picture."""
    for each in layout(data).slices:
        coded = data[each.span.start : each.span.stop]
        yield coded, trees.read(coded, each.tools), stream.given(each, decoded(data))


def reconstructed(elements, given):
    learner = Learner(builtin_weights())
    scene = learner.scene(given)
    code_slice(rc.encoder(1 << 20), learner.network, scene, given.tools, elements)
    return scene.picture


def through_the_model(elements, given):
    coded = Learner(builtin_weights()).encode(elements, given, 1 << 20)
    return Learner(builtin_weights()).decode(coded, given), len(coded)


@pytest.mark.parametrize("options", TOOLS)
def test_a_stream_comes_back_with_each_tool_on_and_off(options):
    slices = list(taken_apart(by_x265(RGB, options)))
    first_tools = slices[0][2].tools._asdict()
    assert {name: first_tools[name] for name in TOOLS[options]} == TOOLS[options]
    assert (slices[0][2].scaling == scaling.DEFAULT) == ("scaling" in options)
    if "tskip=1" in options:
        assert slices[0][1].cells[..., el.SKIPS_TRANSFORM].any()
    for coded, elements, given in slices:
        restored, _ = through_the_model(elements, given)
        assert trees.write(restored, given.tools, 1 << 20) == coded


@pytest.mark.parametrize("quality", [0, 35, 100])
def test_the_coarsest_and_finest_streams_come_back(quality):
    ((coded, elements, given),) = taken_apart(by_x265(RGB, quality=quality))
    assert trees.write(through_the_model(elements, given)[0], given.tools, 1 << 20) == coded


@pytest.mark.parametrize("options", [each for each in TOOLS if "sao" not in each and "qpoffs" not in each])
def test_the_model_reconstructs_grey_pictures_exactly_as_libheif_does(options):
    data = by_x265(RGB[..., 1], f"{options} sao=0 no-deblock=1")
    for _, elements, given in taken_apart(data):
        shown = np.s_[: min(given.tools.height, given.guided_height), : min(given.tools.width, given.guided_width)]
        assert np.array_equal(reconstructed(elements, given)[shown], given.guide[shown] / 4)


@pytest.mark.parametrize("options", ["cbqpoffs=9 crqpoffs=-3", "tskip=1 rdoq-level=2 scaling-list=default"])
def test_the_model_reconstructs_colours_as_libheif_does(options):
    """But for the rounding to RGB and back, and libheif's smoothing of chroma."""
    ((_, elements, given),) = taken_apart(by_x265(64 + RGB // 2, f"{options} sao=0 no-deblock=1", quality=40))
    errors = np.abs(reconstructed(elements, given) - given.guide / 4)
    assert errors[:200, :264].max() <= 1
    assert errors[200:300, :132].mean() < 0.3
    assert errors[200:300, 148:280].mean() < 0.3


def test_scaling_lists_of_its_own_are_read(tmp_path):
    rng = np.random.default_rng(1)
    lines = []
    for side in (4, 8, 16, 32):
        for name in (
            f"{kind}{side}X{side}_{channel}"
            for kind in ("INTRA", "INTER")
            for channel in ("LUMA", "CHROMAU", "CHROMAV")
        ):
            lines += [f"{name} =", ",".join(map(str, rng.integers(8, 60, min(side, 8) ** 2))) + ","]
            lines += [f"{name}_DC =", "11,"] if side > 8 else []
    (tmp_path / "lists").write_text("\n".join(lines) + "\n")
    data = by_x265(RGB[..., 1], f"sao=0 no-deblock=1 scaling-list={tmp_path / 'lists'}")
    ((_, elements, given),) = taken_apart(data)
    assert given.scaling not in (scaling.FLAT, scaling.DEFAULT)
    assert np.array_equal(reconstructed(elements, given)[:200, :264], given.guide[:200, :264] / 4)


def test_the_model_beats_cabac_and_a_true_guide_saves_most_of_the_rest():
    ((coded, elements, given),) = taken_apart(by_x265(photograph(256, 320)))
    unguided = through_the_model(elements, given._replace(strength=0, guide=0 * given.guide))[1]
    assert unguided < len(coded)
    assert through_the_model(elements, given)[1] < 0.6 * unguided


@pytest.mark.parametrize("seed", range(20))
def test_whatever_noise_is_read_as_comes_back_through_the_model(seed):
    """Noise gives trees and levels that no encoder would choose."""
    rng = np.random.default_rng(seed)
    ((_, _, given),) = taken_apart(by_x265(RGB[:72, :88], "ctu=32 qg-size=16 tu-intra-depth=3 tskip=1"))
    tools = given.tools._replace(qp=int(rng.integers(52)), sign_hiding=seed & 1, wavefronts=seed >> 1 & 1)
    written = trees.write(trees.read(rng.bytes(4000), tools), tools, 1 << 20)
    restored, _ = through_the_model(trees.read(written, tools), given._replace(tools=tools, strength=seed % 3))
    assert trees.write(restored, tools, 1 << 20) == written


def test_start_codes_are_escaped_as_the_standard_says():
    plain = bytes.fromhex("0000 0000 01 000004 000003 000002 80")
    assert escaped(plain) == bytes.fromhex("000003 000003 01 000004 00000303 00000302 80")
    assert unescaped(escaped(plain)) == plain
