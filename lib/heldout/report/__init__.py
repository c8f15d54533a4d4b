"""Figures, tables, results and the book."""
