import numpy as np
import pytest

from blindpress.codec.entropy import rangecoder as rc

CUMULATIVE = np.array([0, 1, 20000, 30000, rc.CERTAIN], np.int32)
LIMITS = (2, 2, 1 << 20, 32, (1 << 32) - 1, 4)


def run(coder, values):
    """Each row through every kind of code. Returns the rows that the stream holds, and the position after each."""
    bits, number = rc.even_chances(1), rc.even_chances(rc.NUMBER_CHANCES)
    rows, positions = [], []
    for a, b, c, d, e, f in values:
        row = [
            rc.code_bit(coder, 300, a),
            rc.code_adaptive(coder, bits, 0, b),
            rc.code_raw(coder, 20, c),
            rc.code_raw(coder, 5, d),
            rc.code_number(coder, number, e),
            rc.code_symbol(coder, CUMULATIVE, f),
        ]
        assert all(0 <= value < limit for value, limit in zip(row, LIMITS, strict=True))
        if rc.exhausted(coder):
            break
        rows.append(row)
        positions.append(rc.tell(coder))
    return rows, positions


@pytest.mark.parametrize("seed", range(4))
def test_every_cut_gives_what_was_coded_before_it(seed):
    random = np.random.default_rng(seed)
    values = random.integers(0, LIMITS, (40, 6))
    values[:, 4] >>= random.integers(0, 33, 40)
    coder = rc.encoder(10_000)
    _, positions = run(coder, values.tolist())
    stream = rc.finish(coder)
    assert len(stream) == positions[-1]
    for cut in range(len(stream) + 1):
        rows, _ = run(rc.decoder(stream[:cut]), [[0] * 6] * 40)
        assert rows == values[: np.searchsorted(positions, cut, "right")].tolist()


@pytest.mark.parametrize("stream", [b"\xff" * 300, bytes(300), np.random.default_rng(0).bytes(300)], ids=range(3))
def test_any_bytes_decode_to_values_in_range(stream):
    assert run(rc.decoder(stream), [[0] * 6] * 100)[0]


def test_adaptive_bits_cost_about_their_entropy():
    bits = np.random.default_rng(0).random(20_000) < 0.1
    coder, chances = rc.encoder(10_000), rc.even_chances(1)
    for bit in bits.tolist():
        rc.code_adaptive(coder, chances, 0, int(bit))
    entropy = -(0.1 * np.log2(0.1) + 0.9 * np.log2(0.9)) * len(bits) / 8
    assert len(rc.finish(coder)) == pytest.approx(entropy, rel=0.04)
