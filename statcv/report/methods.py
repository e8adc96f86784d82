"""A paragraph for a paper's methods section, true of the run that it describes."""

from __future__ import annotations

import math

from statcv.api.results.base import Result
from statcv.api.results.comparison import Comparison
from statcv.api.results.tuning import TuneResult
from statcv.api.results.validation import CVResult
from statcv.base.errors import counted, listing
from statcv.metrics.builtin import builtin_of
from statcv.metrics.estimate import MetricEstimate
from statcv.metrics.scoring import Scorer
from statcv.present.views.kinds import view_of
from statcv.render import numbers
from statcv.saved.values import Json

_METRICS = {
    "mse": "mean squared error (MSE)",
    "rmse": "root mean squared error (RMSE)",
    "sse": "sum of squared errors (SSE)",
    "mae": "mean absolute error (MAE)",
    "r2": "share of variance explained (R²)",
    "median_ae": "median absolute error",
    "mer": "misclassification error rate (MER)",
    "auc": "area under the ROC curve (AUC)",
    "mape": "mean absolute percentage error (MAPE)",
    "mase": "mean absolute scaled error (MASE), with the naive error of each fold's training rows",
    "mcc": "Matthews correlation coefficient (MCC)",
    "rps": "ranked probability score (RPS)",
    "partial_likelihood": "gain in the log partial likelihood for each row, over no predictors",
    "c_index": "concordance index of Harrell (C index), over pairs of rows from the same fold",
    "deviance": "mean unit deviance",
    "log_score": "log score (mean negative log predictive density)",
}
_BOOTSTRAP = {
    "optimism": "The estimate was the score on the training rows, less Efron's estimate of its optimism.",
    "632+": "The estimate was Efron and Tibshirani's .632+ blend of the training and out-of-bag scores.",
    "out_of_bag": "Each fit was scored on the rows that its resample left out.",
}
_FACTOR = (
    "multiplied by (n + P)/(n − P), where P counts parameters, as a heuristic allowance for the training "
    "rows that folds share"
)
_REFITTING = (
    ", or, where that gave more, increased by a heuristic term for how the difference in loss varied among "
    "the folds' fits"
)
_INTERVALS = {
    "loss": "uses Hall's correction for skewness",
    "rate": "is Wilson's, on the effective number of rows",
}


def paragraph(result: Result, origin: Json) -> str:
    """Return the methods paragraph. ``origin`` is the result's provenance."""
    if isinstance(result, Comparison):
        subject, body = _comparison(result)
    elif isinstance(result, TuneResult):
        subject, body = _tuning(result)
    else:
        assert isinstance(result, CVResult)
        subject, body = _validation(result)
    versions = origin["versions"]
    software = (
        f"The analysis used statcv {versions['statcv']} with statsmodels {versions['statsmodels']}, "
        f"scikit-learn {versions['scikit-learn']} and Python {versions['python']}."
    )
    return " ".join(filter(None, [subject, *_design(result), *body, software]))


def _design(result: CVResult | Comparison | TuneResult) -> list[str]:
    info = result._info
    splits = info.scorer.splits
    observed = info.scorer.observed
    dropped = info.n_given - result.n
    left_out = f", after dropping {counted(dropped, 'row')} with missing values" if dropped else ""
    response = observed.response
    said = [
        f"It used {counted(result.n, 'row')}{left_out} (folds: {splits.description}).",
        "Each fit used the training rows of its fold, and was scored on the held-out rows.",
    ]
    if splits.bootstrap:
        said[1] = f"The whole fit was repeated in each resample. {_BOOTSTRAP[splits.bootstrap]}"
    if splits.is_table_of_counts:
        said.append(f"The rows were counts of {splits.count:,.0f} observations, each scored as one.")
    said += [note.text for note in result._notes if note.code == "missing"]
    if any(note.code == "smearing" for note in result._notes):
        said.append(
            f"Predictions of a transformed response were returned to the scale of {response.name} by Duan's "
            "smearing over each fold's training residuals (their median, for absolute errors)."
        )
    said += view_of(info.scorer).on_rows()
    if observed.score_weights is not None:
        said.append("Held-out rows were weighted in the scoring.")
    return said


def _kind(result: Result) -> str:
    if result._info.scorer.splits.bootstrap:
        return "bootstrap validation"
    return "cross-validation"


def _scoring(scorer: Scorer, score: MetricEstimate) -> list[str]:
    splits = scorer.splits
    view = view_of(scorer)
    if splits.bootstrap:
        how = "with its uncertainty taken from the out-of-bag rows"
    elif len(splits) == 1:
        how = "computed on the held-out rows"
    else:
        how = "computed over all held-out rows at once" if score.is_pooled else "averaged over the folds"
    repeats = " and then averaged over the repeats" if len(splits.repeats) > 1 else ""
    criterion = _METRICS.get(score.metric_id, score.label)
    return [f"The criterion was the {criterion}{view.scale}, {how}{repeats}.", *view.on_scoring(score)]


def _errors(scorer: Scorer, score: MetricEstimate, paired: bool) -> str:
    splits = scorer.splits
    subject = "Standard errors"
    if score.method == "folds":
        return f"{subject} came from the spread over folds, with the correction of Nadeau and Bengio."
    if score.method == "jackknife":
        return f"{subject} came from a jackknife over blocks of held-out rows, with its variance {_FACTOR}."
    is_squared = score.root or score.metric_id == "r2"
    losses = f"held-out {'squared errors' if is_squared else 'losses'}"
    losses = "held-out rows' influence values" if score.method == "influence" else losses
    losses = f"paired differences of the {losses}" if paired else losses
    units = {
        "row": "taking rows as independent",
        "group": "clustered by group",
        "block": "clustered by spatial block",
        "time": "allowing for serial dependence by an equal-weighted cosine estimate",
    }[splits.unit]
    is_plain = splits.external or (score.method == "influence" and len(splits) == 1)
    factor = "" if is_plain else f"; the variance was {_FACTOR}"
    if paired and scorer.methods == 1 and score.method == "rate":
        factor += "; for this 0/1 loss, the factor was at least 2"
    if paired and scorer.methods > 1 and splits.train_on_each_other:
        factor += _REFITTING
    repeats = " Variances were averaged over the repeats, not divided by their number."
    return f"{subject} came from the {losses}, {units}{factor}.{repeats if len(splits.repeats) > 1 else ''}"


def _validation(result: CVResult) -> tuple[str, list[str]]:
    scorer = result._info.scorer
    score = result._scores[0]
    metric = builtin_of(score.metric_id)
    is_share = score.method == "influence" and metric is not None and metric.bounds == (0, 1)
    kind = _INTERVALS.get("rate" if is_share else score.method, "is based on Student's t")
    inference = [
        _errors(scorer, score, paired=False),
        f"The {numbers.percent(scorer.level)} interval {kind}.",
    ]
    subject = f"The predictive performance of {result._description} was estimated by {result._info.noun}."
    return subject, [*_scoring(scorer, score), *(inference if math.isfinite(score.se) else ())]


def _comparison(result: Comparison) -> tuple[str, list[str]]:
    failed = f" {counted(len(result.failed), 'other model')} could not be fitted." if result.failed else ""
    if len(result.results) == 1:
        subject, body = _validation(result.results[result.best])
        return subject, [*body, failed.strip()]
    scorer = result._info.scorer
    score = result.results[result.best]._scores[0]
    models = [each._description for each in result.results.values()]
    named = "; ".join(models) if len(models) <= 8 else listing(models, 4)
    test = "Each model was compared with the best by a two-sided paired t test"
    if len(models) > 2 and scorer.methods == 1:
        test += ", Holm-adjusted over all pairs of models"
    elif len(models) > 2:
        test = (
            "Models were eliminated by the model confidence set of Hansen, Lunde and Nason, with the "
            "range of the paired t statistics and a Gaussian multiplier bootstrap"
        )
    subject = f"A {_kind(result)} on shared rows and folds compared {counted(len(models), 'model')}: {named}."
    return subject + failed, [
        *_scoring(scorer, score),
        _errors(scorer, score, paired=True),
        f"{test}; those not shown to be worse at the {numbers.percent(1 - scorer.level)} level form the "
        "best set.",
        f"The {numbers.percent(scorer.level)} intervals for the differences are not adjusted.",
        _correction(result),
    ]


def _correction(result: Comparison | TuneResult) -> str:
    if "Winner" not in dict(result.summary().facts):
        return "The winner's score is optimistic, since it was selected on the same folds."
    if result._info.scorer.splits.runs_forward:
        return "The winner's score was corrected by choosing on the earlier folds and scoring on the next."
    return (
        "The winner's score was corrected for its selection by the bootstrap of Tsamardinos, Greasidou and "
        "Borboudakis, in its normal limit."
    )


def _tuning(result: TuneResult) -> tuple[str, list[str]]:
    chosen = (
        "the simplest candidate within one standard error of the best"
        if result._rule == "1se"
        else "the candidate with the best estimate"
    )
    subject = (
        f"A {_kind(result)} of {counted(len(result._entries), 'candidate')} on shared folds chose "
        f"{listing(result.best)} for {result._description}."
    )
    metric = _METRICS.get(result._metric_id, result._metric)
    return subject, [
        f"The criterion was the {metric}{view_of(result._info.scorer).scale}.",
        f"The choice was {chosen}.",
        _correction(result),
    ]
