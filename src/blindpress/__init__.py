"""Encrypt images so that a storage provider with no key can still shrink them."""

from blindpress.errors import Error

__all__ = ["Error"]
