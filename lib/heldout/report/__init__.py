"""What a notebook shows and stores: sentences, tables, figures and its result."""
