"""Orders, their rates and their totals."""
