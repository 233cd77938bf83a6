"""Everything that is not HTTP."""
