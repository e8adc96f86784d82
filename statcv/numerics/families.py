"""GLM families and links, which wrap those of statsmodels and add faster code for the commonest."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from statcv.base import checks
from statcv.base.arrays import Floats, Mask
from statcv.base.errors import FitError, StatcvError, listing
from statcv.base.portable import Portable
from statcv.base.quiet import quietly

_CLASSES = {
    "gaussian": "Gaussian",
    "binomial": "Binomial",
    "poisson": "Poisson",
    "gamma": "Gamma",
    "inverse_gaussian": "InverseGaussian",
    "tweedie": "Tweedie",
}
_LINK_CLASSES = {
    "identity": "Identity",
    "log": "Log",
    "inverse": "InversePower",
    "inverse_squared": "InverseSquared",
    "sqrt": "Sqrt",
    "logit": "Logit",
    "probit": "Probit",
    "cloglog": "CLogLog",
    "loglog": "LogLog",
    "cauchit": "Cauchy",
}
LINKS = {
    "gaussian": ("identity", "log", "inverse"),
    "binomial": ("logit", "probit", "cloglog", "loglog", "cauchit", "log", "identity"),
    "poisson": ("log", "identity", "sqrt"),
    "gamma": ("inverse", "log", "identity"),
    "inverse_gaussian": ("inverse_squared", "inverse", "log", "identity"),
    "tweedie": ("log", "identity", "sqrt", "inverse"),
}
"""The links of each family, R's default first."""
_ONE_MAXIMUM = {
    "gaussian": ("identity",),
    "binomial": ("logit", "probit", "cloglog", "loglog"),
    "poisson": ("log",),
    "gamma": ("inverse", "log"),
    "inverse_gaussian": ("inverse_squared",),
    "tweedie": ("log",),
    "negative_binomial": ("log",),
}
_SPELLINGS = {"normal": "gaussian", "inverse.gaussian": "inverse_gaussian", "1/mu^2": "inverse_squared"}
NEGATIVE_BINOMIAL_NAMES = ("negative_binomial", "negative.binomial", "negbin", "nb", "nbinom2")
_ELSEWHERE = {
    **dict.fromkeys(NEGATIVE_BINOMIAL_NAMES, "Use statcv.negbin(formula), which also takes random terms."),
    "multinomial": "Use statcv.mnlogit(formula).",
    "cox": "Leave it out, since a response of Surv(time, event) gets a Cox model.",
    "quasipoisson": "Use 'poisson', whose predictions are the same.",
    "quasibinomial": "Use 'binomial', whose predictions are the same.",
}
_TWEEDIE_POWER = 1.5


@dataclass(frozen=True, eq=False)
class Family(Portable):
    """A GLM family and link. ``parameter`` is a Tweedie power or NB alpha; ``given`` is a user's family."""

    name: str
    link: str
    parameter: float | None = None
    given: Any = None

    @classmethod
    def read(cls, family: Any, link: Any = None) -> Family:
        if not isinstance(family, str):
            if isinstance(family, Family):
                return family
            return cls._from_statsmodels(family, link)
        if family.lower() in _ELSEWHERE:
            raise StatcvError(f"There is no family {family!r}. {_ELSEWHERE[family.lower()]}")
        name = checks.one_of(_SPELLINGS.get(family.lower(), family), "family", _CLASSES)
        named = cls(name, LINKS[name][0], _TWEEDIE_POWER if name == "tweedie" else None)
        if link is not None and not isinstance(link, str):
            return cls._from_statsmodels(named.fresh(), link)
        link = (
            named.link if link is None else checks.one_of(_SPELLINGS.get(link, link), "link", _LINK_CLASSES)
        )
        if link not in LINKS[name]:
            raise StatcvError(
                f"The {name} family does not take the {link} link. Use one of {listing(LINKS[name], 9)}."
            )
        return cls(name, link, named.parameter)

    @classmethod
    def read_or_none(cls, family: Any, link: Any = None) -> Family | None:
        if family is None and link is not None:
            raise StatcvError("A link needs a family. Give one, as in family='gaussian', link='log'.")
        if family is None:
            return None
        return cls.read(family, link)

    @classmethod
    def _from_statsmodels(cls, family: Any, link: Any) -> Family:
        from statsmodels.genmod import families

        if isinstance(family, type) and issubclass(family, families.Family):
            with quietly():
                family = family()
        if not isinstance(family, families.Family):
            raise StatcvError(
                f"family must be one of {listing(_CLASSES)}, or a statsmodels family, not {family!r}."
            )
        family = copy.deepcopy(family)
        if isinstance(link, str):
            link = getattr(families.links, _LINK_CLASSES[checks.one_of(link, "link", _LINK_CLASSES)])
        if link is not None:
            try:
                family.link = link() if isinstance(link, type) else link
            except (TypeError, ValueError) as error:
                raise StatcvError(f"{type(family).__name__} does not take that link: {error}") from error
        classes = {**_CLASSES, "negative_binomial": "NegativeBinomial"}
        name = next(
            (n for n, c in classes.items() if isinstance(family, getattr(families, c))), type(family).__name__
        )
        parameter = getattr(family, "var_power", getattr(family, "alpha", None))
        read = cls(name, _link_name(family.link), parameter, family)
        if name in classes and (read.is_standard or read.is_linear):
            means = np.array([0.2, 0.7])
            usual = cls(name, "log", parameter).fresh()
            if not np.allclose(family.variance(means), usual.variance(means)):
                raise StatcvError(
                    f"This {type(family).__name__} family has had its variance replaced, so it no longer "
                    "matches its likelihood. Use a family with that variance, such as Tweedie, or custom."
                )
        return read

    def fresh(self) -> Any:
        """Return a new statsmodels family. Fitting changes a family, so none is used twice."""
        from statsmodels.genmod import families

        if self.given is not None:
            family = copy.deepcopy(self.given)
            if self.name == "binomial":
                family.n = 1
            return family
        link = getattr(families.links, _LINK_CLASSES[self.link])()
        if self.name == "negative_binomial":
            return families.NegativeBinomial(link, alpha=self.parameter)
        extra = {"var_power": self.parameter} if self.name == "tweedie" else {}
        return getattr(families, _CLASSES[self.name])(link, **extra)

    @cached_property
    def _own(self) -> Any:
        return self.fresh()

    def _state(self) -> dict[str, Any]:
        """Return the attributes to pickle.

        Without the cached family, a worker that does not need statsmodels never imports it.
        """
        return {name: value for name, value in vars(self).items() if name != "_own"}

    @property
    def key(self) -> tuple[str, str, float | None]:
        return self.name, self.link, self.parameter

    def __str__(self) -> str:
        parameter = "" if self.parameter is None else f" ({self.parameter:g})"
        return f"{self.name.replace('_', ' ')}{parameter}, {self.link.replace('_', ' ')} link"

    @property
    def is_linear(self) -> bool:
        return (self.name, self.link) == ("gaussian", "identity")

    @property
    def is_discrete(self) -> bool:
        """Whether the response is a count, and so the dispersion is 1."""
        return self.name in ("binomial", "poisson", "negative_binomial")

    @property
    def is_standard(self) -> bool:
        return self.given is None or type(self.given).__module__.startswith("statsmodels.")

    @property
    def has_one_maximum(self) -> bool:
        """Whether the log likelihood is concave, so that every method finds the same fit."""
        concave = self.name != "tweedie" or 1 <= (self.parameter or 0) <= 2
        return self.is_standard and concave and self.link in _ONE_MAXIMUM.get(self.name, ())

    def mean(self, eta: Floats) -> Floats:
        if self.link == "identity":
            return eta
        if self.link == "logit":
            return 1 / (1 + np.exp(-eta))
        if self.link == "log":
            return np.exp(eta)
        return self._own.link.inverse(eta)

    def linear(self, mu: Floats) -> Floats:
        return self._own.link(mu)

    def in_range(self, mu: Floats) -> Mask:
        if self.name == "gaussian":
            return np.isfinite(mu)
        if self.name == "binomial":
            return (mu >= 0) & (mu <= 1)
        return np.isfinite(mu) & (mu >= 0 if self.link == "log" else mu > 0)

    def mean_slope(self, mu: Floats) -> Floats:
        """Return the derivative of the mean in the linear predictor, at the means ``mu``."""
        return 1 / self._own.link.deriv(mu)

    def variance(self, mu: Floats) -> Floats:
        if self.name == "gaussian":
            return np.ones_like(mu)
        return self._own.variance(mu)

    def deviance(self, y: Floats, mu: Floats) -> Floats:
        if self.name == "gaussian":
            return (y - mu) ** 2
        y, mu = np.broadcast_arrays(y, mu)
        return np.where(
            self.in_range(mu), self._own.resid_dev(y.ravel(), mu.ravel()).reshape(mu.shape) ** 2, np.inf
        )

    def dispersion(self, y: Floats, mu: Floats, weights: Floats | None, residual_df: float) -> float:
        """Pearson's estimate of the dispersion, which statsmodels uses too."""
        if residual_df <= 0:
            raise FitError("no degrees of freedom are left to estimate the dispersion, which log_score needs")
        squares = (y - mu) ** 2 / self.variance(mu)
        return float(squares.sum() if weights is None else squares @ weights) / residual_df

    def log_density(self, y: Floats, mu: Floats, dispersion: Any) -> Floats:
        y, mu, dispersion = np.broadcast_arrays(y, mu, dispersion)
        precision = 1.0 if self.is_discrete else 1 / dispersion.ravel()
        density = self._own.loglike_obs(y.ravel(), mu.ravel(), var_weights=precision)
        density = np.where(precision == 0, -np.inf, density)  # a weight of zero means an infinite variance
        return np.where(self.in_range(mu), np.broadcast_to(density, mu.size).reshape(mu.shape), -np.inf)


def _link_name(link: Any) -> str:
    from statsmodels.genmod.families import links

    # statsmodels' old lower-case links are empty subclasses of the current ones.
    kind = (
        type(link).__base__
        if type(link).__name__.islower() and type(link).__module__ == links.__name__
        else type(link)
    )
    for name, class_name in _LINK_CLASSES.items():
        if kind is getattr(links, class_name):
            return name
    return f"{type(link).__name__}({getattr(link, 'power', '')})".removesuffix("()")


GAUSSIAN = Family("gaussian", "identity")
LOGIT = Family("binomial", "logit")
PROBIT = Family("binomial", "probit")
POISSON = Family("poisson", "log")
NEGATIVE_BINOMIAL = Family("negative_binomial", "log")
"""The family of counts whose alpha is to be estimated."""
