"""A run's figures as JSON data, terminal tables and one self-contained page."""

from asktwice.evals.report.report import Report

__all__ = ["Report"]
