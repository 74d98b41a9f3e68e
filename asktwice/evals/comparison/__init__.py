"""Paired differences between the rows of one run, or of two."""
