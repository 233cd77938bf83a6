"""The bootstrap of statistics and of a model's coefficients."""
