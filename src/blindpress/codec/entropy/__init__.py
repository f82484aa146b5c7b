"""Entropy coding: the range coder that every stream of the codec uses."""
