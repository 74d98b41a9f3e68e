"""Models x datasets x methods, regimes and probes, run through the graphs that users embed and stored as they go."""
