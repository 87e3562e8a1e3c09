"""The arrays and the threads with which generated kernels are run."""
