"""What helps an internet-censorship classifier in countries it has never seen?"""

lazy from heldout.interface import compare, compare_detector, load

__all__ = ["compare", "compare_detector", "load"]
