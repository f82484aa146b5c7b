"""The cheapest ways to reach an array's elements."""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model

from blindpress.simd.intrinsics.emitting import INT32, Call, emit, intrinsic


@intrinsic(prefer_literal=True)
def on_stack(_: Any, array: Any, count: Any) -> Any:
    """An array like this one, of `count` elements, that lives until the kernel returns. It can be kept in registers."""

    def write(c: Call) -> Any:
        copy = c.array(0)
        copy.data = cgutils.alloca_once(c.builder, copy.data.type.pointee, count.literal_value)
        return copy._getvalue()

    return emit(array(array, count), write)


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for this element to be brought into the cache. Any index is harmless."""

    def write(c: Call) -> None:
        address = c.builder.gep(c.array(0).data, [c.scalar(1)])
        arguments = [c.builder.bitcast(address, cgutils.voidptr_t), INT32(0), INT32(3), INT32(1)]
        shape = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        c.builder.call(cgutils.get_or_insert_function(c.builder.module, shape, "llvm.prefetch.p0"), arguments)

    return emit(types.void(array, index), write)


class _Flat(types.CPointer):
    """A pointer, and the size of its array. The compiler drops the size unless bounds are checked."""


@register_model(_Flat)
class _FlatModel(models.StructModel):
    def __init__(self, manager: Any, pointer: _Flat) -> None:
        super().__init__(manager, pointer, [("data", types.CPointer(pointer.dtype)), ("size", types.int64)])


@intrinsic
def flat(_: Any, array: Any) -> Any:
    """A pointer to index a contiguous array by. Unlike the array, it needs no test for a negative index."""

    def write(c: Call) -> Any:
        return cgutils.make_anonymous_struct(c.builder, [c.array(0).data, c.array(0).nitems])

    return emit(_Flat(array.dtype)(array), write) if array.layout == "C" else None


def _element(c: Call) -> Any:
    data, size = (c.builder.extract_value(c.values[0], field) for field in range(2))
    c.check(size, c.scalar(1), 1)
    return c.builder.gep(data, [c.scalar(1)])


@lower_builtin(operator.getitem, _Flat, types.Integer)
def _read_element(*arguments: Any) -> Any:
    c = Call(*arguments)
    return c.builder.load(_element(c))


@lower_builtin(operator.setitem, _Flat, types.Integer, types.Any)
def _write_element(*arguments: Any) -> None:
    c = Call(*arguments)
    c.builder.store(c.values[2], _element(c))
