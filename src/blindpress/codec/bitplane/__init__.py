"""Embedded coding of transform coefficients, bit plane by bit plane. `scan` explains it."""
