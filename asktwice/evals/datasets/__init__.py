"""Questions to run: users' files, the papers' benchmarks and the bundled examples."""

from asktwice.evals.datasets.records import Dataset, Item
from asktwice.evals.datasets.sources import load, load_all

__all__ = ["Dataset", "Item", "load", "load_all"]
