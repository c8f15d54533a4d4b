"""Files and downloads in, tidy counts out."""
