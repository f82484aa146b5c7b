"""The post filter still imports WIDE_BYTES from here."""

from blindpress.simd import WIDE_BYTES as WIDE_BYTES
