"""Resampling, and the errors and intervals that it gives."""
