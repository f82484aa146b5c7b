"""HEVC pictures (ITU-T H.265), coded again given a rough copy of what they show, which is called the guide.

    a slice's bytes  <-- CABAC, in `syntax/` -->  blocks, modes and levels  <-- `model/` -->  fewer bytes
                                                                                   ^
                                                                 the guide, which the lossy layers draw

`stream.py` does that for each slice of a file. Every kernel works in both directions, and on integers alone.
"""
