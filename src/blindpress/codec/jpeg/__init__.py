"""A JPEG file as its own DCT coefficients, and what it takes to write the same bytes again."""
