"""Judging and choosing models."""
