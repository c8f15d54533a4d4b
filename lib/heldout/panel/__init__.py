"""Counts in, a table of country-days out."""
