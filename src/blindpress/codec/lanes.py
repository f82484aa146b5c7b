"""Short vectors as values in kernels, for loops that LLVM would not vectorise by itself.

They are LLVM's portable vectors, which it splits to fit any processor, so integer results are the same on all of
them. An array is addressed by its flat index, which only NUMBA_BOUNDSCHECK checks. A scalar operand stands for a
vector full of it.
"""

import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, overload, register_model

from blindpress.compiled import check_span, inlined

intrinsic: Any = extending.intrinsic  # Callers leave out the first argument, which a type checker can't know.
as_int: Callable[[Any], int] = np.int64  # type: ignore[assignment]  # In a kernel, `int` leaves a narrow type narrow.

_INDEX = ir.IntType(32)
_MASK = ir.IntType(64)


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        self.floating = isinstance(dtype, types.Float)
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), lanes.count))


class _Call:
    """The arguments of an intrinsic while its code is written."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.values = context, builder, values
        self.types, self.result = signature.args, signature.return_type

    def scalar(self, position: int, dtype: Any = types.int64) -> Any:
        return self.context.cast(self.builder, self.values[position], self.types[position], dtype)

    def vector(self, position: int, lanes: Lanes) -> Any:
        if isinstance(self.types[position], Lanes):
            return self.values[position]
        return self.repeat(self.scalar(position, lanes.dtype), lanes.count)

    def repeat(self, value: Any, count: int) -> Any:
        single = self.builder.insert_element(ir.VectorType(value.type, 1)(ir.Undefined), value, _INDEX(0))
        return self.pick(single, [0] * count)

    def pick(self, vector: Any, lanes: Any) -> Any:
        return self.builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, len(lanes))(list(lanes)))

    def array(self, position: int) -> Any:
        return self.context.make_array(self.types[position])(self.context, self.builder, self.values[position])

    def address(self, position: int, count: int, skip: Any = None) -> Any:
        """Of `count` elements of the array at `position`, from the index that follows it, plus `skip`."""
        array, start, skip = self.array(position), self.scalar(position + 1), skip or _MASK(0)
        check_span(self.context, self.builder, array.nitems, self.builder.add(start, skip), count)
        return self.builder.gep(self.builder.gep(array.data, [start]), [skip])

    def load(self, address: Any, vector_type: Any) -> Any:
        return self.builder.load(self.builder.bitcast(address, vector_type.as_pointer()), align=1)

    def llvm(self, name: str, result: Any, *arguments: Any) -> Any:
        vector = arguments[0].type
        element = {"float": "f32", "double": "f64"}.get(str(vector.element), str(vector.element))
        shape = ir.FunctionType(result, [argument.type for argument in arguments])
        declared = cgutils.get_or_insert_function(self.builder.module, shape, f"llvm.{name}.v{vector.count}{element}")
        return self.builder.call(declared, arguments)

    def compare(self, relation: str, lanes: Lanes) -> Any:
        builder = self.builder
        integers = builder.icmp_signed if getattr(lanes.dtype, "signed", False) else builder.icmp_unsigned
        return (builder.fcmp_ordered if lanes.floating else integers)(relation, self.values[0], self.vector(1, lanes))


def _emit(signature: Any, write: Callable[[_Call], Any]) -> Any:
    return signature, lambda *arguments: write(_Call(*arguments))


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, start: Any, count: Any) -> Any:
    """`count` elements, a constant."""
    lanes = Lanes(array.dtype, count.literal_value)
    return _emit(
        lanes(array, start, count), lambda c: c.load(c.address(0, lanes.count), c.context.get_value_type(lanes))
    )


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    def write(c: _Call) -> None:
        address = c.builder.bitcast(c.address(0, lanes.count), c.values[2].type.as_pointer())
        c.builder.store(c.values[2], address, align=1)

    return _emit(types.void(array, start, lanes), write) if array.dtype == lanes.dtype else None


@intrinsic(prefer_literal=True)
def full(_: Any, value: Any, count: Any) -> Any:
    lanes = Lanes(types.unliteral(value), count.literal_value)
    return _emit(lanes(value, count), lambda c: c.vector(0, lanes))


@intrinsic
def vector(_: Any, values: Any) -> Any:
    """Of a tuple of numbers that have one type."""
    lanes = Lanes(values.dtype, values.count)

    def write(c: _Call) -> Any:
        result = c.context.get_value_type(lanes)(ir.Undefined)
        for lane, value in enumerate(cgutils.unpack_tuple(c.builder, c.values[0])):
            result = c.builder.insert_element(result, value, _INDEX(lane))
        return result

    return _emit(lanes(values), write)


@intrinsic
def convert(_: Any, lanes: Any, dtype: Any) -> Any:
    """Between signed integers and floats that they can hold, or to another width of integer."""
    result = Lanes(dtype.instance_type, lanes.count)

    def write(c: _Call) -> Any:
        if lanes.floating or result.floating:
            name = "fptosi" if lanes.floating else "sitofp"
        else:
            name = "trunc" if result.dtype.bitwidth < lanes.dtype.bitwidth else "sext" if lanes.dtype.signed else "zext"
        return getattr(c.builder, name)(c.values[0], c.context.get_value_type(result))

    return _emit(result(lanes, dtype), write)


@intrinsic
def float_bits(_: Any, lanes: Any) -> Any:
    """The bits of 32-bit floats, as integers."""
    result = Lanes(types.int32, lanes.count)
    return _emit(result(lanes), lambda c: c.builder.bitcast(c.values[0], c.context.get_value_type(result)))


def _define(operation: Any, for_integers: str, for_floats: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        name = for_floats if left.floating else for_integers
        return _emit(left(left, right), lambda c: getattr(c.builder, name)(c.values[0], c.vector(1, left)))

    overload(operation)(lambda a, b: (lambda a, b: apply(a, b)) if isinstance(a, Lanes) else None)


_define(operator.add, "add", "fadd")
_define(operator.sub, "sub", "fsub")
_define(operator.mul, "mul", "fmul")
_define(operator.rshift, "ashr", "")


def _extreme(relation: str) -> Any:
    @intrinsic
    def choose(_: Any, left: Any, right: Any) -> Any:
        return _emit(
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
    return _emit(lanes(lanes), lambda c: c.llvm("floor", c.values[0].type, c.values[0]))


@intrinsic
def at_least(_: Any, lanes: Any, bound: Any) -> Any:
    """A mask: bit i says whether lane i reaches `bound`."""

    def write(c: _Call) -> Any:
        return c.builder.zext(c.builder.bitcast(c.compare(">=", lanes), ir.IntType(lanes.count)), _MASK)

    return _emit(types.int64(lanes, bound), write)


@intrinsic
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    def write(c: _Call) -> Any:
        bits = c.builder.trunc(c.scalar(0), ir.IntType(chosen.count))
        flags = c.builder.bitcast(bits, ir.VectorType(ir.IntType(1), chosen.count))
        return c.builder.select(flags, c.values[1], c.vector(2, chosen))

    return _emit(chosen(mask, chosen, other), write)


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of a power of two of lanes, in their own type."""

    def write(c: _Call) -> Any:
        sums, add = c.values[0], c.builder.fadd if lanes.floating else c.builder.add
        while half := sums.type.count // 2:
            sums = add(c.pick(sums, range(half)), c.pick(sums, range(half, 2 * half)))
        return c.builder.extract_element(sums, _INDEX(0))

    return _emit(lanes.dtype(lanes), write)


@intrinsic(prefer_literal=True)
def add_product(_: Any, sums: Any, a: Any, a_start: Any, b: Any, b_start: Any, down: Any, across: Any, n: Any) -> Any:
    """`sums` + A B for floats. B has 8 rows of `n`, a constant. A's elements are `down` and `across` apart."""
    width = n.literal_value

    def write(c: _Call) -> Any:
        builder = c.builder
        rows = [c.pick(c.values[0], range(start, start + width)) for start in range(0, sums.count, width)]
        for k in range(8):
            factors = c.load(c.address(3, width, _MASK(k * width)), rows[0].type)
            for row in range(len(rows)):
                skip = builder.add(builder.mul(c.scalar(5), _MASK(row)), builder.mul(c.scalar(6), _MASK(k)))
                factor = c.repeat(builder.load(c.address(1, 1, skip)), width)
                rows[row] = c.llvm("fmuladd", factors.type, factor, factors, rows[row])
        joined = c.values[0]
        for row, values in enumerate(rows):
            lanes = [lane + sums.count * (lane // width == row) for lane in range(sums.count)]
            spread = c.pick(values, [lane % width for lane in range(sums.count)])
            joined = builder.shuffle_vector(joined, spread, ir.VectorType(_INDEX, sums.count)(lanes))
        return joined

    fits = a.dtype == b.dtype == sums.dtype
    return _emit(sums(sums, a, a_start, b, b_start, down, across, n), write) if fits else None


@intrinsic
def count_ones(_: Any, mask: Any) -> Any:
    return _emit(types.int64(mask), lambda c: c.builder.ctpop(c.scalar(0)))


@intrinsic
def lowest_one(_: Any, mask: Any) -> Any:
    """The place of the lowest bit that is set; 64 if none is."""
    return _emit(types.int64(mask), lambda c: c.builder.cttz(c.scalar(0), cgutils.false_bit))


@intrinsic
def bit_length(_: Any, value: Any) -> Any:
    """Of a number that is not negative."""
    return _emit(types.int64(value), lambda c: c.builder.sub(_MASK(64), c.builder.ctlz(c.scalar(0), cgutils.false_bit)))


def _big_endian(c: _Call, word: Any) -> Any:
    return c.builder.bswap(word) if sys.byteorder == "little" else word


@intrinsic
def load_word(_: Any, data: Any, start: Any) -> Any:
    """Eight bytes as a big-endian number."""
    return _emit(types.int64(data, start), lambda c: _big_endian(c, c.load(c.address(0, 8), _MASK)))


@intrinsic
def store_word(_: Any, data: Any, start: Any, word: Any) -> Any:
    def write(c: _Call) -> None:
        c.builder.store(_big_endian(c, c.scalar(2)), c.builder.bitcast(c.address(0, 8), _MASK.as_pointer()), align=1)

    return _emit(types.void(data, start, word), write)


@intrinsic(prefer_literal=True)
def on_stack(_: Any, array: Any, count: Any) -> Any:
    """An array like this one, of `count` elements, that lives until the kernel returns. It can be kept in registers."""

    def write(c: _Call) -> Any:
        copy = c.array(0)
        copy.data = cgutils.alloca_once(c.builder, copy.data.type.pointee, count.literal_value)
        return copy._getvalue()

    return _emit(array(array, count), write)


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for this element to be brought into the cache. Any index is harmless."""

    def write(c: _Call) -> None:
        address = c.builder.gep(c.array(0).data, [c.scalar(1)])
        arguments = [c.builder.bitcast(address, cgutils.voidptr_t), _INDEX(0), _INDEX(3), _INDEX(1)]
        shape = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        c.builder.call(cgutils.get_or_insert_function(c.builder.module, shape, "llvm.prefetch.p0"), arguments)

    return _emit(types.void(array, index), write)


class _Flat(types.CPointer):
    """A pointer, and the size of its array. The compiler drops the size unless bounds are checked."""


@register_model(_Flat)
class _FlatModel(models.StructModel):
    def __init__(self, manager: Any, pointer: _Flat) -> None:
        super().__init__(manager, pointer, [("data", types.CPointer(pointer.dtype)), ("size", types.int64)])


@intrinsic
def flat(_: Any, array: Any) -> Any:
    """A pointer to index a contiguous array by. Unlike the array, it needs no test for a negative index."""

    def write(c: _Call) -> Any:
        return cgutils.make_anonymous_struct(c.builder, [c.array(0).data, c.array(0).nitems])

    return _emit(_Flat(array.dtype)(array), write) if array.layout == "C" else None


def _element(c: _Call) -> Any:
    data, size = (c.builder.extract_value(c.values[0], field) for field in range(2))
    check_span(c.context, c.builder, size, c.scalar(1), 1)
    return c.builder.gep(data, [c.scalar(1)])


@lower_builtin(operator.getitem, _Flat, types.Integer)
def _read_element(*arguments: Any) -> Any:
    c = _Call(*arguments)
    return c.builder.load(_element(c))


@lower_builtin(operator.setitem, _Flat, types.Integer, types.Any)
def _write_element(*arguments: Any) -> None:
    c = _Call(*arguments)
    c.builder.store(c.values[2], _element(c))
