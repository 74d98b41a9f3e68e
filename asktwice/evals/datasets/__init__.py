"""Questions to run: users' files, the papers' benchmarks and the bundled examples."""

from asktwice.evals.datasets.sources import load, load_all
from asktwice.state.items import Dataset, Item

__all__ = ["Dataset", "Item", "load", "load_all"]
