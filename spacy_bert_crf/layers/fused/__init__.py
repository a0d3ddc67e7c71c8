"""Numba kernels for prediction on a CPU. A row's result never depends on the other windows."""
