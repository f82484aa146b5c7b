"""How this package's kernels are compiled. Unlike the coder's, they may fuse a product with a sum."""

from blindpress.compiled import kernel_with

# A kernel that allocates nothing needs no reference counts, which cost more than a step of a small pursuit.
fusing_kernel = kernel_with(_nrt=False, fastmath={"contract"})
# Part of another kernel. Leaving out the entry point for Python halves the time to compile.
fusing_step = kernel_with(_nrt=False, fastmath={"contract"}, forceinline=True, no_cpython_wrapper=True)
# Sums may be reordered too. The order is fixed by the length, so a row's result never depends on its neighbours.
summing_kernel = kernel_with(_nrt=False, fastmath={"contract", "reassoc"})
