"""Arrays in, predictions out. Nothing here reads or writes a file."""
