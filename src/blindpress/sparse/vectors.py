"""SIMD values for kernels.

LLVM's own vectoriser keeps nothing in registers across a loop and can't track where a maximum lies, so the hot loops
name their vectors. A vector is several machine registers wide, which gives the processor independent chains of work.
The operations are portable LLVM: only the width depends on the target.

A complex vector holds its parts side by side. `add_scaled` and `squared` do complex arithmetic; all else treats the
parts as so many real numbers. Offsets count elements from the start of a C-contiguous array. Only
NUMBA_BOUNDSCHECK checks them.
"""

import math
import operator
import platform
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from blindpress.compiled import check_span, kernel, kernel_with
from blindpress.sparse.arrays import Array

# A kernel that allocates nothing needs no reference counts, which cost more than a step of a small pursuit.
bare_kernel = kernel_with(_nrt=False, fastmath={"contract"})
# Part of another kernel. Leaving out the entry points for Python and C halves the time to compile.
inlined = kernel_with(
    _nrt=False, fastmath={"contract"}, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True
)
# Sums may be reordered too. The order is fixed by the length, so a row's result never depends on its neighbours.
summing_kernel = kernel_with(_nrt=False, fastmath={"contract", "reassoc"})


def _vector_bytes() -> int:
    """An eighth of the target's register file, so that a tile of six vectors leaves room for its operands."""
    features = cast(Any, config).CPU_FEATURES
    features = (codegen.get_host_cpu_features() if features is None else features).split(",")
    if "+avx512f" in features:
        return 256
    return 64 if "+avx" in features or platform.machine().lower() in ("arm64", "aarch64") else 32


VECTOR_BYTES = _vector_bytes()
_CACHE_LINE = 64
_INT32 = ir.IntType(32)


def aligned(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """An empty array that starts on a cache line, so that no load straddles two."""
    raw = np.empty(math.prod(shape) * dtype.itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % _CACHE_LINE)


def spread(values: Array, dtype: np.dtype[Any], padding: float = 0.0) -> Array:
    """Real `values` for kernels of this dtype: in every part, aligned, and padded to whole vectors on the last axis."""
    width, count = VECTOR_BYTES // dtype.itemsize, values.shape[-1]
    result = aligned((*values.shape[:-1], -(-count // width) * width), dtype)
    result[..., :count] = values * (1 + 1j) if dtype.kind == "c" else values
    result[..., count:] = padding
    return result


@kernel
def aligned_scratch(like: Array, shape: tuple[int, ...]) -> Array:
    """`aligned`, for use inside a kernel."""
    size = 1
    for length in shape:
        size *= length
    space = np.empty(size + _CACHE_LINE, like.dtype)
    skip = -np.int64(space.ctypes.data) % _CACHE_LINE // like.itemsize
    return space[skip : skip + size].reshape(shape)


def aligned_copy(array: Array) -> Array:
    copy = aligned(array.shape, array.dtype)
    copy[...] = array
    return copy


class Vector(types.Type):
    """Numba's type for VECTOR_BYTES of one dtype."""

    def __init__(self, dtype: Any) -> None:
        super().__init__(f"Vector({dtype})")
        self.dtype = dtype
        self.parts = 2 if isinstance(dtype, types.Complex) else 1
        self.bits = dtype.bitwidth // self.parts
        self.count = VECTOR_BYTES * 8 // self.bits

    def floats(self) -> Any:
        return ir.VectorType(ir.FloatType() if self.bits == 32 else ir.DoubleType(), self.count)

    def integers(self) -> Any:
        return ir.VectorType(ir.IntType(self.bits), self.count)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.floats())


def _operation(describe: Callable[..., Any]) -> Callable[..., Any]:
    """`describe` takes the arguments' types, and returns the signature and a function that emits the code."""
    return intrinsic(describe)


def _shuffle(builder: Any, value: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(value, value, ir.Constant(ir.VectorType(_INT32, len(order)), order))


def _swap_parts(builder: Any, value: Any) -> Any:
    return _shuffle(builder, value, [lane ^ 1 for lane in range(value.type.count)])


def _repeat(builder: Any, scalar: Any, count: int) -> Any:
    single = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, 1), None), scalar, _INT32(0))
    return _shuffle(builder, single, [0] * count)


def _call(builder: Any, name: str, result: Any, *values: Any, flags: tuple[str, ...] = ()) -> Any:
    vector = values[0].type
    signature = ir.FunctionType(result, [value.type for value in values])
    name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values, fastmath=flags)


def _address(context: Any, builder: Any, array: Any, value: Any, offset: Any) -> Any:
    fields = context.make_array(array)(context, builder, value)
    check_span(context, builder, fields.nitems, offset, VECTOR_BYTES * 8 // array.dtype.bitwidth)
    return builder.bitcast(builder.gep(fields.data, [offset]), Vector(array.dtype).floats().as_pointer())


@_operation
def lanes(_: Any, array: Any) -> Any:
    """How many of the array's elements make a vector: a constant to the compiler."""
    count = VECTOR_BYTES * 8 // array.dtype.bitwidth
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


@_operation
def load(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=1)

    return Vector(array.dtype)(array, types.intp), emit


@_operation
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=1)

    return types.void(array, types.intp, Vector(array.dtype)), emit


@_operation
def filled(_: Any, array: Any, value: Any) -> Any:
    """A vector of the array's dtype with a real `value` in every part."""
    vector = Vector(array.dtype)
    real = types.float32 if vector.bits == 32 else types.float64
    return vector(array, real), lambda _, builder, __, values: _repeat(builder, values[1], vector.count)


@_operation
def add_scaled(_: Any, total: Any, scale: Any, vector: Any) -> Any:
    """total + scale * vector, for a scalar `scale`."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        result, real, terms = values
        if vector.parts == 2:
            real, imaginary = (builder.extract_value(values[1], part) for part in (0, 1))
            turned = builder.fmul(_swap_parts(builder, terms), terms.type([-1.0, 1.0] * (vector.count // 2)))
            result = _call(builder, "fmuladd", terms.type, _repeat(builder, imaginary, vector.count), turned, result)
        return _call(builder, "fmuladd", terms.type, _repeat(builder, real, vector.count), terms, result)

    return vector(vector, vector.dtype, vector), emit


@_operation
def squared(_: Any, vector: Any) -> Any:
    """The squared magnitudes; in both parts, if complex."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        squares = builder.fmul(values[0], values[0], flags=("contract",))
        return builder.fadd(squares, _swap_parts(builder, squares)) if vector.parts == 2 else squares

    return vector(vector), emit


@_operation
def where_above(_: Any, left: Any, right: Any, vector: Any) -> Any:
    """`vector` where left > right, and zero elsewhere."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values[:2]), values[2], vector.floats()(None))

    return vector(vector, vector, vector), emit


@_operation
def larger(_: Any, left: Any, right: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values), *values)

    return left(left, left), emit


@_operation
def keep_larger(_: Any, best: Any, origins: Any, scores: Any, offset: Any) -> Any:
    """One step of an argmax: each lane's best score so far, and the offset that it came from. NaN never wins.

    `origins` starts as zeros, and holds integers' bits.
    """
    pair = types.UniTuple(best, 2)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        wins = builder.fcmp_ordered(">", values[2], values[0])
        here = builder.bitcast(_repeat(builder, values[3], best.count), best.floats())
        kept = builder.select(wins, values[2], values[0]), builder.select(wins, here, values[1])
        return context.make_tuple(builder, pair, kept)

    return pair(best, best, best, types.int32 if best.bits == 32 else types.int64), emit


@_operation
def winner(_: Any, best: Any, origins: Any) -> Any:
    """The end of an argmax: the index of the largest score, and the first one on a tie."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        integers = best.integers()
        top = _call(builder, "vector.reduce.fmax", best.floats().element, values[0], flags=("nnan", "nsz"))
        ties = builder.fcmp_ordered("==", values[0], _repeat(builder, top, best.count))
        within = integers([lane // best.parts for lane in range(best.count)])
        indices = builder.add(builder.bitcast(values[1], integers), within)
        indices = builder.select(ties, indices, integers([-1] * best.count))
        narrow = builder.trunc(indices, ir.VectorType(_INT32, best.count)) if best.bits == 64 else indices
        return builder.zext(_call(builder, "vector.reduce.umin", _INT32, narrow), ir.IntType(64))

    return types.int64(best, best), emit


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    @type_callable(function)
    def result_type(_: Any) -> Any:
        return lambda left, right: left if isinstance(left, Vector) and left == right else None

    @lower_builtin(function, Vector, Vector)
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*values, flags=("contract",))


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
