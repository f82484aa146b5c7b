"""A slice's elements in the range coder, with probabilities from what the guide and the slice so far show.

The model repeats the HEVC decoder's intra prediction. The guide less that prediction, in the block's own transform, is
close to the block's levels; and the mode that predicts the guide best is likely to be the block's.

Frozen: stored files depend on every decision here.
"""
