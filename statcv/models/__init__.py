"""One module for each kind of model, and the table of kinds.

Saving, replay, the printed call, TOML, ``--model`` and importing all read this table. It imports no
model, so that the command's help stays quick.
"""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from inspect import signature
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from statcv.protocol.model import Model


class Kind(NamedTuple):
    """``home`` is ``"module.function"``. ``imports`` names the statsmodels classes that map to the kind.

    ``flags`` has the name, type, placeholder and help of each argument that no earlier kind has. It is
    None for a kind that a name alone cannot make, such as one that takes Python objects.
    """

    home: str
    imports: tuple[str, ...] = ()
    flags: tuple[tuple[str, type, str, str], ...] | None = ()

    @property
    def module(self) -> ModuleType:
        return import_module(f"{__name__}.{self.home.partition('.')[0]}")

    @property
    def make(self) -> Callable[..., Model]:
        return getattr(self.module, self.home.partition(".")[2])

    @property
    def keywords(self) -> list[str]:
        """The names of the function's arguments after the formula."""
        return list(signature(self.make).parameters)[1:]


_GLM_FLAGS = (
    ("--family", str, "NAME", "gaussian, binomial, poisson, gamma, inverse_gaussian or tweedie."),
    ("--link", str, "NAME", "The family's link, if not R's default."),
    ("--weights", str, "COLUMN", "Prior weights for the fit."),
    ("--freq-weights", str, "COLUMN", "How many observations each row stands for."),
    ("--offset", str, "COLUMN", "Added to the linear predictor."),
    ("--exposure", str, "COLUMN", "Its log is added to the linear predictor."),
)
_PENALTY_FLAGS = (
    ("--alpha", float, "X", "The penalty. By default it is tuned inside each training set."),
    ("--l1-ratio", float, "X", "The elastic net's mix, from 0 (ridge) to 1 (lasso)."),
)
_TREE_FLAGS = (
    ("--min-split", int, "N", "The fewest rows in a node that a tree splits [20]."),
    ("--min-leaf", int, "N", "The fewest rows in a leaf [7]."),
)
_STEPWISE_FLAGS = (
    ("--criterion", str, "NAME", "For stepwise: aic (default) or bic."),
    ("--direction", str, "NAME", "For stepwise: both (default), backward or forward."),
)
KINDS = {
    "formula": Kind("bare.bare", flags=None),
    "ols": Kind("regression.ols", ("OLS", "WLS")),
    "glm": Kind("regression.glm", ("GLM", "Poisson"), _GLM_FLAGS),
    "logit": Kind("regression.logit", ("Logit",)),
    "probit": Kind("regression.probit", ("Probit",)),
    "mnlogit": Kind("multinomial.mnlogit", ("MNLogit",)),
    "negbin": Kind("negative_binomial.negbin", ("NegativeBinomial",)),
    "ridge": Kind("penalised.ridge"),
    "lasso": Kind("penalised.lasso"),
    "elastic_net": Kind("penalised.elastic_net", flags=_PENALTY_FLAGS),
    "tree": Kind("tree.tree", flags=_TREE_FLAGS),
    "stepwise": Kind("stepwise.stepwise", flags=_STEPWISE_FLAGS),
    "estimator": Kind("estimator.estimator", flags=None),
    "custom": Kind("custom.custom", flags=None),
    "mixed": Kind(
        "mixed.mixed",
        flags=(("--reml", bool, "true|false", "For mixed: false is maximum likelihood [true]."),),
    ),
    "robust": Kind(
        "robust.robust", ("RLM",), (("--norm", str, "NAME", "For robust: huber (default) or bisquare."),)
    ),
}
BY_NAME = {name: kind for name, kind in KINDS.items() if kind.flags is not None}
"""The kinds that ``--model`` and TOML can name."""
