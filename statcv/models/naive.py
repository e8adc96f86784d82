"""The naive forecast, as a model whose one predictor is a lag of the response."""

from __future__ import annotations

from dataclasses import dataclass

from statcv.base import checks
from statcv.base.errors import StatcvError
from statcv.formula.model import FormulaModel
from statcv.formula.parse.source import Formula
from statcv.formula.parse.tokens import quote
from statcv.protocol.method import FitControl, Fitted, Method
from statcv.protocol.model import Model
from statcv.protocol.training import Predictors, Training
from statcv.responses.prediction import Prediction
from statcv.responses.response import Response


@dataclass(frozen=True, eq=False)
class Naive(Method):
    season: int
    by: str | None

    needs_predictors = True
    is_regression = False

    def title(self, response: Response) -> str:
        return "seasonal naive forecast" if self.season > 1 else "naive forecast"

    def fit(self, train: Training, control: FitControl) -> Fitted:
        return NaiveFit()


@dataclass
class NaiveFit(Fitted):
    """It learns nothing."""

    def predict(self, new: Predictors) -> Prediction:
        return Prediction(mean=new.matrix()[:, -1])

    def results(self, train: Training) -> object:
        raise StatcvError("The naive forecast copies an earlier value, so it has no fit to inspect.")


@dataclass(frozen=True, eq=False, repr=False)
class _NaiveModel(FormulaModel):
    response: str = ""

    @property
    def first_argument(self) -> str:
        return self.response

    def name(self, detailed: bool = False) -> str:
        assert isinstance(self.method, Naive)
        arguments = [self.response]
        if self.method.season > 1:
            arguments.append(f"season={self.method.season}")
        if self.method.by is not None:
            arguments.append(f"by={self.method.by}")
        return f"naive({', '.join(arguments)})"


def naive(response: str, season: int = 1, by: str | None = None) -> Model:
    """The naive forecast: the last value seen, or that of one season before. It needs forward folds.

    Parameters
    ----------
    response : str
        The name of a column of numbers.
    season : int
        The number of times in a season, such as 12 for months.
    by : str, optional
        In a panel, the column that tells the series apart.

    Examples
    --------
    >>> import statcv
    >>> plan = statcv.folds.forward("date", initial=160, horizon=4)
    >>> macro = statcv.datasets.load("macro")
    >>> round(statcv.cv(statcv.naive("unemployment"), macro, folds=plan, metric="mae").estimate, 2)
    0.37
    """
    method = Naive(checks.whole(season, "season", 1), by)
    if isinstance(response, Formula):  # as a saved run has it
        response = response.text
    if not isinstance(response, str) or not isinstance(by, str | None):
        raise StatcvError("naive takes the names of columns, as in naive('sales', season=12, by='store').")
    if "~" in response:
        left = response.partition("~")[0].strip()
        raise StatcvError(f"naive takes the name of a column, not a formula. Write naive({left!r}).")
    within = "" if by is None else f".groupby({quote(by)})"
    text = f"{quote(response)} ~ {quote(response)}{within}.shift({season})"
    return _NaiveModel("naive", Formula(text, {}), method, response=response)
