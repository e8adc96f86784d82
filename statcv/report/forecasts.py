"""The part of a report that shows forecasts: over time, by horizon, and beside the naive forecast."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from statcv.analysis.follow_up import forecasts
from statcv.analysis.follow_up.held_out_model import HeldOutModel
from statcv.analysis.follow_up.segments import by
from statcv.api.results import drawing
from statcv.base.errors import StatcvError
from statcv.present import words
from statcv.render import numbers, plots
from statcv.render.document import Block, Figure, Heading, Paragraph
from statcv.report.extras import formatted

_MOST_HORIZONS = 400
_MOST_LISTED = 12


def section(model: HeldOutModel) -> Iterator[Block]:
    """Yield the section, which is empty unless a number was predicted under forward folds."""
    try:
        times = forecasts.times_of(model)
    except StatcvError:
        return
    origins = model.info.scorer.splits.origins
    assert origins is not None
    naive = forecasts.naive(model)
    yield Heading("Forecasts over time")
    caption = "What happened, and what a model that was fitted to the earlier times predicted."
    if origins.furthest > 1:
        caption += " Each stretch of forecasts is from one origin, and knows no later response."
    if naive is not None:
        caption += " The naive forecast copies the last value seen."
    if not times.is_unique:
        caption += " Each line is the mean over the series."
    yield Figure(caption, partial(drawing.forecast, model))
    label = words.name(model.estimate.label)
    if naive is not None:
        show = words.formatter(model.estimate)
        yield Paragraph(
            f"The model's {label} is {show(model.estimate.estimate)}, and the naive forecast's is "
            f"{show(naive.estimate.estimate)}."
        )
    if (
        1 < origins.furthest <= _MOST_HORIZONS
        and model.info.source.has_data
        and "horizon" not in _names(model)
    ):
        yield from _by_horizon(model, naive)


def _names(model: HeldOutModel) -> list[str]:
    return model.info.live("the horizons").names


def _by_horizon(model: HeldOutModel, naive: HeldOutModel | None) -> Iterator[Block]:
    level = model.info.scorer.level
    label = model.estimate.label
    tables = {"model": by(model, "horizon")}
    if naive is not None:
        tables["naive forecast"] = by(naive, "horizon")
    yield Heading("How the error grows with the horizon")
    caption = (
        f"The {words.name(label)} at each number of steps ahead. The band is the range in which the model's "
        f"true value lies, with {numbers.percent(level)} confidence."
    )
    yield Figure(caption, partial(plots.by_horizon, tables, metric=label))
    table = tables["model"].rename_axis("steps ahead")
    listed = np.unique(np.linspace(0, len(table) - 1, _MOST_LISTED).round().astype(int))
    yield formatted(table.iloc[listed], "estimate", label, level)
