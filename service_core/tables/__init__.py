"""Files and rows, read into typed columns."""
