"""The lattice: dynamic programming over tag sequences, on host NumPy arrays."""
