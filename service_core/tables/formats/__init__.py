"""A reader for each format. Each gives a `Grid`, and leaves the types to be decided in one place."""
