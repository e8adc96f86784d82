"""From a metric's name, such as ``"mse"`` or ``"cost(1, 5)"``, to the metric."""

from __future__ import annotations

import difflib
import re
from dataclasses import replace
from functools import partial

from statcv.base import checks
from statcv.base.errors import StatcvError, listing
from statcv.metrics.builtin import BUILTIN, cost, pinball
from statcv.metrics.naive import mase
from statcv.metrics.spec import MetricSpec
from statcv.metrics.survival import AT_A_TIME, named_at

EXAMPLES = {
    "pinball": "pinball(0.9)",
    "cost": "cost(1, 5)",
    "mase": "mase(12)",
    **{name: f"{name}(365)" for name in AT_A_TIME},
}
_TAKES = {
    "pinball": "the quantile",
    "mase": "the length of the season",
    "cost": "the costs of a false positive and of a false negative",
    **dict.fromkeys(AT_A_TIME, "a time"),
}
_SCIKIT_LEARN = {
    "mean_squared_error": "mse",
    "root_mean_squared_error": "rmse",
    "mean_absolute_error": "mae",
    "median_absolute_error": "median_ae",
    "mean_absolute_percentage_error": "mape",
    "mean_poisson_deviance": "deviance",
    "mean_gamma_deviance": "deviance",
    "brier_score": "brier",
    "roc_auc": "auc",
    "roc_auc_ovr": "auc",
    "matthews_corrcoef": "mcc",
}


def named(given: object) -> MetricSpec:
    text = given.strip().lower() if isinstance(given, str) else ""
    if text in BUILTIN:
        return BUILTIN[text]
    if text == "mase":
        return replace(mase(1), name="mase", label="MASE")
    if (call := re.fullmatch(r"(\w+)\s*(?:\((.*)\))?", text)) and call[1] in EXAMPLES:
        return _with_arguments(call[1], call[2] or "")
    if call and call[1] in BUILTIN:
        raise StatcvError(
            f"The metric {call[1]} takes nothing in brackets. Write {call[1]!r}; for censored times, use "
            "'c_index' or a score at a time, as in 'brier(365)' or 'auc(365)'."
        )
    if ours := _SCIKIT_LEARN.get(text.removeprefix("neg_")):
        raise StatcvError(f"Unknown metric {given!r}. Use {ours!r}; no score is negated.")
    # Only a slip of the keys is matched. Other letters, as in rmsle or smape, may well name another metric.
    slips = [name for name in BUILTIN if set(name) == set(text)]
    if close := slips or difflib.get_close_matches(text.removeprefix("neg_"), BUILTIN, 1, 0.9):
        raise StatcvError(f"Unknown metric {given!r}. Did you mean {close[0]!r}?")
    raise StatcvError(
        f"Unknown metric {given!r}. Choose from {listing([*BUILTIN, *EXAMPLES.values()], 99)}. You "
        "can also write your own with statcv.Metric."
    )


def _with_arguments(name: str, arguments: str) -> MetricSpec:
    try:
        numbers = [float(each) for each in arguments.split(",")]
    except ValueError:
        numbers = []
    if len(numbers) != EXAMPLES[name].count(",") + 1:
        raise StatcvError(f"The metric {name} takes {_TAKES[name]} in brackets, as in {EXAMPLES[name]!r}.")
    text = f"{name}({', '.join(f'{number:.12g}' for number in numbers)})"
    if name in AT_A_TIME:
        return named_at(name, checks.real(numbers[0], f"The time of {name}", 0, ends=name == "brier"))
    if name == "mase":
        season = int(numbers[0]) if numbers[0].is_integer() else numbers[0]
        return mase(checks.whole(season, "The season of mase", 1))
    if name == "pinball":
        loss = partial(pinball, checks.real(numbers[0], "The quantile of pinball", 0, 1, ends=False))
        return MetricSpec(text, text, False, loss, needs="median", responses=("numeric",), id=name)
    false_positive, false_negative = (checks.real(number, "Each cost", 0) for number in numbers)
    loss = partial(cost, false_positive, false_negative)
    if false_positive == false_negative == 0:
        raise StatcvError("Both costs are 0, so no prediction is better than another. Make one positive.")
    return MetricSpec(
        text,
        text,
        greater_is_better=False,
        loss=loss,
        responses=("binary",),
        bounds=(0.0, max(numbers)),
        prices=(false_positive, false_negative),
        id=name,
    )
