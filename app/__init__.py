"""Honest error bars on any model."""
