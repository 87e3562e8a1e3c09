"""From a plan to numba source."""
