"""Notebooks in, a site out: execute, render, install, publish."""
