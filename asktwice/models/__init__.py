"""Model names, the one place that calls a model, and the embedded model."""
