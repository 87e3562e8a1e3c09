"""Vectors of 16 numbers for numba, with the usual arithmetic operators.

numba's loop vectoriser gives up on rows as short as a topic mix. These are LLVM's portable vectors, which it
maps to whatever the processor has. An index is an int or a tuple, and a vector runs along the last axis.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from ..layout import LANES
from .jit import intrinsic

INT = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), LANES))


def shuffle(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(INT, len(lanes)), list(lanes)))


def broadcast(builder: Any, scalar: Any) -> Any:
    single = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, LANES), None), scalar, INT(0))
    return shuffle(builder, single, single, [0] * LANES)


def as_vector(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    return value if kind == vector else broadcast(builder, context.cast(builder, value, kind, vector.dtype))


def call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _address(context: Any, builder: Any, kind: Any, array: Any, index: list) -> Any:
    item = cgutils.get_item_pointer(context, builder, kind, context.make_array(kind)(context, builder, array), index)
    return builder.bitcast(item, context.get_value_type(Vector(kind.dtype)).as_pointer())


def place(context: Any, builder: Any, signature: Any, args: Any) -> tuple[Any, Any]:
    """The address named by the arguments (array, index, ...), and which lanes lie inside the row."""
    array, kind = signature.args[:2]
    several = isinstance(kind, types.BaseTuple)
    parts = zip(cgutils.unpack_tuple(builder, args[1]), kind, strict=True) if several else [(args[1], kind)]
    index = [context.cast(builder, part, part_kind, types.intp) for part, part_kind in parts]
    width = builder.extract_value(context.make_array(array)(context, builder, args[0]).shape, array.ndim - 1)
    left = broadcast(builder, builder.trunc(builder.sub(width, index[-1]), INT))
    inside = builder.icmp_signed("<", ir.Constant(left.type, list(range(LANES))), left)
    return _address(context, builder, array, args[0], index), inside


def _suffix(dtype: Any) -> str:
    return f"v{LANES}{'f' if isinstance(dtype, types.Float) else 'i'}{dtype.bitwidth}"


@intrinsic
def splat(typing: Any, scalar: Any) -> Any:
    return Vector(scalar)(scalar), lambda context, builder, signature, args: broadcast(builder, args[0])


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(place(context, builder, signature, args)[0], align=4)

    return Vector(array.dtype)(array, index), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], place(context, builder, signature, args)[0], align=4)

    return types.void(array, index, Vector(array.dtype)), emit


@intrinsic
def load_part(typing: Any, array: Any, index: Any, fill: Any) -> Any:
    """Load from an unpadded row; lanes past its end are `fill`."""
    vector = Vector(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, inside = place(context, builder, signature, args)
        filler = as_vector(context, builder, args[2], fill, vector)
        name = f"llvm.masked.load.{_suffix(array.dtype)}.p0"
        return call(builder, name, filler.type, address, INT(4), inside, filler)

    return vector(array, index, fill), emit


@intrinsic
def store_part(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Store into an unpadded row; lanes past its end are dropped."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address, inside = place(context, builder, signature, args)
        call(builder, f"llvm.masked.store.{_suffix(array.dtype)}.p0", ir.VoidType(), args[2], address, INT(4), inside)

    return types.void(array, index, Vector(array.dtype)), emit


@intrinsic
def transpose_tile(typing: Any, table: Any, rows: Any, block: Any, k: Any, n: Any) -> Any:
    """block[k + j, n + i] = table[rows[n + i], k + j], for i and j below 16.

    It goes four columns at a time, in squares of 4 x 4, since a shuffle is quickest within 128 bits.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        source, row_ids, target, first_column, position = args
        row_id = builder.bitcast(_address(context, builder, rows, row_ids, [position]), position.type.as_pointer())
        ids = [builder.load(builder.gep(row_id, [INT(lane)])) for lane in range(LANES)]
        four = ir.VectorType(context.get_value_type(table.dtype), 4).as_pointer()
        zips = [[i // 4 * 4 + start + i % 4 // 2 + i % 2 * LANES for i in range(LANES)] for start in (0, 2)]
        for offset in range(0, LANES, 4):
            column = builder.add(first_column, first_column.type(offset))
            addresses = (_address(context, builder, table, source, [row, column]) for row in ids)
            parts = [builder.load(builder.bitcast(address, four), align=4) for address in addresses]
            tile = [_joined(builder, parts[i::4]) for i in range(4)]
            for _ in range(2):
                tile = [shuffle(builder, tile[i], tile[i + 2], lanes) for i in range(2) for lanes in zips]
            for j, vector in enumerate(tile):
                index = [builder.add(column, column.type(j)), position]
                builder.store(vector, _address(context, builder, block, target, index), align=4)

    return types.void(table, rows, block, types.intp, types.intp), emit


def _joined(builder: Any, parts: list) -> Any:
    """Short vectors, end to end."""
    if len(parts) == 1:
        return parts[0]
    half = len(parts) // 2
    first = _joined(builder, parts[:half])
    return shuffle(builder, first, _joined(builder, parts[half:]), range(2 * first.type.count))


def _larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def _fused(instruction: str) -> Callable:
    def combine(builder: Any, first: Any, second: Any) -> Any:
        if isinstance(getattr(first.type, "element", None), ir.IntType):
            return getattr(builder, instruction.removeprefix("f"))(first, second)
        return getattr(builder, instruction)(first, second, flags=("contract",))

    return combine


def _define(function: Callable, combine: Callable) -> None:
    """Make a binary function take two vectors, or a vector and a number."""

    @type_callable(function)
    def _(context: Any) -> Callable:
        return lambda first, second: next((kind for kind in (first, second) if isinstance(kind, Vector)), None)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = zip(args, signature.args, strict=True)
        return combine(builder, *(as_vector(context, builder, *each, signature.return_type) for each in operands))

    for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(function, *kinds)(emit)


def maximum(first: Any, second: Any) -> Any:
    """Lane by lane; for compiled code only."""


_define(maximum, _larger)
for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _fused(_instruction))
    _define(getattr(operator, f"i{_name}"), _fused(_instruction))


def _reduction(combine: Callable) -> Any:
    @intrinsic
    def reduce(typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            (value,) = args
            while half := value.type.count // 2:
                halves = (shuffle(builder, value, value, range(start, start + half)) for start in (0, half))
                value = combine(builder, *halves)
            return builder.extract_element(value, INT(0))

        return vector.dtype(vector), emit

    return reduce


total = _reduction(_fused("fadd"))
largest = _reduction(_larger)


def _lanewise(name: str) -> Any:
    @intrinsic
    def apply(typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return call(builder, f"llvm.{name}.{_suffix(vector.dtype)}", args[0].type, *args)

        return vector(vector), emit

    return apply


absolute = _lanewise("fabs")
nearest = _lanewise("rint")


@intrinsic
def where_positive(typing: Any, test: Any, value: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        is_positive = builder.fcmp_ordered(">", args[0], ir.Constant(args[0].type, None))
        choices = (as_vector(context, builder, *each, test) for each in zip(args[1:], signature.args[1:], strict=True))
        return builder.select(is_positive, *choices)

    return test(test, value, otherwise), emit


@intrinsic
def to_double(typing: Any, vector: Any) -> Any:
    wide = Vector(types.float64)
    return wide(vector), lambda context, builder, signature, args: builder.fpext(args[0], context.get_value_type(wide))


def _float_format(vector: Vector) -> tuple[Any, Any, Any]:
    """The integer vector of the same width, the mantissa's length and the exponent's bias."""
    bits = ir.VectorType(ir.IntType(vector.dtype.bitwidth), LANES)
    mantissa, bias = (23, 127) if vector.dtype == types.float32 else (52, 1023)
    return bits, ir.Constant(bits, [mantissa] * LANES), ir.Constant(bits, [bias] * LANES)


@intrinsic
def exponent(typing: Any, vector: Any) -> Any:
    """floor(log2 x) of positive, normal numbers."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits, mantissa, bias = _float_format(vector)
        return builder.sitofp(builder.sub(builder.lshr(builder.bitcast(args[0], bits), mantissa), bias), args[0].type)

    return vector(vector), emit


@intrinsic
def power_of_two(typing: Any, vector: Any) -> Any:
    """2 ** n of whole numbers."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits, mantissa, bias = _float_format(vector)
        return builder.bitcast(builder.shl(builder.add(builder.fptosi(args[0], bits), bias), mantissa), args[0].type)

    return vector(vector), emit
