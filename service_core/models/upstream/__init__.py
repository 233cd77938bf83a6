"""Model servers that the operator has named."""
