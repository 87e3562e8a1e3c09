"""Reading and adding to a vector of places, which are adjacent, all the same, or anywhere."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from ...layout import LANES
from ..cells import AHEAD
from ..jit import inline, intrinsic
from ..lanes import lane, prefetch
from ..simd import INT, Vector, as_vector, broadcast, load, maximum, place, splat, to_double, total
from ..special import exp

_LOG_LEAST_FLOAT32 = -127 * math.log(2)


@intrinsic
def add(typing: Any, array: Any, index: Any, amounts: Any) -> Any:
    """Doubles that go into a float32 array are floored, since arithmetic near its smallest number is very slow."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = place(context, builder, signature, args)[0]
        if amounts == Vector(types.float64) and array.dtype == types.float32:
            floor = ir.Constant(args[2].type, [1e-30] * LANES)
            floored = builder.select(builder.fcmp_ordered(">", args[2], floor), args[2], floor)
            more = builder.fptrunc(floored, context.get_value_type(Vector(array.dtype)))
        else:
            more = as_vector(context, builder, args[2], amounts, Vector(array.dtype))
        before = builder.load(address, align=4)
        is_whole = isinstance(array.dtype, types.Integer)
        after = builder.add(before, more) if is_whole else builder.fadd(before, more, flags=("contract",))
        builder.store(after, address, align=4)

    return types.void(array, index, amounts), emit


@intrinsic
def counting(typing: Any, first: Any, stride: Any) -> Any:
    """first, first + stride, and so on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start, step = (broadcast(builder, builder.trunc(arg, INT)) for arg in args)
        return builder.add(start, builder.mul(step, ir.Constant(step.type, list(range(LANES)))))

    return Vector(types.int32)(types.intp, types.intp), emit


@intrinsic
def less_held(typing: Any, counts: Any, places: Any, held: Any) -> Any:
    """The counts as real numbers, with one less at the place that is held."""
    real = Vector(types.float32)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        is_held = builder.icmp_signed("==", args[1], broadcast(builder, builder.trunc(args[2], INT)))
        return builder.sitofp(builder.add(args[0], builder.sext(is_held, args[0].type)), context.get_value_type(real))

    return real(counts, places, types.intp), emit


@intrinsic
def to_single(typing: Any, vector: Any) -> Any:
    single = Vector(types.float32)
    return single(vector), lambda context, builder, _, args: builder.fptrunc(args[0], context.get_value_type(single))


@inline
def load_by(array: np.ndarray, first: int, stride: int) -> Any:
    return load(array, first) if stride else splat(array[first])


@inline
def add_by(array: np.ndarray, first: int, stride: int, amounts: Any) -> None:
    if stride:
        add(array, first, amounts)
    else:
        array[first] += total(amounts)


@inline
def scatter(array: np.ndarray, places: Any, amounts: Any) -> None:
    for at in range(LANES):
        if lane(amounts, at):
            array[lane(places, at)] += lane(amounts, at)


@inline
def root(logs: Any) -> Any:
    """A weight is kept as its eighth root, which has float64's range in float32's room. One below that is zero."""
    return exp(maximum(logs * (1 / 8), _LOG_LEAST_FLOAT32))


@inline
def from_roots(roots: Any) -> Any:
    square = to_double(roots) * to_double(roots)
    fourth = square * square
    return fourth * fourth


@inline
def coming(at: int, array: np.ndarray) -> int:
    """A little further on in the array."""
    return array[np.uint32(min(at + AHEAD, len(array) - 1))]


@inline
def fetch_ahead(array: np.ndarray, first: int, width: int) -> None:
    """Start to bring a coming pair's entries into the cache."""
    for k in range(0, width, LANES):
        prefetch(array, first + k)
