"""From a graph's token part to what the kernels take."""
