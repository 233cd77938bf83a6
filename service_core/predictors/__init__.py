"""A model with its calibration: rows in, intervals or sets out."""
