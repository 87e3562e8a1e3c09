"""What generated kernels are made of. Their arrays are flat, and a whole number of vectors long."""

import numpy as np

from ...layout import LANES
from ..cells import advance
from ..jit import kernel
from ..lanes import gather, to_float
from ..simd import load, maximum, splat, store, to_double, total, where_positive
from .arrays import add_logs, clear, copy, divide, dot, exponentiate, narrow
from .documents import begin, is_finished, keep, spread, update, weigh_columns, weigh_rows
from .draws import draw, draw_wide, renew, scatter_at_random
from .places import add, add_by, coming, counting, fetch_ahead, from_roots, less_held, load_by, scatter

__all__ = [
    "LANES",
    "add",
    "add_by",
    "add_logs",
    "advance",
    "begin",
    "clear",
    "coming",
    "copy",
    "counting",
    "divide",
    "dot",
    "draw",
    "draw_wide",
    "exponentiate",
    "fetch_ahead",
    "from_roots",
    "gather",
    "is_finished",
    "keep",
    "kernel",
    "less_held",
    "load",
    "load_by",
    "maximum",
    "narrow",
    "np",
    "renew",
    "scatter",
    "scatter_at_random",
    "splat",
    "spread",
    "store",
    "to_double",
    "to_float",
    "total",
    "update",
    "weigh_columns",
    "weigh_rows",
    "where_positive",
]
