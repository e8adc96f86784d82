import matplotlib
import pytest
from hypothesis import HealthCheck, settings

import statcv

matplotlib.use("Agg")
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def _data_set(name):
    return pytest.fixture(name=name)(lambda: statcv.datasets.load(name))


auto, penguins, election = map(_data_set, ("auto", "penguins", "election"))
visits, grunfeld, macro = map(_data_set, ("visits", "grunfeld", "macro"))
