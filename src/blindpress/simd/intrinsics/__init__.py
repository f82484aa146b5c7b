"""The intrinsics themselves. These modules import Numba, so kernels reach them through their namesakes in `simd`."""
