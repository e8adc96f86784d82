"""A model bound to the rows of a run: what the fold loop fits."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from statcv.base.arrays import Floats
from statcv.base.errors import StatcvError
from statcv.base.notes import Diagnostic, Note
from statcv.data.frame import Rows
from statcv.engine.adjustments import ByThreshold, KeepLabels
from statcv.engine.fit import FoldFit, OneClass, fitted_model
from statcv.engine.rescaling import Rescaling
from statcv.engine.scoring import RunControl
from statcv.engine.shortcut import Shortcut
from statcv.folds.splits import Splits, Subset
from statcv.formula.model import FormulaModel
from statcv.formula.model_frame import Binding, ModelFrame, Origin, Request, bind_frame
from statcv.numerics.families import Family
from statcv.protocol.capabilities import HasShortcut, PathMethod
from statcv.protocol.method import Fitted, Method
from statcv.protocol.model import Model
from statcv.responses.response import Response

_LACKING = "The training rows of {folds} lack class {items}, which gets probability 0 there."


@dataclass(frozen=True, eq=False, kw_only=True)
class BoundModel(ABC):
    """A model that has been matched to the rows of a run, and can be fitted to any training set of them.

    It is one formula with its method, or a procedure that chooses among other bound models. ``response`` is
    on the scale that is scored. ``title`` is the kind of fit, such as ``"OLS"``.
    """

    response: Response
    description: str
    title: str
    predicts: frozenset[str]
    notes: list[Note]
    origin: Origin | None
    family: Family | None
    is_weighted: bool
    frequencies: Floats | None
    rescaling: Rescaling | None = None
    threshold: float | None = None
    """A threshold that tuning chose for it."""
    default_metric: str = ""
    """The name of its default metric, if not the usual one for its response."""
    followed_until: float = math.inf
    """For a model of censored times that was fitted before, a time to which its rows were followed."""

    @property
    @abstractmethod
    def members(self) -> list[SingleModel]:
        """The models of one formula that it may fit: itself, or all the candidates of a search."""

    @property
    def submodels(self) -> list[BoundModel]:
        """The models that it is directly made of, which may be procedures too. One formula has none."""
        return []

    def with_submodels(self, change: Callable[[BoundModel], BoundModel]) -> BoundModel:
        """Return the same procedure, with ``change`` applied to each of its `submodels`."""
        return self

    def kept_baseline(self) -> BoundModel | None:
        """Return the model with no predictors, if that was fitted before and cannot be made from this one."""
        return None

    def lend_threshold(self, other: BoundModel) -> BoundModel:
        """Return ``other`` with a threshold that is set, or chosen, in the way that this model's is."""
        return replace(other, threshold=self.threshold)

    @property
    def has_own_threshold(self) -> bool:
        """Whether it chooses the threshold for its classes."""
        return self.threshold is not None or any(each.method.has_own_threshold for each in self.members)

    @property
    def has_likelihood(self) -> bool:
        """Whether its fit maximises one likelihood, with no penalty and no choice among models."""
        return False

    @property
    def distribution_form(self) -> str:
        """How its distribution departs from that of its family, as by extra zeros, if that is fixed."""
        return ""

    @property
    def fit_count(self) -> int:
        """Roughly how many fits of its members it takes to fit it once."""
        return 1

    @abstractmethod
    def fit_own_scale(self, train: Subset, control: RunControl) -> FoldFit:
        """Fit it to some rows, to predict the response as its formula writes it."""

    @abstractmethod
    def in_order(self, response: Response) -> BoundModel:
        """Return the model with ``response``, which is its own with the classes in another order."""

    def shortcut(self, splits: Splits, control: RunControl) -> Shortcut | None:
        """Return a way to all these folds at once, if it may have one."""
        return None

    def may_take_shortcut(self, splits: Splits) -> bool:
        """Whether one decomposition may give all the folds, with no more work for each."""
        return False

    def warm_start(self, splits: Splits, control: RunControl) -> Fitted | None:
        """Return the fit to all rows, if the folds are quicker to fit when they start from it."""
        return None

    def split_path(self, rows: Subset, df: Floats) -> tuple[Sequence[BoundModel], Mapping[str, Any]]:
        """Return a model for each candidate that one fit gives, and columns that describe them.

        There are several only along a path of penalties. ``df`` has the size of each on these ``rows``.
        """
        return [self], {}

    def fit(self, train: Subset, control: RunControl) -> FoldFit:
        """Fit it to some rows, to predict the response as it is scored."""
        fit = self.fit_own_scale(train, control)
        if self.threshold is not None:
            return fit.adjusted(ByThreshold(control.positive, self.threshold))
        if self.rescaling is None:
            return fit
        return self.rescaling.applied(fit, control.wanted)


class Procedure(Model):
    """A recipe that chooses among other models inside each training set."""

    @abstractmethod
    def bind(self, request: Request) -> Binding[BoundModel]: ...


@dataclass(frozen=True, eq=False)
class SingleModel(BoundModel):
    """One formula and the method that fits it."""

    frame: ModelFrame
    method: Method

    @property
    def members(self) -> list[SingleModel]:
        return [self]

    @property
    def has_likelihood(self) -> bool:
        return self.method.has_likelihood

    @property
    def distribution_form(self) -> str:
        return self.method.form

    def fit_own_scale(self, train: Subset, control: RunControl) -> FoldFit:
        classes = self.frame.modelled_response.classes
        method = self.method
        if self.frame.models_first_class:
            control = replace(control, positive=1)
        if (
            classes
            and "probability" not in self.predicts
            and control.scoring.options.threshold not in (None, 0.5)
        ):
            raise StatcvError("threshold= needs probabilities, which this model lacks. Leave it out.")
        encoded = self.frame.training_rows(train)
        training = self.frame.with_response(encoded)
        present = training.response.present_classes()
        if len(present) == 1 and not method.fits_one_class:
            count = len(method.alphas) if isinstance(method, PathMethod) else 1
            fitted: Fitted = OneClass(present[0], len(classes), self.predicts, count)
        else:
            fitted = method.fit(training, control)
        if lacking := tuple(repr(label) for code, label in enumerate(classes) if code not in present):
            fitted.diagnostics = (
                *fitted.diagnostics,
                Diagnostic(_LACKING, items=lacking, code="class_lacking"),
            )
        if imputation := encoded.columns.imputation:
            fitted.diagnostics = (*fitted.diagnostics, *imputation.diagnostics)
        if fitted.terms is not None:
            encoded = encoded.with_terms(fitted.terms)
        fit = FoldFit(fitted_model(self.frame, encoded.columns, fitted), self.frame, encoded)
        if method.has_own_threshold and control.scoring.options.threshold is None:
            return fit.adjusted(KeepLabels())
        return fit

    def in_order(self, response: Response) -> BoundModel:
        return replace(self, response=response, frame=replace(self.frame, response=response))

    def warm_start(self, splits: Splits, control: RunControl) -> Fitted | None:
        if self.method.starts_from_full_fit and len(splits) > 1:
            return self.fit(splits.whole, control).fitted
        return None

    def split_path(self, rows: Subset, df: Floats) -> tuple[Sequence[BoundModel], Mapping[str, Any]]:
        method = self.method
        if not isinstance(method, PathMethod):
            return [self], {}
        models = [replace(self, method=method.along([alpha])) for alpha in method.alphas]
        return models, method.path_columns(self.frame.training(rows), df)

    def may_take_shortcut(self, splits: Splits) -> bool:
        side = self.frame.right_side
        return not (self.rescaling or side.absorbs) and self._has_shortcut(splits) and side.has_fixed_span

    def _has_shortcut(self, splits: Splits) -> bool:
        series = self.frame.series
        if series is not None and splits.origins is not None and splits.origins.furthest > series.nearest:
            return False
        is_plain = not (splits.external or splits.bootstrap) and self.threshold is None
        return is_plain and isinstance(self.method, HasShortcut)

    def shortcut(self, splits: Splits, control: RunControl) -> Shortcut | None:
        if not (control.allow_shortcut and self._has_shortcut(splits)):
            return None
        return Shortcut(self.frame, cast(HasShortcut, self.method), self.rescaling, splits, control)


def bind(model: Model, request: Request) -> Binding[BoundModel]:
    """Match a model to the data of a run."""
    if isinstance(model, Procedure):
        return model.bind(request)
    assert isinstance(model, FormulaModel)
    binding = bind_frame(model, request)

    def build(rows: Rows) -> BoundModel:
        frame, method = binding.build(rows)
        text, title = frame.describe(method)
        return SingleModel(
            frame,
            method,
            response=frame.response,
            description=f"{text} ({title})",
            title=title,
            predicts=method.predicts(frame.response),
            notes=frame.notes,
            origin=frame.origin,
            family=method.family,
            is_weighted=frame.task.is_weighted,
            frequencies=frame.frequencies,
            default_metric=method.default_metric,
        )

    return Binding(binding.columns, build, binding.optional)
