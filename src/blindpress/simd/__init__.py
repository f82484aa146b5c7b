"""What kernels need and Numba lacks: vectors as values, a few instructions, and control over memory.

All of it is portable LLVM, which is split to fit any processor, so integer results are the same on all of them.
An array is addressed by its flat index, which only NUMBA_BOUNDSCHECK checks.
"""

from blindpress.compiled import current_target

WIDE_BYTES = current_target().wide_bytes
