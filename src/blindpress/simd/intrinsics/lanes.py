"""Short vectors as values in kernels, for loops that LLVM would not vectorise by itself.

A scalar operand stands for a vector full of it. A mask is an integer with a bit for each lane.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import overload
from numpy.typing import ArrayLike

from blindpress.compiled import current_target, inlined
from blindpress.simd.intrinsics import masks
from blindpress.simd.intrinsics.emitting import INT32, INT64, Call, Lanes, emit, intrinsic


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, start: Any, count: Any = None) -> Any:
    """`count` elements, a constant; or a wide vector."""
    lanes = Lanes(array.dtype, count and count.literal_value)
    signature = lanes(array, start, count or types.none)
    return emit(signature, lambda c: c.load(c.address(0, lanes.count), c.context.get_value_type(lanes)))


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    signature = types.void(array, start, Lanes(array.dtype, lanes.count))
    return emit(signature, lambda c: c.store(c.address(0, lanes.count), c.values[2]))


@intrinsic(prefer_literal=True)
def full(_: Any, value: Any, count: Any) -> Any:
    lanes = Lanes(types.unliteral(value), count.literal_value)
    return emit(lanes(value, count), lambda c: c.vector(0, lanes))


@intrinsic
def vector(_: Any, values: Any) -> Any:
    """Of a tuple of numbers that have one type."""
    lanes = Lanes(values.dtype, values.count)

    def write(c: Call) -> Any:
        result = c.context.get_value_type(lanes)(ir.Undefined)
        for lane, value in enumerate(cgutils.unpack_tuple(c.builder, c.values[0])):
            result = c.builder.insert_element(result, value, INT32(lane))
        return result

    return emit(lanes(values), write)


def new_shuffler(order: ArrayLike) -> Any:
    """See `simd.lanes.shuffler`."""
    picked = np.ravel(order).tolist()

    @intrinsic
    def shuffle(_: Any, first: Any, second: Any) -> Any:
        return emit(Lanes(first.dtype, len(picked))(first, first), lambda c: c.pick(c.values[0], picked, c.values[1]))

    return shuffle


@intrinsic
def convert(_: Any, lanes: Any, dtype: Any) -> Any:
    """Between signed integers and floats that they can hold, or to another width of integer."""
    result = Lanes(dtype.instance_type, lanes.count)

    def write(c: Call) -> Any:
        if lanes.floating or result.floating:
            name = "fptosi" if lanes.floating else "sitofp"
        else:
            name = "trunc" if result.dtype.bitwidth < lanes.dtype.bitwidth else "sext" if lanes.dtype.signed else "zext"
        return getattr(c.builder, name)(c.values[0], c.context.get_value_type(result))

    return emit(result(lanes, dtype), write)


@intrinsic
def float_bits(_: Any, lanes: Any) -> Any:
    """The bits of 32-bit floats, as integers."""
    result = Lanes(types.int32, lanes.count)
    return emit(result(lanes), lambda c: c.builder.bitcast(c.values[0], c.context.get_value_type(result)))


def _define(operation: Any, for_integers: str, for_floats: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        name = for_floats if left.floating else for_integers
        return emit(left(left, right), lambda c: getattr(c.builder, name)(c.values[0], c.vector(1, left)))

    overload(operation)(lambda a, b: (lambda a, b: apply(a, b)) if isinstance(a, Lanes) else None)


_define(operator.add, "add", "fadd")
_define(operator.sub, "sub", "fsub")
_define(operator.mul, "mul", "fmul")
_define(operator.truediv, "", "fdiv")
_define(operator.rshift, "ashr", "")


def _extreme(relation: str) -> Any:
    @intrinsic
    def choose(_: Any, left: Any, right: Any) -> Any:
        return emit(
            left(left, right), lambda c: c.builder.select(c.compare(relation, left), c.values[0], c.vector(1, left))
        )

    return choose


minimum, maximum = _extreme("<"), _extreme(">")
overload(abs)(lambda a: (lambda a: maximum(a, a * -1)) if isinstance(a, Lanes) else None)


@inlined
def clip(lanes: Any, lowest: Any, highest: Any) -> Any:
    return minimum(maximum(lanes, lowest), highest)


@intrinsic
def floor(_: Any, lanes: Any) -> Any:
    return emit(lanes(lanes), lambda c: c.llvm("floor", c.values[0].type, c.values[0]))


@intrinsic
def at_least(_: Any, lanes: Any, bound: Any) -> Any:
    """A mask: bit i says whether lane i reaches `bound`."""

    def write(c: Call) -> Any:
        return masks.mask_of(c, c.compare(">=", lanes), lanes.dtype.bitwidth)

    return emit(types.int64(lanes, bound), write)


@intrinsic
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    def write(c: Call) -> Any:
        flags = masks.flags_of(c, c.scalar(0), chosen.count, chosen.dtype.bitwidth)
        return c.builder.select(flags, c.values[1], c.vector(2, chosen))

    return emit(chosen(mask, chosen, other), write)


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of a power of two of lanes, in their own type."""

    def write(c: Call) -> Any:
        sums, add = c.values[0], c.builder.fadd if lanes.floating else c.builder.add
        while half := sums.type.count // 2:
            sums = add(c.pick(sums, range(half)), c.pick(sums, range(half, 2 * half)))
        return c.builder.extract_element(sums, INT32(0))

    return emit(lanes.dtype(lanes), write)


@intrinsic(prefer_literal=True)
def add_product(_: Any, sums: Any, a: Any, a_start: Any, b: Any, b_start: Any, down: Any, across: Any, n: Any) -> Any:
    """`sums` + A B for floats. B has 8 rows of `n`, a constant. A's elements are `down` and `across` apart."""
    width = n.literal_value

    def write(c: Call) -> Any:
        builder = c.builder
        rows = [c.pick(c.values[0], range(start, start + width)) for start in range(0, sums.count, width)]
        for k in range(8):
            factors = c.load(c.address(3, width, INT64(k * width)), rows[0].type)
            for row in range(len(rows)):
                skip = builder.add(builder.mul(c.scalar(5), INT64(row)), builder.mul(c.scalar(6), INT64(k)))
                factor = c.repeat(builder.load(c.address(1, 1, skip)), width)
                rows[row] = c.llvm("fmuladd", factors.type, factor, factors, rows[row])
        joined = c.values[0]
        for row, values in enumerate(rows):
            lanes = [lane + sums.count * (lane // width == row) for lane in range(sums.count)]
            spread = c.pick(values, [lane % width for lane in range(sums.count)])
            joined = c.pick(joined, lanes, spread)
        return joined

    fits = a.dtype == b.dtype == sums.dtype
    return emit(sums(sums, a, a_start, b, b_start, down, across, n), write) if fits else None


@intrinsic
def add_pairs(_: Any, sums: Any, a: Any, a_start: Any, b: Any, b_start: Any) -> Any:
    """`sums` + A B for int16, in int32. A's rows are 2 long and start 16 apart. B is (16, 2), transposed.

    x86 and WebAssembly have an instruction for this, and Arm one for each half. LLVM finds each only in its own form.
    """

    def write(c: Call) -> Any:
        builder = c.builder
        architecture = current_target().architecture
        factors = c.load(c.address(3, 32), ir.VectorType(ir.IntType(16), 32))

        def widened(values: Any) -> Any:
            return builder.sext(values, ir.VectorType(INT32, values.type.count))

        def joined(parts: list[Any]) -> Any:
            while len(parts) > 1:
                both = range(2 * parts[0].type.count)
                parts = [c.pick(first, both, second) for first, second in zip(parts[::2], parts[1::2], strict=True)]
            return parts[0]

        def product(start: int) -> Any:
            if architecture == "x86-64":
                pair = c.load(c.address(1, 2, INT64(start)), ir.VectorType(ir.IntType(16), 2))
                products = builder.mul(widened(c.pick(pair, [0, 1] * 16)), widened(factors))
                return builder.add(c.pick(products, range(0, 32, 2)), c.pick(products, range(1, 32, 2)))
            if architecture == "wasm32":
                pair = c.repeat(c.load(c.address(1, 2, INT64(start)), INT32), 4)
                pairs = builder.bitcast(pair, ir.VectorType(ir.IntType(16), 8))
                shape = ir.FunctionType(pair.type, [pairs.type, pairs.type])
                dot = cgutils.get_or_insert_function(builder.module, shape, "llvm.wasm.dot")
                return joined([builder.call(dot, [pairs, c.pick(factors, range(n, n + 8))]) for n in range(0, 32, 8)])
            halves = []
            for k in range(2):
                repeated = c.repeat(builder.load(c.address(1, 1, INT64(start + k))), 16)
                halves.append(builder.mul(widened(repeated), widened(c.pick(factors, range(k, 32, 2)))))
            return builder.add(*halves)

        rows = range(0, sums.count, 16)
        return joined([builder.add(c.pick(c.values[0], range(n, n + 16)), product(n)) for n in rows])

    fits = sums.dtype == types.int32 and a.dtype == b.dtype == types.int16
    return emit(sums(sums, a, a_start, b, b_start), write) if fits else None
