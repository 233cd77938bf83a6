"""Models that users made themselves: reading their files, and joining them to a table's columns."""
