"""Reading data: `statcv.read` and the bundled data sets."""

from statcv.files import datasets

__all__ = ["datasets"]
