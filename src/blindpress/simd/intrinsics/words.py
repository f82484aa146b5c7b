"""Single instructions on 64-bit integers."""

import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from blindpress.simd.intrinsics.emitting import INT64, Call, emit, intrinsic


@intrinsic
def count_ones(_: Any, mask: Any) -> Any:
    return emit(types.int64(mask), lambda c: c.builder.ctpop(c.scalar(0)))


@intrinsic
def lowest_one(_: Any, mask: Any) -> Any:
    """The place of the lowest bit that is set; 64 if none is."""
    return emit(types.int64(mask), lambda c: c.builder.cttz(c.scalar(0), cgutils.false_bit))


@intrinsic
def bit_length(_: Any, value: Any) -> Any:
    """Of a number that is not negative."""
    return emit(types.int64(value), lambda c: c.builder.sub(INT64(64), c.builder.ctlz(c.scalar(0), cgutils.false_bit)))


def _big_endian(c: Call, word: Any) -> Any:
    return c.builder.bswap(word) if sys.byteorder == "little" else word


@intrinsic
def load_word(_: Any, data: Any, start: Any) -> Any:
    """Eight bytes as a big-endian number."""
    return emit(types.int64(data, start), lambda c: _big_endian(c, c.load(c.address(0, 8), INT64)))


@intrinsic
def store_word(_: Any, data: Any, start: Any, word: Any) -> Any:
    return emit(types.void(data, start, word), lambda c: c.store(c.address(0, 8), _big_endian(c, c.scalar(2))))


@intrinsic
def unlikely(_: Any, value: Any) -> Any:
    """Whether `value` is not zero. A test on this becomes a branch, which unlike a select adds no delay."""

    def write(c: Call) -> Any:
        flag = c.builder.icmp_signed("!=", c.scalar(0), INT64(0))
        shape = ir.FunctionType(flag.type, [flag.type, flag.type])
        return c.builder.call(
            c.builder.module.declare_intrinsic("llvm.expect", [flag.type], shape), [flag, flag.type(0)]
        )

    return emit(types.boolean(value), write)
