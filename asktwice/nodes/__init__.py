"""The steps that the graphs share."""
