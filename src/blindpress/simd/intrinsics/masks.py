"""Between a vector of flags, as a comparison of lanes gives them, and a mask: an int64 with a bit for each lane.

That is a cast. But for WebAssembly, LLVM takes such a cast apart lane by lane, or fails, so there it is spelled out.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from blindpress.compiled import current_target
from blindpress.simd.intrinsics.emitting import INT32, INT64, Call

_WASM_BITS = 128  # of a vector


def mask_of(c: Call, flags: Any, lane_bits: int) -> Any:
    builder = c.builder
    count = flags.type.count
    if current_target().architecture != "wasm32" or count * lane_bits % _WASM_BITS:
        return builder.zext(builder.bitcast(flags, ir.IntType(count)), INT64)
    filled = builder.sext(flags, ir.VectorType(ir.IntType(lane_bits), count))
    step = _WASM_BITS // lane_bits
    parts = [c.pick(filled, range(start, start + step)) for start in range(0, count, step)]
    while len(parts) % 2 == 0 and lane_bits in (16, 32):
        lane_bits //= 2
        narrow = ir.VectorType(ir.IntType(lane_bits), _WASM_BITS // lane_bits)
        parts = [_call(c, "narrow.signed", narrow, *pair) for pair in zip(parts[::2], parts[1::2], strict=True)]
    mask = INT64(0)
    for number, part in enumerate(parts):
        bits = builder.zext(_call(c, "bitmask", INT32, part), INT64)
        mask = builder.or_(mask, builder.shl(bits, INT64(number * part.type.count)))
    return mask


def flags_of(c: Call, mask: Any, count: int, lane_bits: int) -> Any:
    builder = c.builder
    if current_target().architecture != "wasm32":
        return builder.bitcast(builder.trunc(mask, ir.IntType(count)), ir.VectorType(ir.IntType(1), count))
    # Each lane gets the piece of the mask that has its bit, and tests that.
    pieces = builder.bitcast(mask, ir.VectorType(ir.IntType(lane_bits), 64 // lane_bits))
    spread = c.pick(pieces, [lane // lane_bits for lane in range(count)])
    own_bits = spread.type([1 << lane % lane_bits for lane in range(count)])
    return builder.icmp_unsigned("!=", builder.and_(spread, own_bits), spread.type(None))


def _call(c: Call, name: str, result: Any, *vectors: Any) -> Any:
    """One of WebAssembly's intrinsics, whose full name lists its types of vector."""
    types = [each for each in (result, vectors[0].type) if isinstance(each, ir.VectorType)]
    full_name = f"llvm.wasm.{name}" + "".join(f".v{each.count}i{each.element.width}" for each in types)
    shape = ir.FunctionType(result, [vector.type for vector in vectors])
    return c.builder.call(cgutils.get_or_insert_function(c.builder.module, shape, full_name), vectors)
