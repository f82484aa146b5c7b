"""The commands that make the built-in model."""
