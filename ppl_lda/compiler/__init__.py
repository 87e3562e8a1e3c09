"""From a graph's discrete sites to numba kernels: `lowering` makes a plan, `writing` its source, `running` calls it."""
