"""Notes on a run's folds, scale and ranking metric, which are the same for all of its models."""

from __future__ import annotations

from statcv.base.notes import Note
from statcv.engine.default_metrics import has_dominant_class
from statcv.engine.run import Run
from statcv.procedures.clusters import on_clusters


def on_plan(run: Run) -> list[Note]:
    """Return the notes on a run's data and design."""
    return [*on_clusters(run), *run.notes, *_on_units(run), *_on_scale(run), *_on_rare_class(run)]


def _on_units(run: Run) -> list[Note]:
    """Say what the standard errors assume of the rows, groups or times that are held out."""
    notes = []
    unit = run.scorer.splits.unit
    if run.scorer.uncertainty.unit_count < 2:
        notes.append(Note(f"Only one {unit} is held out, which gives no standard error.", code="one_unit"))
    if unit == "row" and not run.control.inner_folds.plan.declares_independence:
        text = (
            "Given folds do not declare groups, so the standard errors take the rows as independent. "
            "If rows share a subject or cluster, name it with groups=."
        )
        notes.append(Note(text, code="undeclared_groups"))
    if unit == "block":
        text = (
            "These folds test places in blocks without training rows, and the standard errors "
            "take the blocks as independent. For places further off, give a buffer or a larger size."
        )
        notes.append(Note(text, code="blocks"))
    if unit == "time":
        text = "Standard errors allow for serial dependence, but not for trends or breaks in the errors."
        notes.append(Note(text, code="serial_dependence"))
    return notes


def _on_scale(run: Run) -> list[Note]:
    """Say that the errors are on the scale of a transformed response, where they are."""
    response = run.scorer.observed.response
    origin = next(iter(run.bound.values())).origin
    if origin is None or response.classes or response.name.strip("`") == origin.column.name:
        return []
    column = origin.column.name
    text = f"Errors are on the scale of {response.name}. For the scale of {column}, use scale='original'."
    return [Note(text, code="transformed_scale", subjects=(column,))]


def _on_rare_class(run: Run) -> list[Note]:
    """Say why another metric than the error rate ranks the models, where the user named none."""
    metric = run.scoring.metrics[0]
    if not run.scoring.is_default_error_rate or metric.id == "mer" or not has_dominant_class(run.scorer):
        return []
    text = (
        f"One class holds {run.scorer.training_shares().max():.0%} of the rows, and the error rate cannot "
        f"see a rare class, so {metric.label} ranks."
    )
    return [Note(text, code="rare_class")]
