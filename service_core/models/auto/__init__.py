"""Choosing a transform, a blend of models and the shape of each tail, on training rows alone."""
