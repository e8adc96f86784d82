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
    """A kind of model, as the table of kinds lists it.

    ``home`` is ``"module.function"``. ``imports`` names the statsmodels classes that map to the kind.

    ``flags`` has the name, type, placeholder and help of each argument that no earlier kind has. It is
    None for a kind that a name alone cannot make, such as one that takes Python objects. A flag whose type
    is ``list`` takes text, and may be repeated.
    """

    home: str
    imports: tuple[str, ...] = ()
    flags: tuple[tuple[str, type, str, str], ...] | None = ()

    @property
    def module(self) -> ModuleType:
        return import_module(f"{__name__}.{self.home.rpartition('.')[0]}")

    @property
    def make(self) -> Callable[..., Model]:
        return getattr(self.module, self.home.rpartition(".")[2])

    @property
    def keywords(self) -> list[str]:
        """The names of the function's arguments after the formula."""
        return list(signature(self.make).parameters)[1:]


_GLM_FLAGS = (
    (
        "--family",
        str,
        "NAME",
        "gaussian, binomial, poisson, gamma, inverse_gaussian or tweedie. For zero_inflated and hurdle: "
        "poisson (default) or negbin. For mixed: negbin too.",
    ),
    ("--link", str, "NAME", "The link of the family, or of ordinal, if not R's default."),
    ("--weights", str, "COLUMN", "Prior weights for the fit."),
    ("--freq-weights", str, "COLUMN", "How many observations each row stands for."),
    ("--offset", str, "COLUMN", "Added to the linear predictor."),
    ("--exposure", str, "COLUMN", "Its log is added to the linear predictor."),
)
_PENALTY_FLAGS = (
    ("--alpha", float, "X", "The penalty. By default it is tuned inside each training set."),
    ("--l1-ratio", float, "X", "The elastic net's mix, from 0 (ridge) to 1 (lasso)."),
    ("--unpenalised", list, "TERM", "A term that the penalty leaves alone. Repeatable."),
)
_TREE_FLAGS = (
    ("--min-split", int, "N", "The fewest rows in a node that a tree splits [20]."),
    ("--min-leaf", int, "N", "The fewest rows in a leaf [7; forest 3, boosting 10]."),
    ("--risk", str, "NAME", "What prunes a tree of classes: mer or brier [mer, but brier for a rare class]."),
)
_FOREST_FLAGS = (
    ("--trees", int, "N", "The number of trees [300 in a forest; boosting chooses]."),
    ("--column-share", float, "P", "For forest: the share of the columns that each split tries [1/3]."),
)
_BOOSTING_FLAGS = (
    ("--learning-rate", float, "X", "For boosting: how much of each tree is added [0.1]."),
    ("--leaves", int, "N", "For boosting: the most leaves in a tree [16]."),
)
_STEPWISE_FLAGS = (
    (
        "--criterion",
        str,
        "NAME",
        "For stepwise: aic (default) or bic. It makes any other model stepwise too.",
    ),
    ("--direction", str, "NAME", "For stepwise: both (default), backward or forward."),
)
_AFT_FLAGS = (
    ("--distribution", str, "NAME", "For aft: weibull (default), lognormal, loglogistic or exponential."),
)
KINDS = {
    "formula": Kind("bare.bare", flags=None),
    "ols": Kind("glm.regression.ols", ("OLS", "WLS")),
    "glm": Kind("bare.glm", ("GLM", "Poisson"), _GLM_FLAGS),
    "logit": Kind("glm.regression.logit", ("Logit",)),
    "probit": Kind("glm.regression.probit", ("Probit",)),
    "mnlogit": Kind("likelihood.multinomial.mnlogit", ("MNLogit",)),
    "ordinal": Kind(
        "likelihood.ordinal.ordinal",
        ("OrderedModel",),
        (("--levels", str, "A,B,C", "For ordinal: the classes, lowest first."),),
    ),
    "negbin": Kind("counts.negbin", ("NegativeBinomial",)),
    "gam": Kind("structured.additive.gam"),
    "zero_inflated": Kind("likelihood.zeros.zero_inflated"),
    "hurdle": Kind("likelihood.zeros.hurdle"),
    "beta": Kind("likelihood.beta.beta", ("BetaModel",)),
    "quantile": Kind(
        "glm.quantile.quantile", ("QuantReg",), (("--q", float, "P", "For quantile: which one [0.5]."),)
    ),
    "ridge": Kind("glm.penalised.ridge"),
    "lasso": Kind("glm.penalised.lasso"),
    "elastic_net": Kind("glm.penalised.elastic_net", flags=_PENALTY_FLAGS),
    "tree": Kind("external.tree.tree", flags=_TREE_FLAGS),
    "forest": Kind("external.ensembles.forest", flags=_FOREST_FLAGS),
    "boosting": Kind("external.ensembles.boosting", flags=_BOOSTING_FLAGS),
    "stepwise": Kind("stepwise.stepwise", flags=_STEPWISE_FLAGS),
    "cox": Kind(
        "survival.cox.cox",
        ("PHReg",),
        (("--cause", str, "NAME", "For cox: the cause to predict, among competing risks."),),
    ),
    "aft": Kind("survival.aft.aft", flags=_AFT_FLAGS),
    "estimator": Kind("external.estimator.estimator", flags=None),
    "custom": Kind("external.custom.custom", flags=None),
    "mixed": Kind(
        "structured.mixed.mixed",
        ("MixedLM",),
        flags=(
            ("--reml", bool, "true|false", "For mixed: false is maximum likelihood [true]."),
            (
                "--new-clusters",
                str,
                "NAME",
                "For mixed: a new cluster gets the average over clusters (default), or is typical, with "
                "effects of zero.",
            ),
        ),
    ),
    "naive": Kind(
        "naive.naive",
        flags=(
            ("--season", int, "N", "For naive, whose formula is a column: how many times back it looks [1]."),
            ("--unit", str, "COLUMN", "For naive: the column that tells a panel's series apart."),
        ),
    ),
    "robust": Kind(
        "glm.robust.robust", ("RLM",), (("--norm", str, "NAME", "For robust: huber (default) or bisquare."),)
    ),
}
BY_NAME = {name: kind for name, kind in KINDS.items() if kind.flags is not None}
"""The kinds that ``--model`` and TOML can name."""
