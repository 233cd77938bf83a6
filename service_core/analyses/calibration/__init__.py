"""Calibration: from a dataset and a model to a predictor version."""
