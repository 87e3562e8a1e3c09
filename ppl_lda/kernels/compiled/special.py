"""Branch-free special functions of vectors."""

import math
from typing import Any, TypeAlias

import torch

from ..reference.e_step import log_floor
from .jit import inline
from .simd import exponent, maximum, nearest, power_of_two

Vector: TypeAlias = Any  # a `simd.Vector`, whose operators exist only in compiled code

_LOG_2 = math.log(2)
_ROOT_2 = math.sqrt(2)
_HALF_LOG_2_PI = math.log(2 * math.pi) / 2
_LOG_FLOOR = log_floor(torch.float32)


@inline
def floored_exp(x: Vector) -> Vector:
    """exp(x) to float32 precision, never below the kernels' smallest weight."""
    return exp(maximum(x, _LOG_FLOOR))


@inline
def exp_or_zero(x: Vector) -> Vector:
    """For float64. What is too small for it gives exactly zero."""
    return exp(maximum(x, -1023 * _LOG_2))


@inline
def exp(x: Vector) -> Vector:
    n = nearest(x * (1 / _LOG_2))
    r = x - n * _LOG_2
    s = r * r
    return (1 + r + s * (1 / 2 + r * (1 / 6) + s * (1 / 24 + r * (1 / 120) + s * (1 / 720)))) * power_of_two(n)


@inline
def log(x: Vector) -> Vector:
    """With x = m 2^n and m near 1, log m = 2 atanh((m - 1) / (m + 1))."""
    n = exponent(x * _ROOT_2)
    base = power_of_two(n)
    r = (x - base) / (x + base)
    s = r * r
    t = s * s
    series = 2 + s * (2 / 3) + t * (2 / 5 + s * (2 / 7) + t * (2 / 9 + s * (2 / 11) + t * (2 / 13)))
    return n * _LOG_2 + r * series


@inline
def digamma(x: Vector) -> Vector:
    """The asymptotic series at x + 4, less 1/x + 1/(x + 1) + 1/(x + 2) + 1/(x + 3)."""
    outer = x * (x + 3)
    steps = (2 * x + 3) * (1 / outer + 1 / (outer + 2))
    r = 1 / (x + 4)
    s = r * r
    series = s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s * (1 / 132)))))
    return log(x + 4) - (0.5 * r + series + steps)


@inline
def log_gamma(x: Vector) -> Vector:
    """Stirling's series at x + 4, less log x (x + 1) (x + 2) (x + 3). For float64."""
    outer = x * (x + 3)
    r = 1 / (x + 4)
    s = r * r
    series = r * (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s * (1 / 1188 - s * (691 / 360360))))))
    return (x + 3.5) * log(x + 4) - (x + 4) + _HALF_LOG_2_PI + series - log(outer * (outer + 2))
