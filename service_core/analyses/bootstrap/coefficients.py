"""Coefficients."""


class Coefficients: ...
