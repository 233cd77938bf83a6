"""One file for each change of layout, in order."""
