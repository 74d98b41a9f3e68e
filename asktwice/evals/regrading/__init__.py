"""Puts stored answers before another grader or judge, and files the new verdicts beside the old."""
