"""Where an analysis gets its model: a class for each form of a request's `model`."""
