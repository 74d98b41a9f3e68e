"""Records and graph schemas."""
