"""Statistics that take arrays and return arrays."""
