"""What a released version pickled still opens and predicts.

Real pickles would hold the inner state of pandas and scikit-learn, which changes with their versions. So the
fixture lists the names that a released pickle has, and objects are pickled here with only those attributes.
"""

import inspect
import io
import json
import pickle
import pkgutil
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal

import statcv
from statcv.base.portable import _Pickler

RELEASED = json.loads((Path(__file__).parents[1] / "fixtures" / "pickled_names.json").read_text())
DATA = statcv.datasets.load("penguins").dropna().iloc[::3]
MASS = "body_mass_g ~ scale(year) + bs(bill_length_mm, df=4) + rcs(bill_depth_mm, 3) + sex"
MODELS = [
    MASS,
    "log(body_mass_g) ~ ns(bill_length_mm, 3)",
    "sex ~ poly(bill_depth_mm, 2)",
    statcv.negbin("body_mass_g ~ sex"),
    statcv.mnlogit("island ~ bill_depth_mm"),
    statcv.robust(MASS),
    statcv.tuned(statcv.ridge(MASS), {"alpha": [0.1, 1]}),
    statcv.lasso(MASS, alpha=1),
    statcv.stepwise(MASS),
    statcv.tree("body_mass_g ~ sex + year"),
    statcv.custom(
        "sex ~ year", lambda rows: (rows.sex == "male").mean(), lambda share, new: [share] * len(new)
    ),
]


class AsReleased(_Pickler):
    def reducer_override(self, obj):
        known = RELEASED["classes"].get(f"{type(obj).__module__}.{type(obj).__qualname__}")
        if not known or not getattr(obj, "__dict__", None):
            return super().reducer_override(obj)
        state = obj._state() if hasattr(obj, "_state") else vars(obj)
        return object.__new__, (type(obj),), {name: state[name] for name in known.split() if name in state}


def test_every_class_is_where_it_was():
    assert all(isinstance(pkgutil.resolve_name(name), type) for name in RELEASED["classes"])


@pytest.mark.parametrize(("name", "arguments"), RELEASED["functions"].items())
def test_a_function_takes_the_arguments_that_it_did(name, arguments):
    parameters = inspect.signature(pkgutil.resolve_name(name)).parameters
    assert list(parameters)[: len(arguments.split())] == arguments.split()


@pytest.mark.filterwarnings("ignore::statcv.StatcvWarning")
@pytest.mark.parametrize("model", MODELS, ids=str)
def test_a_result_and_its_final_model_need_no_newer_attribute(model):
    result, buffer = statcv.cv(model, DATA, k=3, scale="original"), io.BytesIO()
    AsReleased(buffer).dump((result, result.final))
    opened, final = pickle.loads(buffer.getvalue())
    assert str(opened.summary()) == str(result.summary())
    assert_frame_equal(opened.predictions, result.predictions)
    assert final.predict(DATA).equals(result.final.predict(DATA))
