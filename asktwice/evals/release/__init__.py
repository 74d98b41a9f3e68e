"""The recorded outputs of the abstention paper's authors, decided again by our policies with no model call."""

from asktwice.evals.release.importer import Imported, import_release

__all__ = ["Imported", "import_release"]
