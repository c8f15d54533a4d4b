"""Signals in, episodes out: the detector, its rivals, and scoring against recorded events."""
