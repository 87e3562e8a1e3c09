"""What is known about the documents: cells, columns and formulas."""
