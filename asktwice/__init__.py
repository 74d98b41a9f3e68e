"""Make a language model say "I don't know" when it should."""
