"""With fixed folds, an unpenalised model's estimate depends on the data, not on how they are written."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import statcv

N = 150
MODELS = {
    "ols": (statcv.ols, "mse"),
    "poisson": (lambda formula: statcv.glm(formula, "poisson"), "deviance"),
    "logit": (statcv.logit, "log_loss"),
    "probit": (statcv.probit, "brier"),
    "mnlogit": (statcv.mnlogit, "log_loss"),
    "negbin": (statcv.negbin, "mse"),
}
RIGHT_SIDES = ["x + i + {g}", "x * {g} + b", "poly(x, 2) + I(i^2) + {g}", "ns(x, 2) + scale(i) + {g}"]
CONTRASTS = [
    "C(g, Sum)",
    "C(g, Helmert)",
    "C(g, Diff)",
    "C(g, Poly)",
    "relevel(g, 'c')",
    "g - 1",
    "ordered(g)",
]
DTYPES = {
    "x": ["Float64", "double[pyarrow]", object],
    "i": ["int8", "UInt16", "float32", "int64[pyarrow]", object],
    "g": ["string", "string[pyarrow]", object, pd.CategoricalDtype(["c", "unused", "a", "b"], ordered=True)],
    "b": ["boolean", "bool[pyarrow]", object, int],
    "y": ["Float64", object],
}


class Case:
    """One model on simulated data with a few missing values."""

    def __init__(self, kind, seed, right, engine):
        self.kind, self.right, self.engine = kind, right, engine
        self.rng = rng = np.random.default_rng(seed)
        x, g = rng.uniform(-1, 1, N), rng.choice(list("abc"), N)
        signal = x / 2 + (g == "a") / 2
        counts, latent = rng.negative_binomial(2, 2 / (2 + 3 * np.exp(signal))), signal + rng.normal(size=N)
        classes = {"logit": [0], "probit": [0], "mnlogit": [-0.3, 0.6]}
        y = np.digitize(latent, classes[kind]) if kind in classes else latent if kind == "ols" else counts
        columns = {"y": y, "x": np.where(np.arange(N) % 40 == 7, np.nan, x), "i": rng.integers(1, 100, N)}
        self.data = pd.DataFrame({**columns, "g": g, "b": rng.random(N) < 0.5, "fold": np.arange(N) % 3})

    def __repr__(self):
        return f"{self.kind}, {self.right}, {self.engine}"

    def estimate(self, data, formula):
        model, metric = MODELS[self.kind]
        return statcv.cv(model(formula), data, folds="fold", metric=metric, engine=self.engine).estimate

    def assert_unchanged(self, data, formula=None, written=None):
        written = written or f"y ~ {self.right.format(g='g')}"
        assert self.estimate(data, formula or written) == pytest.approx(
            self.estimate(self.data, written), rel=1e-6
        )


def cases(kind):
    return st.builds(
        Case,
        st.just(kind),
        st.integers(0, 999),
        st.sampled_from(RIGHT_SIDES),
        st.sampled_from(["auto", "refit"]),
    )


def for_every_model(test):
    return pytest.mark.parametrize("kind", MODELS)(settings(max_examples=4)(given(source=st.data())(test)))


@for_every_model
def test_row_order(kind, source):
    case = source.draw(cases(kind))
    case.assert_unchanged(case.data.iloc[case.rng.permutation(N)])


@for_every_model
def test_index(kind, source):
    case = source.draw(cases(kind))
    labels = case.rng.integers(0, source.draw(st.sampled_from([1, 20, 10**6])), N)
    build = source.draw(
        st.sampled_from([pd.Index, pd.to_datetime, lambda v: pd.MultiIndex.from_arrays([v, -v])])
    )
    case.assert_unchanged(case.data.set_axis(build(labels)))


@for_every_model
def test_dtype(kind, source):
    case = source.draw(cases(kind))
    case.assert_unchanged(
        case.data.astype({name: source.draw(st.sampled_from(d)) for name, d in DTYPES.items()})
    )


@for_every_model
def test_column_scale(kind, source):
    case = source.draw(cases(kind))
    up, down = 10.0 ** source.draw(st.integers(1, 12)), 10.0 ** -source.draw(st.integers(1, 12))
    case.assert_unchanged(case.data.assign(x=case.data.x * down, i=case.data.i * -up))


@for_every_model
def test_column_names(kind, source):
    case = source.draw(cases(kind))
    text = st.text("aé. `'\"\\~+(){}%\n1", max_size=6) | st.sampled_from(
        ["class", "C", "I", "Intercept", "None"]
    )
    names = source.draw(st.lists(text, min_size=5, max_size=5, unique=True))
    renamed = case.data.set_axis([*names, "fold"], axis=1)
    case.assert_unchanged(
        renamed, f"Q({names[0]!r}) ~ . + I(Q({names[2]!r})^2)", "y ~ x + i + g + b + I(i^2)"
    )


@for_every_model
def test_contrast_coding(kind, source):
    case = source.draw(cases(kind))
    case.assert_unchanged(case.data, f"y ~ {case.right.format(g=source.draw(st.sampled_from(CONTRASTS)))}")
