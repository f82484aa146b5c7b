"""Numba's type for a vector, and the means to write an intrinsic."""

from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

from blindpress.simd import WIDE_BYTES

intrinsic: Any = extending.intrinsic  # Callers leave out the first argument, which a type checker can't know.

INT32, INT64 = ir.IntType(32), ir.IntType(64)


class Lanes(types.Type):
    """`count` numbers of one `dtype`; by default, WIDE_BYTES of them. A complex number's parts lie side by side."""

    def __init__(self, dtype: Any, count: int | None = None) -> None:
        self.dtype, self.count = dtype, count or 8 * WIDE_BYTES // dtype.bitwidth
        self.parts = 2 if isinstance(dtype, types.Complex) else 1
        self.part = dtype.underlying_float if self.parts == 2 else dtype
        self.floating = isinstance(self.part, types.Float)
        super().__init__(f"Lanes({dtype}, {self.count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        part = manager.lookup(lanes.part).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(part, lanes.count * lanes.parts))


class Call:
    """The arguments of an intrinsic while its code is written."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.values = context, builder, values
        self.types, self.result = signature.args, signature.return_type

    def scalar(self, position: int, dtype: Any = types.int64) -> Any:
        return self.context.cast(self.builder, self.values[position], self.types[position], dtype)

    def vector(self, position: int, lanes: Lanes) -> Any:
        """A scalar stands for a vector with it in every part."""
        if isinstance(self.types[position], Lanes):
            return self.values[position]
        return self.repeat(self.scalar(position, lanes.part), lanes.count * lanes.parts)

    def repeat(self, value: Any, count: int) -> Any:
        single = self.builder.insert_element(ir.VectorType(value.type, 1)(ir.Undefined), value, INT32(0))
        return self.pick(single, [0] * count)

    def pick(self, vector: Any, lanes: Iterable[int], second: Any = None) -> Any:
        """These lanes of `vector`, which go on into `second`."""
        order = list(lanes)
        return self.builder.shuffle_vector(vector, second or vector, ir.VectorType(INT32, len(order))(order))

    def array(self, position: int) -> Any:
        return self.context.make_array(self.types[position])(self.context, self.builder, self.values[position])

    def check(self, size: Any, start: Any, count: int) -> None:
        """Under NUMBA_BOUNDSCHECK, that `count` elements from `start` are among `size`."""
        if self.context.enable_boundscheck:
            for index in (start, self.builder.add(start, INT64(count - 1))):
                cgutils.do_boundscheck(self.context, self.builder, index, size)

    def address(self, position: int, count: int, skip: Any = None) -> Any:
        """Of `count` elements of the array at `position`, from the index that follows it, plus `skip`."""
        array, start, skip = self.array(position), self.scalar(position + 1), skip or INT64(0)
        self.check(array.nitems, self.builder.add(start, skip), count)
        return self.builder.gep(self.builder.gep(array.data, [start]), [skip])

    def load(self, address: Any, value_type: Any) -> Any:
        return self.builder.load(self.builder.bitcast(address, value_type.as_pointer()), align=1)

    def store(self, address: Any, value: Any) -> None:
        self.builder.store(value, self.builder.bitcast(address, value.type.as_pointer()), align=1)

    def llvm(self, name: str, result: Any, *arguments: Any, flags: tuple[str, ...] = ()) -> Any:
        """Call one of LLVM's intrinsics on vectors."""
        vector, shape = arguments[0].type, ir.FunctionType(result, [argument.type for argument in arguments])
        name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
        declared = cgutils.get_or_insert_function(self.builder.module, shape, name)
        return self.builder.call(declared, arguments, fastmath=flags)

    def compare(self, relation: str, lanes: Lanes) -> Any:
        """The first two arguments."""
        builder = self.builder
        integers = builder.icmp_signed if getattr(lanes.dtype, "signed", False) else builder.icmp_unsigned
        return (builder.fcmp_ordered if lanes.floating else integers)(relation, self.values[0], self.vector(1, lanes))


def emit(signature: Any, write: Callable[[Call], Any]) -> Any:
    """What an intrinsic returns."""
    return signature, lambda *arguments: write(Call(*arguments))
