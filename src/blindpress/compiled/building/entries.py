"""Entry points: each unpacks slots, calls a kernel, and packs its result. `calls.py` has the convention."""

import itertools
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.np import numpy_support

from blindpress.compiled import calls

types: Any = numba.types  # Their stubs lack what tuples hold.

INT32, INT64, DOUBLE = ir.IntType(32), ir.IntType(64), ir.DoubleType()


def add_entry(module: ir.Module, symbol: str, compiled: Any, pointer_bits: int) -> Any:
    """For Numba's result of compiling one signature. Gives the type of the kernel's result, as `calls.Entry` has it."""
    slots = INT64.as_pointer()
    function = ir.Function(module, ir.FunctionType(INT32, [slots, slots]), symbol)
    builder = ir.IRBuilder(function.append_basic_block())
    context, signature = compiled.target_context, compiled.signature
    given = _Slots(context, builder, function.args[0], pointer_bits)
    arguments = [given.take(each) for each in signature.args]
    kernel = context.declare_function(module, compiled.fndesc)
    status, value = context.call_conv.call_function(builder, kernel, signature.return_type, signature.args, arguments)
    with builder.if_then(status.is_error, likely=False):
        exception = builder.load(status.excinfoptr)
        failure = _Slots(context, builder, function.args[1], pointer_bits)
        failure.put_address(builder.extract_value(exception, 0))
        failure.put(types.int32, builder.extract_value(exception, 1))
        builder.ret(INT32(1))
    result = _Slots(context, builder, function.args[1], pointer_bits).put(signature.return_type, value)
    builder.ret(INT32(0))
    return result


class _Slots:
    """Writes the code that reads or fills slots, one after another."""

    def __init__(self, context: Any, builder: ir.IRBuilder, first: Any, pointer_bits: int) -> None:
        self._context = context
        self._builder = builder
        self._first = first
        self._numbers = itertools.count()
        self._intp = ir.IntType(pointer_bits)

    def take(self, kind: Any) -> Any:
        """The next argument, as a value of this Numba type."""
        if kind == types.none:
            return self._context.get_dummy_value()
        if isinstance(kind, types.BaseTuple):
            return self._context.make_tuple(self._builder, kind, [self.take(item) for item in kind])
        if isinstance(kind, types.Array):
            return self._take_array(kind)
        wide, stored = _widened(kind)
        value = self._builder.load(self._next(stored), align=1)
        if kind == types.boolean:
            return self._builder.icmp_signed("!=", value, INT64(0))
        return self._context.cast(self._builder, value, wide, kind)

    def _take_array(self, kind: Any) -> Any:
        builder = self._builder
        array = self._context.make_array(kind)(self._context, builder)
        # The first fields of a PyArrayObject, which NumPy's ABI fixes: data, nd, dimensions and strides.
        layout = ir.LiteralStructType([array.data.type, INT32, self._intp.as_pointer(), self._intp.as_pointer()])
        fields = builder.load(builder.inttoptr(builder.load(self._next(INT64), align=1), layout.as_pointer()))

        def for_each_axis(field: int) -> list[Any]:
            numbers = builder.extract_value(fields, field)
            return [builder.sext(builder.load(builder.gep(numbers, [INT32(n)])), INT64) for n in range(kind.ndim)]

        self._context.populate_array(
            array,
            data=builder.extract_value(fields, 0),
            shape=for_each_axis(2),
            strides=for_each_axis(3),
            itemsize=numpy_support.as_dtype(kind.dtype).itemsize,
            meminfo=None,  # The caller keeps the array alive, so no references to it are counted.
        )
        return array._getvalue()

    def put(self, kind: Any, value: Any) -> Any:
        """Store a value of this Numba type, and describe the type."""
        if kind == types.none:
            return "none"
        if isinstance(kind, types.BaseTuple):
            values = cgutils.unpack_tuple(self._builder, value, len(kind))
            name = calls.name_of(kind.instance_class) if isinstance(kind, types.BaseNamedTuple) else None
            return {"name": name, "items": [self.put(*each) for each in zip(kind, values, strict=True)]}
        if isinstance(kind, types.Array):
            array = self._context.make_array(kind)(self._context, self._builder, value)
            self.put_address(array.meminfo)
            self.put_address(array.data)
            self.put(types.UniTuple(types.int64, kind.ndim), array.shape)
            self.put(types.UniTuple(types.int64, kind.ndim), array.strides)
            return {"dtype": numpy_support.as_dtype(kind.dtype).str, "ndim": kind.ndim, "readonly": not kind.mutable}
        kind = types.unliteral(kind)
        wide, stored = _widened(kind)
        self._builder.store(self._context.cast(self._builder, value, kind, wide), self._next(stored))
        return "boolean" if kind == types.boolean else kind.name

    def put_address(self, pointer: Any) -> None:
        self._builder.store(self._builder.ptrtoint(pointer, INT64), self._next(INT64))

    def _next(self, stored: ir.Type) -> Any:
        return self._builder.bitcast(self._builder.gep(self._first, [INT32(next(self._numbers))]), stored.as_pointer())


def _widened(kind: Any) -> tuple[Any, ir.Type]:
    """The type of a scalar's slot: Numba's, and LLVM's."""
    if isinstance(kind, types.Float):
        return types.float64, DOUBLE
    if isinstance(kind, types.Integer | types.Boolean):
        return types.int64, INT64
    raise TypeError(f"a {kind} can't pass between Python and a kernel that is compiled ahead of time")
