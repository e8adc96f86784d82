"""The migration of final models that release 6bd1b2a pickled.

That release's modules are gone. So each of its objects is unpickled as an inert `_Old`, which has only the
name of its class and its attributes, and is then made into today's object.
"""

from __future__ import annotations

import io
import math
import pickle
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import IO, Any

import numpy as np
import pandas as pd

from statcv.analysis.kept.details import Details
from statcv.analysis.kept.model import KeptModel, pickled_without
from statcv.analysis.kept.new_rows import TrainingColumns
from statcv.base.errors import StatcvError
from statcv.base.notes import Note
from statcv.data.column import Column
from statcv.data.conforming import ColumnType
from statcv.data.reading import Reading
from statcv.engine.adjustments import ByThreshold
from statcv.engine.fit import OneClass
from statcv.engine.fitted_model import FittedModel
from statcv.engine.rescaling import Residuals, ToOriginalScale
from statcv.formula.design import relearning
from statcv.formula.design.encoder import Encoder
from statcv.formula.design.imputation import Imputation, Typical
from statcv.formula.design.missing import Missing
from statcv.formula.design.right_side import RightSide
from statcv.formula.functions import dates, expression, factors, namespace, restricted_splines, transforms
from statcv.formula.functions.values import Levels, Numbers
from statcv.models.external.custom import CustomFit
from statcv.models.external.estimator import EstimatorFit
from statcv.models.external.tree_fit import TreeFit
from statcv.models.glm.absorbed import AbsorbedFit
from statcv.models.glm.penalised import ElasticNetFit
from statcv.models.glm.quantile import QuantileFit, QuantileResults
from statcv.models.glm.regression import RegressionFit
from statcv.models.glm.robust import RobustFit
from statcv.models.likelihood.beta import BetaFit
from statcv.models.likelihood.multinomial import MultinomialFit
from statcv.models.likelihood.negative_binomial import NegativeBinomialFit
from statcv.models.likelihood.ordinal import OrdinalFit
from statcv.models.likelihood.zeros import TwoPartFit
from statcv.models.shared import restated
from statcv.models.shared.estimates import Estimates, LinearPredictor
from statcv.models.shared.results import LikelihoodResults
from statcv.models.shared.standardised import PenalisedResults
from statcv.models.structured.additive_fit import AdditiveFit
from statcv.models.structured.mixed_fit import MixedFit
from statcv.models.structured.mixed_results import MixedResults
from statcv.models.structured.random_terms import RandomTerm
from statcv.models.structured.smooth_terms import SmoothTerm
from statcv.models.structured.smooths import Curve
from statcv.models.survival.aft import AftFit
from statcv.models.survival.baseline import BaselineHazard
from statcv.models.survival.cox_fit import CoxFit
from statcv.numerics.families import Family
from statcv.numerics.linear.basis import Basis
from statcv.numerics.linear.splines import Curves
from statcv.numerics.solvers.pruning import Nodes
from statcv.partitioned.fitting import LinearFit
from statcv.protocol.training import Part
from statcv.render.smooths import AdditiveResults, Axis, SmoothCurve
from statcv.render.tree import PrunedTree, TreeNode
from statcv.responses.categorical import AsLabels
from statcv.responses.classes import Classes, Ordered
from statcv.responses.numbers import AsNumbers, Numeric
from statcv.responses.response import Decision
from statcv.responses.scales import ResponseScale
from statcv.responses.survival import AsSurvival, Survival
from statcv.responses.trials import Trials

_FINAL_MODELS = ("statcv.results.follow_up.final.FinalModel", "statcv.partitioned.results._PartitionedFinal")
_FORMULA_MODULES = {
    "statcv.formula.functions": namespace,
    "statcv.formula.factors": factors,
    "statcv.formula.dates": dates,
    "statcv.formula.expression": expression,
    "statcv.formula.transforms": transforms,
    "statcv.formula.restricted_splines": restricted_splines,
    "statcv.formula.relearning": relearning,
    "statcv.models.restated": restated,
}
"""The modules whose functions and classes have only moved. Two private classes have become public."""


class _Old:
    """An object of the old release. If it was a named tuple, ``arguments`` has its items."""

    name_of_class: str
    unpickle: Callable[[bytes], Any]

    def __new__(cls, *arguments: Any) -> _Old:
        made = super().__new__(cls)
        vars(made)["arguments"] = arguments
        return made

    def __setstate__(self, state: bytes | dict[str, Any]) -> None:
        vars(self).update(self.unpickle(state) if isinstance(state, bytes) else state)

    def __getattr__(self, name: str) -> Any:
        """Refuse an attribute that the old object lacks. This tells mypy that it may have any other."""
        raise AttributeError(name)


class _OldFinal(_Old):
    """An old final model, which turns into today's as soon as it is whole, wherever in the pickle it is."""

    final: Callable[[KeptModel], Any]

    def __setstate__(self, state: bytes | dict[str, Any]) -> None:
        super().__setstate__(state)
        final = self.final(_kept_model(self))
        self.__dict__ = vars(final)
        self.__class__ = type(final)


class OldUnpickler(pickle.Unpickler):
    """An unpickler that knows the old release's names. ``final`` makes a final model of today."""

    def __init__(
        self, file: IO[bytes], final: Callable[[KeptModel], Any], is_in_old_model: bool = False
    ) -> None:
        super().__init__(file)
        self.final = final
        self.is_in_old_model = is_in_old_model

    def find_class(self, module: str, name: str) -> Any:
        if not module.startswith("statcv."):
            return super().find_class(module, name)
        if f"{module}.{name}" in _FINAL_MODELS:
            return self._stand_in(_OldFinal, name)
        if not self.is_in_old_model:
            if module.startswith(("statcv.results.", "statcv.partitioned.results")):
                raise StatcvError(
                    "It is a whole run that an earlier release pickled, and only final models open from such "
                    "pickles. Open it with that release, and keep its .final, or the file from its .save()."
                )
            return super().find_class(module, name)
        if name in ("Expression", "Memory") or module not in _FORMULA_MODULES:
            return self._from_other_module(name)
        moved = _FORMULA_MODULES[module]
        return getattr(moved, name, None) or getattr(moved, name.removeprefix("_"))

    def _from_other_module(self, name: str) -> Any:
        package = import_module("statcv")
        if name.islower() and name in package.__all__:  # A user's own function may call statcv.
            return getattr(package, name)
        return self._stand_in(_Old, name)

    def _stand_in(self, base: type[_Old], name: str) -> type[_Old]:
        def unpickle(state: bytes) -> Any:
            return OldUnpickler(io.BytesIO(state), self.final, is_in_old_model=True).load()

        attributes = {
            "name_of_class": name,
            "unpickle": staticmethod(unpickle),
            "final": staticmethod(self.final),
        }
        return type(name, (base,), attributes)


def _today(value: Any) -> Any:
    """Return today's form of any value that an old model holds."""
    if isinstance(value, _Old):
        if value.name_of_class in _SAME_ATTRIBUTES:
            return _with_attributes(_SAME_ATTRIBUTES[value.name_of_class], value)
        return _CHANGED[value.name_of_class](value)
    if type(value) in (list, tuple):
        return type(value)(map(_today, value))
    if type(value) is dict:
        return {key: _today(item) for key, item in value.items()}
    return value


def _fields(old: _Old, names: str) -> dict[str, Any]:
    """Return today's form of the attributes whose ``names`` are given, with spaces between them."""
    return {name: _today(getattr(old, name)) for name in names.split()}


def _with_attributes(kind: type, old: _Old) -> Any:
    """Make an object whose class has kept its attributes, less what was only cached or said at the time."""
    if issubclass(kind, tuple):
        return kind(*_today(old.arguments))
    held = {name: value for name, value in vars(old).items() if name not in ("arguments", "layout")}
    for name, empty in (("diagnostics", ()), ("layouts", {})):
        if name in held:
            held[name] = empty
    made: object = object.__new__(kind)
    vars(made).update(_today(held))
    return made


def _kept_model(old: _Old) -> KeptModel:
    model = FittedModel(
        _today(old._model.encoder), _today(old._model.fitted), tuple(map(_adjustment, old._model.adjustments))
    )
    # Such a model took its text just as it was written.
    types = {
        name: ColumnType(kind, reading=Reading(text=(name,))) for name, kind in old._columns.kinds.items()
    }
    results = _today(getattr(old, "_results", None))
    if isinstance(model.fitted, LinearFit) and model.fitted.alphas is not None:
        results = model.fitted.results()
    return KeptModel(
        model=model,
        columns=TrainingColumns(types, old._columns.ranges, old._columns.filled),
        response=_today(old._response),
        decision=Decision(*old._rule),
        facts=old._facts,
        notes=tuple(map(Note, old._notes)),
        has_standard_errors=old._has_standard_errors,
        details=Details(standard_errors=old._standard_errors, results=results),
        intervals=str(pickled_without("its held-out errors", "give a prediction interval")),
    )


def _adjustment(old: partial[Any]) -> Any:
    """Return the step after a fit, which used to be a function with its first arguments given."""
    name = old.func.__name__
    if name == "_restored":
        transform, residuals, _ = old.args
        return ToOriginalScale(_today(transform), tuple(Residuals(each, None) for each in residuals))
    if name == "_as_numbers":
        return AsNumbers(old.args[0], old.keywords.get("is_quantile", False))
    steps: dict[str, type] = {"decided": ByThreshold, "_as_labels": AsLabels, "_as_shared": AsSurvival}
    return steps[name](*old.args)


def _estimates(*parts: _Old, extras: Any = ()) -> Estimates:
    linear = tuple(LinearPredictor(**_fields(part, "names basis rotated_coef")) for part in parts)
    return Estimates(linear, extras=np.array(extras, dtype=float))


def _linear(kind: type, names: str) -> Callable[[_Old], Any]:
    """Return the migration of a fit that has one linear predictor, and has kept these other attributes."""
    return lambda old: kind(_estimates(old), **_fields(old, names))


def _regression(old: _Old) -> RegressionFit:
    return RegressionFit(_estimates(old), solver=old.method.solver, **_fields(old, "family dispersion"))


def _penalised(old: _Old) -> ElasticNetFit:
    return ElasticNetFit(
        intercepts=old.path.intercepts,
        slopes=old.path.slopes,
        dispersions=np.array(old.dispersions),
        **_fields(old, "family names has_intercept centre"),
    )


def _two_part(old: _Old) -> TwoPartFit:
    estimates = _estimates(old.count, old.zero, extras=[math.log(old.alpha)] if old.alpha else [])
    return TwoPartFit(
        estimates, is_hurdle=old.method.is_hurdle, has_alpha=old.method.family.name != "poisson"
    )


def _cox(old: _Old) -> CoxFit:
    baseline = BaselineHazard(
        known_until=np.full(len(old.last), np.inf),
        **_fields(old, "cells shares last levels event_times event_strata log_jumps"),
    )
    return CoxFit(
        _estimates(old), baseline=baseline, **_fields(old, "centre mean_offset anchors horizons is_checked")
    )


def _aft(old: _Old) -> AftFit:
    names = {"extreme_value": "weibull", "normal": "lognormal", "logistic": "loglogistic"}
    if old.has_scale:
        distribution = names[old.error.__name__]
        estimates = _estimates(old, extras=[math.log(old.scale)])
    else:
        distribution = "exponential"
        estimates = _estimates(old)
    return AftFit(estimates, distribution=distribution, **_fields(old, "last horizons is_checked"))


def _mixed(old: _Old) -> MixedFit:
    kept = _fields(old, "family reml random roots priors modes sigma dispersion deviance")
    return MixedFit(_estimates(old), new_clusters="typical_link", **kept)


def _smooth(old: _Old) -> Curve:
    kept = _fields(old, "middle powers curves penalties centre levels shares")
    return Curve(term=_today(old.written), half_range=old.half, training_rows=0, **kept)


def _tree(old: _Old) -> TreeFit:
    return TreeFit(
        nodes=Nodes(old.nodes.left, old.nodes.right, old.nodes.risk),
        features=old.tree.feature.copy(),
        thresholds=old.tree.threshold.copy(),
        row_counts=old.tree.n_node_samples.copy(),
        **_fields(old, "classes alphas shift stretch values"),
    )


def _likelihood_results(old: _Old) -> LikelihoodResults:
    covariance = pd.DataFrame(old._covariance, old.params.index, old.params.index)
    return LikelihoodResults(covariance=covariance, **_fields(old, "params llf converged"))


def _survival_results(old: _Old) -> LikelihoodResults:
    return LikelihoodResults(
        converged=True, are_log_ratios=True, **_fields(old, "params covariance llf baseline")
    )


def _weighted_multinomial_results(old: _Old) -> LikelihoodResults:
    """Those results had standard errors, but no covariances between the estimates."""
    names = [f"{label}: {name}" for label in old.params.columns for name in old.params.index]
    covariance = np.full((len(names), len(names)), np.nan)
    np.fill_diagonal(covariance, np.ravel(old.bse, order="F") ** 2)
    return LikelihoodResults(
        covariance=pd.DataFrame(covariance, names, names), converged=True, **_fields(old, "params llf")
    )


_SAME_ATTRIBUTES: dict[str, type] = {
    **{
        kind.__name__: kind
        for kind in (
            *(Encoder, RightSide, Imputation, Typical, Missing, Levels, Numbers, Part, Family, Basis, Curves),
            *(
                expression.Expression,
                expression.Memory,
                OneClass,
                EstimatorFit,
                CustomFit,
                LinearFit,
                RandomTerm,
            ),
            *(PenalisedResults, QuantileResults, MixedResults, AdditiveResults, Axis, PrunedTree),
        )
    },
    "Written": SmoothTerm,
    "Curve": SmoothCurve,
    "Branch": TreeNode,
    "Transform": ResponseScale,
}
"""The classes that have at most moved or been renamed, by their old names."""
_CHANGED: dict[str, Callable[[_Old], Any]] = {
    "Column": lambda old: Column(old.name, old.values, old.text),
    "Numeric": lambda old: Numeric(old.name, old.y),
    "Classes": lambda old: Classes(old.name, old.y, old.classes),
    "Ordered": lambda old: Ordered(old.name, old.y, old.classes),
    "Trials": lambda old: Trials(old.name, old.y, old.classes, trials=old.trials),
    "Survival": lambda old: Survival(old.name, old.y, event=old.event),
    "RegressionFit": _regression,
    "AbsorbedFit": _linear(
        AbsorbedFit, "family dispersion factor levels centre effects gaps place has_intercept"
    ),
    "NegativeBinomialFit": _linear(NegativeBinomialFit, "family dispersion"),
    "QuantileFit": _linear(QuantileFit, "q"),
    "RobustFit": _linear(RobustFit, "norm"),
    "MultinomialFit": _linear(MultinomialFit, "classes present"),
    "OrdinalFit": lambda old: OrdinalFit(
        _estimates(old, extras=old.cuts), **_fields(old, "link classes present")
    ),
    "BetaFit": lambda old: BetaFit(_estimates(old, extras=[math.log(old.precision)])),
    "TwoPartFit": _two_part,
    "ElasticNetFit": _penalised,
    "CoxFit": _cox,
    "AftFit": _aft,
    "MixedFit": _mixed,
    "AdditiveFit": lambda old: AdditiveFit(
        **_fields(old, "family names smooths basis sizes coef ridges edf total_df dispersion")
    ),
    "Smooth": _smooth,
    "TreeFit": _tree,
    "Estimates": _likelihood_results,
    "SurvivalResults": _survival_results,
    "WeightedResults": _weighted_multinomial_results,
}
"""How to make today's object from one of each other class."""
