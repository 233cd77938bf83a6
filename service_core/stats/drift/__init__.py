"""Noticing that new scores are unlike the calibration scores, and following them."""
