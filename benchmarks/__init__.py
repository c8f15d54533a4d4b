"""Speed beside the alternatives. Run with `make bench`."""
