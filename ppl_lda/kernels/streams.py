"""Random numbers that depend on a key and a counter alone, and so not on threads or batches."""

from typing import Any

import numpy as np

_STRIDE, _FIRST, _SECOND = map(np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))


def uniform(key: Any, counter: Any) -> Any:
    """SplitMix64 (Steele, Lea and Flood, 2014), in [0, 1). Takes uint64 arrays."""
    bits = key + counter * _STRIDE
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND
    return ((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53
