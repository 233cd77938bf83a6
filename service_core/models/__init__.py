"""Models: fitted from the catalog, and compiled to plain arrays."""
