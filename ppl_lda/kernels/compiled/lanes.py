"""Vector operations that a sampler needs in order to search its weights, and two that bear on memory."""

from typing import Any

from llvmlite import ir
from numba import types

from ..layout import LANES
from .jit import intrinsic
from .simd import INT, Vector, broadcast, call, place, shuffle


@intrinsic
def to_float(typing: Any, vector: Any) -> Any:
    real = Vector(types.float32)
    return real(vector), lambda context, builder, signature, args: builder.sitofp(args[0], context.get_value_type(real))


@intrinsic
def lane(typing: Any, vector: Any, index: Any) -> Any:
    return vector.dtype(vector, types.intp), lambda context, builder, signature, args: builder.extract_element(*args)


@intrinsic
def without(typing: Any, vector: Any, index: Any) -> Any:
    """The vector with that lane at zero, if there is such a lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        index = broadcast(builder, builder.trunc(args[1], INT))
        others = builder.icmp_signed("!=", ir.Constant(index.type, list(range(LANES))), index)
        return builder.select(others, args[0], ir.Constant(args[0].type, None))

    return vector(vector, types.intp), emit


@intrinsic
def gather(typing: Any, array: Any, indices: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        result = ir.Constant(context.get_value_type(signature.return_type), None)
        for lane in map(INT, range(LANES)):
            index = builder.zext(builder.extract_element(args[1], lane), ir.IntType(64))
            result = builder.insert_element(result, builder.load(builder.gep(data, [index])), lane)
        return result

    return Vector(array.dtype)(array, indices), emit


@intrinsic
def first_equal(typing: Any, vector: Any, value: Any) -> Any:
    """The first lane that holds this integer, or the number of lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        mask = builder.bitcast(builder.icmp_signed("==", args[0], broadcast(builder, args[1])), ir.IntType(LANES))
        return builder.zext(builder.cttz(mask, ir.IntType(1)(0)), context.get_value_type(types.intp))

    return types.intp(vector, vector.dtype), emit


@intrinsic
def running_total(typing: Any, vector: Any) -> Any:
    """Within each four lanes first, where shuffles are quick, and then from each run of lanes to the next."""
    nothing = LANES
    steps = [[i - shift if i % 4 >= shift else nothing for i in range(LANES)] for shift in (1, 2)]
    steps += [[i // run * run - 1 if i // run % 2 else nothing for i in range(LANES)] for run in (4, 8)]

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = args[0]
        for lanes in steps:
            sums = builder.fadd(sums, shuffle(builder, sums, ir.Constant(sums.type, None), lanes))
        return sums

    return vector(vector), emit


@intrinsic
def count_at_most(typing: Any, vector: Any, limit: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        mask = builder.bitcast(builder.fcmp_ordered("<=", args[0], broadcast(builder, args[1])), ir.IntType(LANES))
        return builder.zext(builder.ctpop(mask), context.get_value_type(types.intp))

    return types.intp(vector, vector.dtype), emit


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to bring an entry into the cache."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(place(context, builder, signature, args)[0], ir.IntType(8).as_pointer())
        call(builder, "llvm.prefetch.p0", ir.VoidType(), address, INT(0), INT(3), INT(1))

    return types.void(array, index), emit


@intrinsic
def take_next(typing: Any, counter: Any) -> Any:
    """Add one to `counter[0]` and return what it was, in one step that no other thread can come between."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = context.make_array(counter)(context, builder, args[0]).data
        return builder.atomic_rmw("add", address, context.get_constant(counter.dtype, 1), "monotonic")

    return counter.dtype(counter), emit
