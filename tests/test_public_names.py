"""The public interface is deliberate: it keeps every released name, and the manual lists all of it."""

import pydoc
import re
from pathlib import Path

import pytest

import statcv

RELEASED = """CVResult Comparison FitError Metric Model StatcvError StatcvWarning Summary TuneResult best_of
compare cv datasets elastic_net estimator folds glm lasso load logit mnlogit negbin ols probit read ridge
stepwise tree tune tuned write_report"""


def test_every_released_name_is_still_there():
    assert set(RELEASED.split()) <= set(statcv.__all__) <= set(dir(statcv))
    assert all(getattr(statcv, name).__doc__ for name in statcv.__all__)
    assert not hasattr(statcv, "absent")


def test_the_manual_lists_every_public_name():
    page = (Path(__file__).parents[1] / "docs" / "api.md").read_text()
    listed = re.findall(r"(?::: (?:statcv\.)?|`statcv\.)(\w+)", page)
    assert set(statcv.__all__) == set(listed) - {"statcv"}


@pytest.mark.parametrize("verb", ["cv", "compare", "tune"])
def test_help_shows_a_verbs_options_with_their_defaults(verb):
    signature = pydoc.plain(pydoc.render_doc(getattr(statcv, verb))).partition(")")[0]
    assert all(option in signature for option in ("k=None", "seed=0", "groups=None", "level=0.95"))
