"""A mixed model fitted to one training set: its predictions, likelihood and results."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statcv.base.arrays import Floats
from statcv.base.errors import FitError
from statcv.base.notes import Diagnostic, Severity
from statcv.models.shared.diagnostics import NOT_OVERDISPERSED
from statcv.models.shared.estimates import Estimates
from statcv.models.shared.glm_fit import log_masses
from statcv.models.shared.likelihood import glm_objective, maximum_likelihood
from statcv.models.shared.means import from_linear_predictor
from statcv.models.shared.rotated import RotatedDesign, RotatedFit, rotate
from statcv.models.structured import random_terms
from statcv.models.structured.averaged import AveragedDistribution
from statcv.models.structured.mixed_results import MixedResults
from statcv.models.structured.random_terms import RandomTerm
from statcv.numerics.families import NEGATIVE_BINOMIAL, POISSON, Family
from statcv.numerics.likelihoods.averaged import averaged_linear_predictor
from statcv.numerics.likelihoods.expansion import Expansion
from statcv.numerics.likelihoods.glm import row_likelihood
from statcv.numerics.likelihoods.negative_binomial import LEAST_ALPHA, family_with
from statcv.numerics.linear.random_effects import Effects
from statcv.numerics.solvers import mixed
from statcv.numerics.solvers.mixed_counts import NegativeBinomialLaplace
from statcv.protocol.capabilities import Likelihood
from statcv.protocol.method import Fitted
from statcv.protocol.training import Predictors, Training
from statcv.render.content import Table
from statcv.responses.prediction import Prediction

_FIRST_ALPHA = 0.5
_SINGULAR = Diagnostic(
    "The fit is on the boundary in {folds}: in {items}, a variance is zero or the effects are perfectly "
    "correlated. Its predictions stand, but simpler random terms may do as well.",
    code="singular",
    severity=Severity.ADVICE,
)
_NOT_CONVERGED = Diagnostic(
    "The mixed model did not converge in {folds}, so its predictions there are doubtful. Simplify its random "
    "terms, and check that the response varies within the clusters.",
    code="not_converged",
)


def _likelihood(
    family: Family, reml: bool, train: Training
) -> tuple[RotatedDesign, list[RandomTerm], mixed.MixedLikelihood]:
    """Return the fixed design of a training set, its random terms, and its likelihood."""
    design = rotate(train)
    x = design.z
    terms, codes, columns = random_terms.learn(train)
    weights = train.weights_or_ones()
    y = train.response.y.astype(float)
    offset = 0.0 if train.predictors.offset is None else train.predictors.offset
    if family.name == "negative_binomial":
        alpha = family.parameter or _FIRST_ALPHA
        return design, terms, NegativeBinomialLaplace(codes, columns, x, y, offset, alpha)
    if not family.is_linear:
        rows = row_likelihood(family, y)
        return design, terms, mixed.Laplace(codes, columns, x, rows, weights, offset)
    if len(x) <= x.shape[1]:
        raise FitError("it has no more rows than fixed effects", "Drop some terms.")
    return design, terms, mixed.Gaussian(codes, columns, x, train.less_offset(), weights, reml)


def fit(
    family: Family,
    reml: bool,
    train: Training,
    start: Fitted | None,
    with_spread: bool = False,
    new_clusters: str = "average",
) -> MixedFit:
    """Fit a mixed model to a training set. ``start`` is the fit to all rows, which may speed the search."""
    estimates_alpha = family.name == "negative_binomial"
    if estimates_alpha and isinstance(start, MixedFit) and start.alpha and start.estimates.is_unrivalled:
        family = start.family
    design, terms, likelihood = _likelihood(family, reml, train)
    coef = np.zeros(len(design.basis.kept))
    doubts: tuple[Diagnostic, ...] = ()
    if not family.is_linear:
        plain = maximum_likelihood(
            glm_objective(POISSON if estimates_alpha else family, design.z, train), [design]
        )
        coef = plain.vector
        doubts = tuple(each for each in plain.doubts if each.code == "separation")
    roots = None
    if isinstance(start, MixedFit) and start.estimates.is_unrivalled and not doubts:
        roots = list(map(RandomTerm.root_from, terms, start.random, start.roots))
        coef = start.linear.carried_to(design.basis, design.names)
    solution, converged, is_clear = likelihood.maximise(coef, roots)
    if not np.isfinite(solution.deviance):
        raise FitError("its likelihood cannot be computed", "Check the offset and the response.")
    if not doubts and not converged:
        doubts = (_NOT_CONVERGED,)
    alpha = None
    if isinstance(likelihood, NegativeBinomialLaplace):
        alpha = float(likelihood.alpha) if likelihood.alpha > LEAST_ALPHA else 0.0
        family = family_with(alpha)
    dispersion = 1.0
    if family.is_linear:
        dispersion = solution.sigma**2 * train.weights_or_ones().mean()
    spread = None
    if with_spread:
        spread = likelihood.effects, solution.system.conditional_covariance()
    return MixedFit(
        Estimates((design.predictor(solution.coef),), doubts=doubts, is_unrivalled=is_clear, is_direct=True),
        family=family,
        reml=reml and family.is_linear,
        new_clusters=new_clusters,
        random=terms,
        roots=solution.roots,
        priors=solution.system.covariances,
        modes=[each[:, :, 0] for each in likelihood.effects.by_factor(solution.modes)],
        sigma=solution.sigma,
        dispersion=dispersion,
        deviance=solution.deviance,
        spread=spread,
        alpha=alpha,
    )


@dataclass(eq=False, kw_only=True)
class MixedFit(RotatedFit):
    """A fitted mixed model. Its ``roots`` and ``priors`` are in units of ``sigma``."""

    family: Family
    reml: bool
    new_clusters: str
    """What a new cluster gets: ``"average"`` or ``"typical"``, as in `mixed`.

    A model that release 6bd1b2a pickled has ``"typical_link"``. It averages only to undo a transformed
    response.
    """
    random: list[RandomTerm]
    roots: list[Floats]
    """The root of each random term's covariance."""
    priors: Sequence[Floats]
    """The covariance of each grouping factor's effects."""
    modes: list[Floats]
    """For each grouping factor, the conditional modes, with a row for each cluster."""
    sigma: float
    """The residual standard deviation of a row of average weight."""
    dispersion: float
    deviance: float
    spread: tuple[Effects, Floats] | None = None
    """The covariance of the effects given the training rows, which only the log score needs."""
    alpha: float | None = None
    """The estimated dispersion of negative binomial counts. Where it is 0, the ``family`` is Poisson."""

    allows_for_clusters = True
    results_hold_rows = False
    legend = (
        "These hold for a typical cluster. The next table says how far the clusters differ from it, as "
        "standard deviations."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        singular = []
        for term, root in zip(self.random, self.roots, strict=True):
            if np.linalg.eigvalsh(root)[0] < mixed.SINGULAR / 2:
                singular.append(term.part.name)
        if singular:
            self.diagnostics = (*self.diagnostics, replace(_SINGULAR, items=tuple(singular)))
        if self.alpha == 0:
            self.diagnostics = (*self.diagnostics, NOT_OVERDISPERSED)

    def predict(self, new: Predictors) -> Prediction:
        eta, unidentified = self.linear_predictor(new)
        codes, columns = random_terms.coded(self.random, new)
        known = [(code >= 0)[:, None] * z for code, z in zip(codes, columns, strict=True)]
        for code, z, modes in zip(codes, known, self.modes, strict=True):
            eta = eta + np.einsum("ij,ij->i", z, modes[code])
        unknown = np.zeros(len(eta))
        for code, z, prior in zip(codes, columns, self.priors, strict=True):
            unknown[code < 0] += np.einsum("ij,ij->i", z[code < 0] @ prior, z[code < 0])
        predicted_eta = eta
        if self.new_clusters == "average":
            predicted_eta = averaged_linear_predictor(self.family, eta, unknown)
        prediction = from_linear_predictor(self.family, predicted_eta, self.dispersion)
        prediction = prediction.with_diagnostics(*unidentified)
        if self.family.is_linear and self.new_clusters != "typical":
            prediction = replace(prediction, effect_variance=self.sigma**2 * unknown)
        if self.spread is None:
            return prediction
        effects, covariance = self.spread
        of_rows = effects.of_rows([np.maximum(code, 0) for code in codes])
        variance = effects.quadratic(covariance, of_rows, np.hstack(known)) + unknown
        mean = self.family.mean(predicted_eta)
        spread = AveragedDistribution(
            self.family, mean, self.dispersion, eta, self.sigma**2 * variance, predicted_eta
        )
        return replace(prediction, distribution=spread)

    def prepare_log_score(self, train: Training) -> bool:
        """The ``spread`` of the effects can be far larger than the rest of the model, so it is not kept."""
        return False

    def df(self, train: Training) -> float:
        covariances = sum(len(root) * (len(root) + 1) // 2 for root in self.roots)
        return self.linear.rotated_coef.size + covariances + (self.alpha is not None)

    def _fitted(self, train: Training) -> tuple[Floats, float]:
        """Return the fitted means, and the log likelihood that was maximised."""
        found = self.predict(train.predictors)
        mean = np.asarray(found.mean) if found.probability is None else found.probability[:, 1]
        at_modes = 0.0 if self.family.is_linear else log_masses(self.family, train, mean).sum()
        return mean, float(at_modes - self.deviance / 2)

    def likelihood(self, train: Training) -> Likelihood:
        """Return the full likelihood, since REML cannot compare different fixed effects."""
        if self.reml:
            return fit(self.family, False, train, self).likelihood(train)
        (mean, total) = self._fitted(train)
        count = int(self.df(train))
        if self.family.is_linear:
            count += 1  # The residual variance is estimated too.
        by_row = np.full(len(mean), total / len(mean))
        return Likelihood(by_row, count, self.estimates.is_regular, mean, random=random_terms.spans(train))

    def expansion(self, train: Training) -> Expansion:
        """Expand the likelihood about the conditional modes, with the variances of the effects held fixed."""
        from scipy import sparse

        rows = train.predictors
        eta = self.linear_predictor(rows)[0]
        codes, columns = random_terms.coded(self.random, rows)
        effects = []
        for code, z, modes, prior in zip(codes, columns, self.modes, self.priors, strict=True):
            eta = eta + np.einsum("ij,ij->i", z, modes[code])
            variances, axes = np.linalg.eigh(prior)
            standard = z @ (axes * self.sigma * np.sqrt(np.maximum(variances, 0)))
            for column in standard.T:
                effects.append(sparse.csr_matrix((column, (np.arange(len(code)), code))))
        score, information = row_likelihood(self.family, train.response.y).score_and_information(eta)
        weights = train.weights_or_ones() / self.dispersion
        linear = self.linear.at(rows.matrix())
        return Expansion.of_one(
            linear, weights * score, weights * information, effects=sparse.hstack(effects, format="csr")
        )

    def rotated_covariance(self, train: Training) -> Floats | None:
        """Return the covariance of the fixed effects, given the variances of the random ones."""
        if train.is_sample:
            return None
        return self._fixed_covariance(_likelihood(self.family, self.reml, train)[2])

    def _fixed_covariance(self, likelihood: Any) -> Floats:
        return likelihood.coef_covariance(likelihood.parameters(self.roots, self.linear.rotated_coef))

    def results(self, train: Training) -> MixedResults:
        again = _likelihood(self.family, self.reml, train)[2]
        kept = self.linear.basis.kept
        covariance = self._fixed_covariance(again)
        change = self.linear.unrotation()[kept]
        errors = np.sqrt(np.diag(change @ covariance @ change.T))
        if train.is_sample:  # A sandwich would need the chances of sampling at each level of the clusters.
            errors = np.full(len(errors), np.nan)
        params = self.coefficients().dropna()
        covariances = {}
        groupings = {}
        modes: dict[str, list[pd.DataFrame]] = {}
        for term, root, (factor, own) in zip(self.random, self.roots, again.places, strict=True):
            groups = train.predictors.groups(term.part)
            half = self.sigma * term.in_own_columns(root)
            assert groups is not None
            covariances[term.part.name] = pd.DataFrame(half @ half.T, term.names, term.names)
            groupings[term.part.name] = groups.name
            index = pd.Index(groups.levels, name=groups.name)
            values = term.in_own_columns(self.modes[factor][:, own].T).T
            modes.setdefault(groups.name, []).append(pd.DataFrame(values, index, term.names))
        # REML's criterion depends on the scale of the columns, and R states it for the formula's own.
        rescaled = np.linalg.slogdet(change)[1] if self.reml else 0.0
        return MixedResults(
            title=title(self.family if self.alpha is None else NEGATIVE_BINOMIAL, self.reml),
            nobs=len(train.predictors),
            reml=self.reml,
            llf=self._fitted(train)[1] + rescaled,
            params=params,
            bse=pd.Series(errors, params.index),
            sigma=self.dispersion**0.5 if self.family.is_linear else None,
            covariances=covariances,
            random_effects={name: pd.concat(tables, axis=1) for name, tables in modes.items()},
            _groupings=groupings,
            alpha=self.alpha,
        )

    def summary_tables(self, results: object) -> tuple[Table, ...]:
        assert isinstance(results, MixedResults)
        return results._random_tables()


def title(family: Family, reml: bool) -> str:
    if family.is_linear:
        return f"linear mixed model, by {'REML' if reml else 'maximum likelihood'}"
    return f"mixed model: {family}"
