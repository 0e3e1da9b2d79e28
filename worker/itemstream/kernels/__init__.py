"""What all numba kernels share: how they are compiled, their state, and bit-sequences."""
