"""JPEG recompression, as in Lepton and JPEG XL, but in layers: the coefficients go through the bit-plane coder."""
