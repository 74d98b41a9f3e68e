"""Models x datasets x methods and regimes, run through the graphs that users embed and stored as they finish."""
