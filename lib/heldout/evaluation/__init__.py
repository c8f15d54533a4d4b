"""Folds, metrics, intervals and gates."""
