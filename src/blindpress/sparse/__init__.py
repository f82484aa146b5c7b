"""Sparse coding for any signals."""
