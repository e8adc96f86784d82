"""A model fitted to all rows, which predicts new ones."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from statcv.analysis.follow_up.held_out_model import HeldOutModel
from statcv.analysis.follow_up.prediction_intervals import learn_intervals
from statcv.analysis.kept.drift import drift_table
from statcv.analysis.kept.model import KeptModel, pickled_without
from statcv.base import checks
from statcv.base.errors import StatcvError
from statcv.base.notes import warn
from statcv.base.portable import Portable
from statcv.base.progress import shown
from statcv.present.summary.final_model import summarise
from statcv.protocol.capabilities import HasSurvival
from statcv.render.summary import Summary
from statcv.saved import envelope


@dataclass(frozen=True, eq=False, repr=False)
class FinalModel(Portable):
    """A model fitted to all rows. Saved or pickled, it holds none of them but what its lags read."""

    _kept: KeptModel
    _held_out: HeldOutModel | None = None
    """The validation that its prediction intervals are learned from, when they are first needed."""

    @cached_property
    def _with_intervals(self) -> KeptModel:
        if self._held_out is None:
            return self._kept
        try:
            return replace(self._kept, intervals=learn_intervals(self._held_out, self._kept.model))
        except StatcvError as error:
            return replace(self._kept, intervals=error.shared_text)

    def predict(
        self,
        new_data: Any,
        *,
        probabilities: bool = False,
        interval: float | None = None,
        times: float | Iterable[float] | None = None,
    ) -> pd.Series | pd.DataFrame:
        """Predict new rows, from a DataFrame or a file's path, keeping their index and order.

        It gives numbers on the scale that was scored, or class labels; with ``probabilities=True``, one
        column per class. A row that cannot be predicted is left empty. A warning counts such rows, and
        names any new level, any gap that was filled, any value far outside the training range, and any
        predictor that has drifted far, as by a change of units. `drift` measures smaller changes.

        For censored times, `cox` gives a risk score and `aft` the median time. With ``times=[365]`` either
        gives the chance of surviving past each time, in a column labelled with that time. Among competing
        risks it is the chance of the model's ``cause`` by that time.

        A model with lags from forward folds forecasts rows that continue its series, and its own forecasts
        stand in for responses that are not known. It reads the new rows' responses if it was validated one
        step at a time, or if they stop before the last time.

        With ``interval=0.9``, a model from a validated run gives a frame with ``predicted lower upper``. The
        interval covers that share of new rows like the held-out ones. Its width follows their errors, so it
        is wider where they were larger, and it stays within the range of the response.
        """
        if probabilities and interval is not None:
            raise StatcvError("interval= is for numbers, and probabilities= for classes. Give one of them.")
        if probabilities:
            self._kept.response.check_probabilities()
        table = self._all_predictions(new_data, interval, times)
        if interval is not None:
            return table[["predicted", "lower", "upper"]]
        if times is not None:
            return table.drop(columns="predicted").set_axis(self._times(times), axis=1)
        if not probabilities:
            return table["predicted"]
        if table.shape[1] == 1:
            raise StatcvError("This model gives no probabilities. Leave out probabilities=True.")
        return table.drop(columns="predicted")

    @shown("Predicting")
    def _all_predictions(self, new_data: Any, interval: float | None, times: Any = None) -> pd.DataFrame:
        """Return every column that can be predicted, with any interval or survival at ``times``."""
        asked = [] if times is None else self._times(times)
        if interval is None:
            return self._kept.predictions(new_data, times=asked)
        level = checks.real(interval, "interval", 0, 1, ends=False)
        return self._with_intervals.predictions(new_data, level)

    def _times(self, given: Any) -> list[Any]:
        """Return the distinct times that were asked for, as they were written."""
        if not isinstance(self._kept.model.fitted, HasSurvival):
            raise StatcvError(
                "times= is for the survival models, such as statcv.cox and statcv.aft. Leave it out."
            )
        times = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
        if not times:
            raise StatcvError("times= is empty. Give at least one time, as in times=[365].")
        return list({f"{checks.real(time, 'Each time', 0):.12g}": time for time in times}.values())

    @shown("Validating")
    def validate(self, data: Any, metric: Any = None, **options: Any) -> Any:
        """Score the model on rows whose response is known, without fitting it again.

        Parameters
        ----------
        data : DataFrame or path
            Rows that the model was not fitted to.
        metric : str, callable, Metric, list or dict, optional
            As in `statcv.cv`.
        **options
            ``level``, ``cluster``, ``score_weights`` and ``censoring``, as in `statcv.cv`; and
            ``missing="drop"``, to accept the loss of most rows.

        Returns
        -------
        CVResult
            That of ``statcv.cv(model, training_data, test=data)``, but with no training error.

        Examples
        --------
        >>> import statcv
        >>> auto = statcv.datasets.load("auto")
        >>> final = statcv.fit("mpg ~ weight + year", auto[::2])
        >>> round(final.validate(auto[1::2], metric="mae").estimate, 1)
        2.6
        """
        # Every result has a final model, so the module that makes this result can only be named here.
        return import_module("statcv.api.validate").validate(self, data, {"metric": metric, **options})

    @shown("Measuring drift")
    def drift(self, new_data: Any) -> pd.DataFrame:
        """Measure how far each predictor of some new rows has moved from the training rows.

        Parameters
        ----------
        new_data : DataFrame or path
            The rows need no response.

        Returns
        -------
        DataFrame
            One row per predictor, most changed first. ``psi`` is the population stability index of the
            values that are present, over the training rows' tenths or levels. By custom, under 0.1 is a
            small change and over 0.25 a large one; chance alone gives about 10 over the number of new rows.
            ``outside`` is the share of rows beyond the training range or of a new level, and ``missing``
            the share without a value. A column of identifiers has only the last.

        Examples
        --------
        >>> import statcv
        >>> auto = statcv.datasets.load("auto")
        >>> final = statcv.fit("mpg ~ weight + year", auto[auto.year < 80])
        >>> final.drift(auto[auto.year >= 80])["outside"].round(2).to_dict()
        {'year': 1.0, 'weight': 0.0}
        """
        if self._kept.histograms is None:
            raise pickled_without("the training rows' histograms", "measure drift")
        frame, _ = self._kept.new_rows(new_data)
        if not frame.n:
            raise StatcvError("The new data have no rows. Check the file or the filter that produced them.")
        table = drift_table(self._kept.histograms, frame)
        warn(frame.column_notes)
        return table

    @property
    def formula(self) -> str:
        """The text of the formula that was fitted, after any search or selection.

        Fitted to the same rows by the same kind of model, with the same options, it predicts alike.
        """
        if self._kept.formula is None:
            raise StatcvError(
                "This model was stored without its formula's text. See .summary(), or fit it again."
            )
        return self._kept.formula

    @property
    def coefficients(self) -> pd.Series:
        """The coefficients by name. NaN marks a column that was aliased."""
        found = self._kept.model.fitted.coefficients()
        if found is None:
            raise StatcvError(
                "This model has no coefficients. Look at .results(), or at a result's .importance()."
            )
        return found

    @shown("Fitting")
    def results(self) -> Any:
        """The underlying fit: statsmodels results, a tree, a penalised fit, an estimator or your own object.

        It is for inspection, and its own ``predict`` takes a design matrix. statsmodels' results hold the
        training rows, so a saved or pickled model cannot give them. If you need them, pickle them yourself.
        """
        results = self._kept.details.results
        if results is None:
            raise StatcvError(
                "These results need the training rows, which a model does not hold if it was saved, pickled "
                "or fitted to a Dask DataFrame. Use .coefficients or .summary(), or fit it to rows in memory."
            )
        return results

    def plot(self, ax: Any = None, *, term: str | None = None) -> Any:
        """Draw an additive model's smooths, a panel for each, and return the first's matplotlib axes.

        ``term`` picks one, as ``"s(x)"``. The bands are 95% pointwise intervals. Like the coefficients'
        standard errors, they are given only where the rows are independent and nothing was tuned or imputed.
        """
        if not self._kept.model.smooths:
            raise StatcvError(
                "This model has no smooths to draw. Add a term such as s(x), or see .results()."
            )
        return self.results().plot(ax, term=term, bands=self._kept.has_standard_errors)

    def summary(self) -> Summary:
        """The model, the rows, what it chose, and its coefficients."""
        return summarise(self._kept)

    @shown("Saving")
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, without its training rows, for `statcv.load` to open.

        An estimator, an imputer or a function of your own is embedded as a pickle. Such a file opens only
        with ``trusted=True``, and so does one with a term that is not known to be safe.
        """
        from statcv.saved.model.document import write_model  # it imports every kind of model

        envelope.write(write_model(self._with_intervals.without_rows()), path)

    def _state(self) -> dict[str, Any]:
        return {"_kept": self._with_intervals.without_rows(), "_held_out": None}

    def __repr__(self) -> str:
        return self.summary().as_text()

    def _repr_html_(self) -> str:
        return self.summary().as_html()
