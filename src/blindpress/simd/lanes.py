"""Short vectors as values in kernels: see `intrinsics.lanes`."""

from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from blindpress.compiled import Deferred, deferred_names

if TYPE_CHECKING:
    from blindpress.simd.intrinsics.lanes import *  # noqa: F403

__getattr__ = deferred_names("blindpress.simd.intrinsics.lanes")


def shuffler(order: ArrayLike) -> Any:
    """An intrinsic that gives these lanes of its two arguments, which are numbered on from the first to the second."""
    return Deferred(lambda: __getattr__("new_shuffler")(order))
