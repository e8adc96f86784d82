import dask
import pytest

from statcv.partitioned import blocks, survey


@pytest.fixture(autouse=True)
def _small_sample(monkeypatch):
    """The sample must be a small part of the rows, or it could hide a number that came from it."""
    monkeypatch.setattr(survey, "SAMPLE_ROWS", 60)
    monkeypatch.setattr(survey, "_MOST_VALUES", 70)
    monkeypatch.setattr(blocks, "_MOST_ROWS_IN_A_BLOCK", 400)
    with dask.config.set(scheduler="synchronous"):
        yield
