"""Vectors of real or complex floats that are as wide as suits the processor, for products and searches.

LLVM's own vectoriser keeps nothing in registers across a loop and can't track where a maximum lies. A wide vector takes
several registers, which gives the processor independent chains of work.

`add_scaled` and `squared` do complex arithmetic. All else, here and in `lanes`, treats the parts as real numbers.
"""

from typing import Any

from llvmlite import ir
from numba import types

from blindpress.simd.intrinsics.emitting import INT32, INT64, Call, Lanes, emit, intrinsic


@intrinsic
def width_of(_: Any, array: Any) -> Any:
    """How many of the array's elements make a vector: a constant to the compiler."""
    return emit(types.int64(array), lambda _: INT64(Lanes(array.dtype).count))


@intrinsic
def filled(_: Any, array: Any, value: Any) -> Any:
    """A vector of the array's dtype with a real `value` in every part."""
    lanes = Lanes(array.dtype)
    return emit(lanes(array, value), lambda c: c.vector(1, lanes))


def _swap_parts(c: Call, value: Any) -> Any:
    return c.pick(value, [lane ^ 1 for lane in range(value.type.count)])


@intrinsic
def add_scaled(_: Any, total: Any, scale: Any, lanes: Any) -> Any:
    """total + scale * lanes, for a scalar `scale`."""

    def write(c: Call) -> Any:
        result, real, terms = c.values
        if lanes.parts == 2:
            real, imaginary = (c.builder.extract_value(c.values[1], part) for part in (0, 1))
            turned = c.builder.fmul(_swap_parts(c, terms), terms.type([-1.0, 1.0] * lanes.count))
            result = c.llvm("fmuladd", terms.type, c.repeat(imaginary, terms.type.count), turned, result)
        return c.llvm("fmuladd", terms.type, c.repeat(real, terms.type.count), terms, result)

    return emit(lanes(lanes, lanes.dtype, lanes), write)


@intrinsic
def squared(_: Any, lanes: Any) -> Any:
    """The squared magnitudes; in both parts, if complex."""

    def write(c: Call) -> Any:
        squares = c.builder.fmul(c.values[0], c.values[0])
        return c.builder.fadd(squares, _swap_parts(c, squares)) if lanes.parts == 2 else squares

    return emit(lanes(lanes), write)


@intrinsic
def where_above(_: Any, left: Any, right: Any, lanes: Any) -> Any:
    """`lanes` where left > right, and zero elsewhere."""
    return emit(
        lanes(lanes, right, lanes),
        lambda c: c.builder.select(c.compare(">", lanes), c.values[2], c.values[2].type(None)),
    )


@intrinsic
def keep_larger(_: Any, best: Any, origins: Any, scores: Any, offset: Any) -> Any:
    """One step of an argmax: each lane's best score so far, and the offset that it came from. NaN never wins.

    `origins` starts as zeros, and holds integers' bits.
    """

    def write(c: Call) -> Any:
        old, places, new, here = c.values
        wins, here = c.builder.fcmp_ordered(">", new, old), c.builder.bitcast(c.repeat(here, old.type.count), old.type)
        kept = c.builder.select(wins, new, old), c.builder.select(wins, here, places)
        return c.context.make_tuple(c.builder, c.result, kept)

    return emit(types.UniTuple(best, 2)(best, best, best, types.Integer.from_bitwidth(best.part.bitwidth)), write)


@intrinsic
def winner(_: Any, best: Any, origins: Any) -> Any:
    """The end of an argmax: the index of the largest score, and the first one on a tie."""

    def write(c: Call) -> Any:
        builder, (scores, places), count = c.builder, c.values, best.count * best.parts
        integers = ir.VectorType(ir.IntType(best.part.bitwidth), count)
        top = c.llvm("vector.reduce.fmax", scores.type.element, scores, flags=("nnan", "nsz"))
        indices = builder.add(builder.bitcast(places, integers), integers([n // best.parts for n in range(count)]))
        ties = builder.fcmp_ordered("==", scores, c.repeat(top, count))
        indices = builder.trunc(builder.select(ties, indices, integers([-1] * count)), ir.VectorType(INT32, count))
        return builder.zext(c.llvm("vector.reduce.umin", INT32, indices), INT64)

    return emit(types.int64(best, best), write)
