"""Vectors of a fixed width for kernels, where the compiler's own vectoriser falls short.

They are LLVM's portable vectors, which it splits over whatever registers the processor has.
`+ - * /` work on two vectors, or on a vector and a number. No function here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.extending import intrinsic, models, overload, register_model

from routebench.kernels.processor import HAS_BFLOAT16

Vec = Any

_FUSE = ("contract",)


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any, width: int) -> None:
        self.element, self.width = element, width
        super().__init__(f"Vector({element}, {width})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


def _operation(typer: Callable[..., Any]) -> Any:
    return intrinsic(prefer_literal=True)(typer)


def _constant(number: Any) -> int:
    if not isinstance(number, types.IntegerLiteral):
        raise TypingError("a vector's width must be a plain constant")
    return int(number.literal_value)


def _shuffle(builder: Any, vector: Any, lanes: list[int], second: Any = None) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes)
    return builder.shuffle_vector(vector, second or vector, mask)


def _as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: VectorType) -> Any:
    if given == wanted:
        return value
    blank = ir.Constant(context.get_value_type(wanted), ir.Undefined)
    number = context.cast(builder, value, given, wanted.element)
    first = builder.insert_element(blank, number, ir.IntType(32)(0))
    return _shuffle(builder, first, [0] * wanted.width)


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: VectorType) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    offset = context.cast(builder, args[1], signature.args[1], types.intp)
    pointer = context.get_value_type(vector).as_pointer()
    return builder.bitcast(builder.gep(data, [offset]), pointer)


def _call(builder: Any, function: str, vector: VectorType, value: Any) -> Any:
    name = f"llvm.{function}.v{vector.width}f{vector.element.bitwidth}"
    shape = ir.FunctionType(value.type, [value.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), [value])


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _where_positive(builder: Any, test: Any, value: Any) -> Any:
    zero = ir.Constant(value.type, None)
    return builder.select(builder.fcmp_ordered(">", test, zero), value, zero)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FUSE)


def _add_product(builder: Any, total: Any, a: Any, b: Any) -> Any:
    return builder.fadd(total, builder.fmul(a, b, flags=_FUSE), flags=_FUSE)


def _add_bf16(builder: Any, total: Any, a: Any, b: Any) -> Any:
    width = total.type.count
    if width > 16:
        halves = [list(range(k, k + width // 2)) for k in (0, width // 2)]
        parts = ([_shuffle(builder, x, lanes) for x in (total, a, b)] for lanes in halves)
        low, high = (_add_bf16(builder, *part) for part in parts)
        return _shuffle(builder, low, list(range(width)), high)
    shape = ir.FunctionType(total.type, [total.type, a.type, b.type])
    name = f"llvm.x86.avx512bf16.dpbf16ps.{32 * width}"
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), [total, a, b])


def _add_bf16_emulated(builder: Any, total: Any, a: Any, b: Any) -> Any:
    for widen, number in ((builder.and_, -1 << 16), (builder.shl, 16)):
        factors = (builder.bitcast(widen(x, x.type(number)), total.type) for x in (a, b))
        total = _add_product(builder, total, *factors)
    return total


def _lanewise(emit: Callable[..., Any]) -> Any:
    def typer(_: Any, a: Any, b: Any) -> Any:
        result = a if isinstance(a, VectorType) else b

        def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pairs = zip(args, signature.args, strict=True)
            return emit(builder, *(_as_vector(context, builder, *pair, result) for pair in pairs))

        return result(a, b), codegen

    return _operation(typer)


def _folding(emit: Callable[..., Any]) -> Any:
    """Combine lanes that lie `width` apart. A width of 1 gives a number."""

    def typer(_: Any, vector: VectorType, width: Any) -> Any:
        target = _constant(width)

        def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value, size = args[0], vector.width
            while size > target:
                size //= 2
                halves = (_shuffle(builder, value, list(range(k, k + size))) for k in (0, size))
                value = emit(builder, *halves)
            return value if target > 1 else builder.extract_element(value, ir.IntType(32)(0))

        result = VectorType(vector.element, target) if target > 1 else vector.element
        return result(vector, width), codegen

    return _operation(typer)


def _overload_operators(instruction: str, *operators: Any) -> None:
    operation = _lanewise(_arithmetic(instruction))

    def choose(a: Any, b: Any) -> Any:
        if isinstance(a, VectorType) or isinstance(b, VectorType):
            return lambda a, b: operation(a, b)
        return None

    for python_operator in operators:
        overload(python_operator, jit_options={"forceinline": True}, strict=False)(choose)


_overload_operators("fadd", operator.add, operator.iadd)
_overload_operators("fsub", operator.sub, operator.isub)
_overload_operators("fmul", operator.mul, operator.imul)
_overload_operators("fdiv", operator.truediv, operator.itruediv)
lane_min, lane_max = _lanewise(_smaller), _lanewise(_larger)
where_positive = _lanewise(_where_positive)
fold_min, fold_max, fold_sum = _folding(_smaller), _folding(_larger), _folding(_arithmetic("fadd"))


@_operation
def load(_: Any, array: Any, offset: Any, width: Any) -> Any:
    """`width` elements of a contiguous array, from a flat offset."""
    vector = VectorType(array.dtype, _constant(width))

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, vector), align=4)

    return vector(array, offset, width), codegen


@_operation
def store(_: Any, array: Any, offset: Any, vector: VectorType) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args, vector), align=4)

    return types.void(array, offset, vector), codegen


@_operation
def splat(_: Any, number: Any, width: Any) -> Any:
    vector = VectorType(number, _constant(width))

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _as_vector(context, builder, args[0], number, vector)

    return vector(number, width), codegen


@_operation
def tile(_: Any, vector: VectorType, width: Any) -> Any:
    """The vector repeated until it is `width` wide."""
    lanes = [lane % vector.width for lane in range(_constant(width))]

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _shuffle(builder, args[0], lanes)

    return VectorType(vector.element, len(lanes))(vector, width), codegen


@_operation
def lanes_above(_: Any, vector: VectorType, other: Any) -> Any:
    """A bit for each lane that is above `other`, the first lane's lowest."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bound = _as_vector(context, builder, args[1], other, vector)
        bits = builder.bitcast(builder.fcmp_ordered(">", args[0], bound), ir.IntType(vector.width))
        return builder.zext(bits, cgutils.intp_t)

    return types.intp(vector, other), codegen


@_operation
def lane_numbers(_: Any, width: Any) -> Any:
    """0, 1, 2 and so on, in float32."""
    vector = VectorType(types.float32, _constant(width))

    def codegen(context: Any, *_: Any) -> Any:
        return ir.Constant(context.get_value_type(vector), list(map(float, range(vector.width))))

    return vector(width), codegen


@_operation
def slide(_: Any, first: VectorType, second: VectorType, start: Any) -> Any:
    """A vector's worth of lanes from `start` on, of the two put end to end."""
    lanes = list(range(_constant(start), _constant(start) + first.width))

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _shuffle(builder, args[0], lanes, args[1])

    return first(first, second, start), codegen


@_operation
def where_below(_: Any, test: VectorType, bound: Any, below: VectorType, other: VectorType) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        limit = _as_vector(context, builder, args[1], bound, test)
        return builder.select(builder.fcmp_ordered("<", args[0], limit), args[2], args[3])

    return below(test, bound, below, other), codegen


@_operation
def running_sum(_: Any, vector: VectorType) -> Any:
    """Each lane plus all lanes before it."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, width = args[0], vector.width
        for shift in (2**power for power in range(width.bit_length() - 1)):
            lanes = [lane - shift if lane >= shift else width for lane in range(width)]
            value = builder.fadd(value, _shuffle(builder, value, lanes, value.type(None)))
        return value

    return vector(vector), codegen


@_operation
def sum_groups(_: Any, vector: VectorType, size: Any) -> Any:
    """The sum of each `size` consecutive lanes."""
    result = VectorType(vector.element, vector.width // _constant(size))

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, group = args[0], _constant(size)
        while group > 1:
            group //= 2
            lanes = [k for k in range(value.type.count) if not k & group]
            value = builder.fadd(
                *(_shuffle(builder, value, [k + s for k in lanes]) for s in (0, group))
            )
        return value

    return result(vector, size), codegen


@_operation
def add_folded(_: Any, total: VectorType, a: VectorType, b: VectorType) -> Any:
    """`total` + `fold_sum(a * b)`, as one chain of fused multiplications and additions."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = args[0]
        for first in range(0, a.width, total.width):
            lanes = list(range(first, first + total.width))
            parts = (_shuffle(builder, factor, lanes) for factor in args[1:])
            value = _add_product(builder, value, *parts)
        return value

    return total(total, a, b), codegen


@_operation
def add_product(_: Any, total: VectorType, vector: VectorType, number: Any) -> Any:
    """`total` + `vector` * `number`. Integer factors hold the pairs of `as_bf16`."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        factors = args[1], _as_vector(context, builder, args[2], number, vector)
        if vector.element == types.float32:
            return _add_product(builder, args[0], *factors)
        emit = _add_bf16 if HAS_BFLOAT16 else _add_bf16_emulated
        return emit(builder, args[0], *factors)

    return total(total, vector, number), codegen


@_operation
def as_bf16(_: Any, vector: VectorType) -> Any:
    """Lanes rounded to bfloat16, ties to even, two in each lane of the result."""
    result = VectorType(types.int32, vector.width // 2)

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        halves, words = (ir.VectorType(ir.IntType(bits), vector.width) for bits in (16, 32))
        bits = builder.bitcast(args[0], words)
        odd = builder.and_(builder.lshr(bits, words(16)), words(1))
        rounded = builder.lshr(builder.add(builder.add(bits, odd), words(0x7FFF)), words(16))
        return builder.bitcast(builder.trunc(rounded, halves), context.get_value_type(result))

    return result(vector), codegen


@_operation
def lane_sqrt(_: Any, vector: VectorType) -> Any:
    return vector(vector), lambda _, builder, __, args: _call(builder, "sqrt", vector, args[0])


@_operation
def count_ones(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, args: builder.ctpop(args[0])


@_operation
def read(_: Any, array: Any, offset: Any) -> Any:
    """One element of a contiguous array, without the test for a negative index."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, array.dtype))

    return array.dtype(array, offset), codegen


@_operation
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Ask for an element's cache line. The offset may lie outside the array."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, word = _address(context, builder, signature, args, types.int8), ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(2), word(1)])

    return types.void(array, offset), codegen


@_operation
def power_of_two(_: Any, shifted: VectorType) -> Any:
    """2**k in float32, for lanes that hold a whole k plus 1.5 * 2**23."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = ir.VectorType(ir.IntType(32), shifted.width)
        bias, shift = (ir.Constant(words, [number] * shifted.width) for number in (127, 23))
        exponent = builder.shl(builder.add(builder.bitcast(args[0], words), bias), shift)
        return builder.bitcast(exponent, args[0].type)

    return shifted(shifted), codegen
