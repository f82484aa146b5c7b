"""The syntax of an intra-coded HEVC slice, read and written. Numbers such as 7.3.8 are sections of H.265."""
