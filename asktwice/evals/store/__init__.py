"""A run's folder: one versioned SQLite file of questions, raw replies, settings and results."""

from asktwice.evals.store.findings import Finding, Trial
from asktwice.evals.store.reader import Store
from asktwice.evals.store.records import Grade, Kind, Label, Result, Row, Series
from asktwice.evals.store.writer import Writer

__all__ = ["Finding", "Grade", "Kind", "Label", "Result", "Row", "Series", "Store", "Trial", "Writer"]
