"""Linear and generalised linear mixed models, as lme4's ``lmer`` and ``glmer``."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statcv.base import checks
from statcv.base.errors import StatcvError
from statcv.base.notes import Note
from statcv.formula.model import formula_model
from statcv.models.likelihood.negative_binomial import NegativeBinomial
from statcv.models.plain import plain_method
from statcv.models.shared.means import family_outputs
from statcv.models.structured import mixed_fit
from statcv.models.structured.random_terms import check_clusters, refuse_confounded
from statcv.numerics.families import NEGATIVE_BINOMIAL, NEGATIVE_BINOMIAL_NAMES, Family
from statcv.protocol.method import FitControl, Method, Task
from statcv.protocol.model import Model
from statcv.protocol.training import Training
from statcv.responses.response import Response


def takes_family(family: Family) -> bool:
    """Say whether a mixed model can have a family. A negative binomial must leave its alpha open."""
    is_listed = family.name in ("gaussian", "binomial", "poisson") or family.key == NEGATIVE_BINOMIAL.key
    return is_listed and family.has_one_maximum


@dataclass(frozen=True, eq=False)
class Mixed(Method):
    """A linear or generalised linear model with random effects for clusters."""

    reml: bool = True
    new_clusters: str = "average"

    responses = frozenset({"numeric", "binary", "trials"})
    has_likelihood = True
    starts_from_full_fit = True

    @property
    def accepts(self) -> frozenset[str]:
        is_weighted = self.family is None or self.family.name != "negative_binomial"
        return frozenset({"offset", "exposure", "random", *(["weights"] if is_weighted else [])})

    def __post_init__(self) -> None:
        if not isinstance(self.reml, bool | np.bool_):
            raise StatcvError(f"reml must be True or False, not {self.reml!r}.")
        family = self.family
        if family and not takes_family(family):
            raise StatcvError(
                f"A mixed model cannot have the family {family}. Use gaussian with the identity link, "
                "poisson or 'negbin' with the log link, or binomial with the logit, probit, cloglog or "
                "loglog link."
            )
        if family and not family.is_linear and not self.reml:
            raise StatcvError(
                f"reml= is for Gaussian models. A {family.name} mixed model is always fitted by maximum "
                "likelihood, so leave it out."
            )

    def suited_to(self, task: Task) -> Method:
        given = [name for name in ("reml", "new_clusters") if getattr(self, name) != getattr(Mixed, name)]
        estimates_alpha = self.family is not None and self.family.name == "negative_binomial"
        if "random" in task.roles:
            return replace(self, family=self.family or task.default_family)
        if given:
            raise StatcvError(
                f"{given[0]}= is for random terms, and the formula has none. Add one, such as (1 | g), or "
                f"leave out {given[0]}=."
            )
        if estimates_alpha:
            return NegativeBinomial(family=self.family)
        return plain_method(task, self.family)

    def title(self, response: Response) -> str:
        assert self.family is not None
        title = mixed_fit.title(self.family, self.reml)
        if self.new_clusters == "typical":
            return f"{title}; new clusters are typical"
        return title

    def predicts(self, response: Response) -> frozenset[str]:
        return family_outputs(response)

    def settings(self) -> dict[str, object]:
        settings: dict[str, object] = {}
        if self.family:
            settings.update(family=self.family.name, link=self.family.link)
        if not self.reml:
            settings["reml"] = False
        if self.new_clusters != "average":
            settings["new_clusters"] = self.new_clusters
        return settings

    def check(self, rows: Training) -> list[Note]:
        assert self.family is not None
        check_clusters(rows.predictors, self.family.is_linear)
        refuse_confounded(rows)
        return []

    def fit(self, train: Training, control: FitControl) -> mixed_fit.MixedFit:
        assert self.family is not None
        with_spread = "log_score" in control.wanted
        return mixed_fit.fit(self.family, self.reml, train, control.start, with_spread, self.new_clusters)


def mixed(
    formula: str,
    family: Any = None,
    link: Any = None,
    *,
    reml: bool = True,
    new_clusters: str = "average",
    weights: Any = None,
    offset: Any = None,
    exposure: Any = None,
) -> Model:
    """A linear or generalised linear mixed model, as lme4's ``lmer`` and ``glmer``.

    The variances are estimated again in every fold. A held-out row gets the conditional mode of its cluster
    if the training rows have that cluster, and otherwise the mean over clusters. So shuffled folds ask about
    new rows of known clusters, and ``groups=`` asks about new clusters.

    Parameters
    ----------
    formula : str
        A formula with random terms, such as ``(1 | g)``, ``(x | g)``, ``(0 + x | g)``, ``(x || g)``,
        ``(1 | a/b)`` or ``(1 | a) + (1 | b)``. Without any, it is an ordinary regression.
    family : {"gaussian", "binomial", "poisson", "negbin"}, optional
        Left out, the response decides. The last three are fitted by Laplace's approximation. ``"negbin"`` is
        glmmTMB's ``nbinom2``, and takes no weights.
    link : {"logit", "probit", "cloglog", "loglog"}, optional
        The link of the binomial family.
    reml : bool
        Whether a Gaussian model is fitted by REML, or by maximum likelihood. Other families refuse False.
    new_clusters : {"average", "typical"}
        What a cluster that the training rows lack is predicted to have: the mean count or probability over
        its unknown effects, or that with effects of zero, as in lme4's ``predict``. The two are equal for a
        Gaussian model that is scored on its own scale.
    weights, offset, exposure : str or array, optional
        As in `glm`.

    Examples
    --------
    >>> import statcv
    >>> firms = statcv.datasets.load("grunfeld")
    >>> model = statcv.mixed("log(invest) ~ log(value) + log(capital) + (1 | firm)")
    >>> [round(statcv.cv(model, firms, groups=groups).estimate, 2) for groups in (None, "firm")]
    [0.11, 0.47]
    """
    new_clusters = checks.one_of(new_clusters, "new_clusters", ("average", "typical"))
    if isinstance(family, str) and family.lower() in NEGATIVE_BINOMIAL_NAMES:
        family = replace(NEGATIVE_BINOMIAL, link=checks.one_of(link or "log", "link", ("log",)))
    method = Mixed(reml, new_clusters, family=Family.read_or_none(family, link))
    return formula_model("mixed", formula, method, weights=weights, offset=offset, exposure=exposure)
