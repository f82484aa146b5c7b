"""Transforms between samples and coefficients: colour, block DCT and wavelet."""
