"""Cross-validation: from a dataset and candidates to each one's error, and a choice."""
