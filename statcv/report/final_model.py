"""A report's section on the final model: its formula, what moves its prediction, and its coefficients."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from statcv.analysis.kept.profiles import Profile, profiles
from statcv.base.errors import StatcvError, counted
from statcv.present import words
from statcv.present.summary import wording
from statcv.present.views.kinds import view_of
from statcv.procedures.labels import describe_choice
from statcv.render import numbers, plots
from statcv.render.document import Block, Figure, Heading, Paragraph
from statcv.render.tree import PrunedTree
from statcv.report import notes
from statcv.report.answer import AnyResult
from statcv.report.coefficients import coefficient_table, declared_clusters, ratio_name
from statcv.report.findings import MOST_DRAWN, MOST_LISTED, first_of

_MOST_LEAVES = 24
_MOST_PROFILES = 6


def section(result: AnyResult) -> Iterator[Block]:
    yield Heading("The final model")
    if not result._info.source.has_final_model:
        yield Paragraph(result._info.source.left_out, look="aside")
        return
    model = words.name(result._winner.model("the final model").description)
    opening = f"This is {model}, fitted to all the training rows, as it would be used on new ones."
    try:
        final = result.final
        summary = final.summary()
        tree = None if summary.tables else final.results()
    except StatcvError as error:
        yield Paragraph(f"It could not be fitted to all the rows. {error.shared_text}", "Warning.", "warning")
        return
    if what := dict(summary.facts).get("Predicts"):
        opening += f" It predicts {what}."
    chosen = describe_choice(final._kept.model.fitted.choice).replace("`", "")
    if chosen == words.name(chosen):
        yield Paragraph(f"{opening} It chose {chosen}." if chosen else opening)
    else:
        yield Paragraph(f"{opening} It chose:")
        yield Paragraph(describe_choice(final._kept.model.fitted.choice), look="code")
    if isinstance(tree, PrunedTree):
        yield from _tree(tree)
    else:
        yield from _profiles(result)
    if summary.tables:
        yield from _smooths(result)
        yield from _coefficients(result)
    elif not isinstance(tree, PrunedTree):
        yield Paragraph("It has no simple equation to show.")
    yield from notes.on_final_model(result)


def _tree(tree: PrunedTree) -> Iterator[Block]:
    yield Paragraph(f"It is a tree, which sorts the rows into {counted(tree.leaves, 'group')}.")
    if tree.leaves <= _MOST_LEAVES:
        yield Figure(
            "Follow the conditions from the left. A box has the prediction, and n counts its rows.", tree.plot
        )
    else:
        yield Paragraph("That is too many to draw here. In Python, print result.final.results().")


def _profiles(result: AnyResult) -> Iterator[Block]:
    scorer = result._info.scorer
    kept = result.final._kept
    try:
        quantity = view_of(scorer).drawn(kept, result._winner.model("the final model"))
        found = profiles(kept, quantity, declared_clusters(result), _MOST_PROFILES, scorer.level)
    except StatcvError as error:
        yield Paragraph(f"Its predictions are not drawn. {error.shared_text}", look="aside")
        return
    if not found:
        return
    text = (
        "Each picture changes one predictor of a typical row, which has about the median of every number and "
        "the commonest of every category. The predictors that move the prediction most come first. This "
        "shows how the model predicts, and not what causes what."
    )
    if "lower" in next(iter(found[0].curves.values())):
        text += f" A band or bar is a {numbers.percent(scorer.level)} interval for the typical row's average."
    yield Paragraph(text, "What moves the prediction?")
    limits = _shared_limits(found)
    for each in found:
        draw = partial(
            plots.profile,
            each.curves,
            predictor=each.predictor,
            quantity=quantity.label,
            is_levels=each.is_levels,
            limits=limits,
        )
        yield Figure(_caption(each, quantity.label), draw)


def _shared_limits(found: list[Profile]) -> tuple[float, float]:
    """Return one range for all the pictures. It has their bands, unless those would flatten the curves."""
    table = pd.concat([curve for each in found for curve in each.curves.values()])
    low = table["predicted"].min()
    high = table["predicted"].max()
    reach = high - low
    low = max(table.min().min(), low - reach / 2)
    high = min(table.max().max(), high + reach / 2)
    return low - 0.04 * reach, high + 0.04 * reach


def _caption(profile: Profile, quantity: str) -> str:
    caption = f"{quantity} by {words.name(profile.predictor)}"
    if len(profile.curves) > 1:
        return f"{caption}."
    predicted = next(iter(profile.curves.values()))["predicted"]
    return f"{caption}: from {numbers.rounded(predicted.min())} to {numbers.rounded(predicted.max())}."


def _smooths(result: AnyResult) -> Iterator[Block]:
    final = result.final
    smooths = final._kept.model.smooths
    for smooth in smooths[:MOST_DRAWN]:
        caption = (
            f"What {words.name(smooth)} adds to the equation, on the scale that the model works on, with "
            "the other terms held fixed. The data chose how much it bends."
        )
        if final._kept.has_standard_errors:
            caption += " Any shaded band is a 95% interval at each point."
        yield Figure(caption + first_of(len(smooths), MOST_DRAWN, "smooth"), partial(final.plot, term=smooth))


def _coefficients(result: AnyResult) -> Iterator[Block]:
    model = result.final._kept.model
    printed, *others = result.final.summary().tables
    table = coefficient_table(result)
    for name, levels in model.absorbed.items():
        factor = words.name(name)
        yield Paragraph(
            f"Each of the {levels:,} categories of {factor} has an effect too, which is not listed."
        )
    if len(table) < len(printed.rows):
        hidden = counted(len(printed.rows) - len(table), "effect")
        yield Paragraph(f"It has {hidden} of clusters too, which are not listed.")
    is_dropped = table["coefficient"] == 0
    if is_dropped.any():
        yield Paragraph(
            f"It drops {is_dropped.sum():,} of {counted(len(table), 'coefficient')}, and keeps those below."
        )
    table = table[~is_dropped]
    shown = table.head(MOST_LISTED)
    cells = {row[0]: row for row in printed.rows}
    columns = {"term": [words.name(meaning) for meaning in shown["meaning"]]}
    for place, heading in enumerate(printed.columns[1:], start=1):
        columns[heading] = [cells[str(term)][place] for term in shown.index]
    ratio = ratio_name(result)
    if ratio in table:
        cells_of_ratios = [_ratio_cells(row, ratio) for _, row in shown.iterrows()]
        columns[ratio] = [value for value, _ in cells_of_ratios]
        if "lower" in table:
            columns[f"{numbers.percent(result._info.scorer.level)} interval"] = [
                ends for _, ends in cells_of_ratios
            ]
    footer = [*_legend(result, table), first_of(len(table), MOST_LISTED, "term").strip()]
    yield wording.table(columns, footer=" ".join(filter(None, footer)))
    yield from (other for other in others if not other.lists_clusters)


def _ratio_cells(row: pd.Series, ratio: str) -> tuple[str, str]:
    """Write a term's ratio and any interval, with enough digits to tell them from 1."""
    if np.isnan(row[ratio]):
        return "", ""
    ends = (row.get("lower", np.nan), row.get("upper", np.nan))
    gap = np.nanmax(np.abs(np.array([row[ratio], *ends]) - 1))
    if 0 < gap < 0.1:
        show = numbers.formatter([gap], [row[ratio]])
        return show(row[ratio]), wording.interval(show, ends)
    return numbers.rounded(row[ratio]), wording.interval(numbers.rounded, ends)


def _legend(result: AnyResult, table: pd.DataFrame) -> Iterator[str]:
    """Yield the sentences that say how to read the table of coefficients."""
    scorer = result._info.scorer
    yield (
        "A coefficient is the weight that a term gets, with the others held fixed. Its size depends on the "
        "term's units, so it does not measure importance."
    )
    legend = result.final._kept.model.fitted.legend
    if legend:
        yield legend
    elif len(scorer.observed.response.classes) == 2 and result._winner.model("the final model").family:
        yield f"A positive one raises the chance of {words.positive(scorer)}."
    ratio = ratio_name(result)
    if ratio in table:
        yield (
            f"The {ratio} is for one more unit of the term, or for a category against the one that is named. "
            "A ratio of 1 is no effect. Curves and interactions have none: read them from the pictures."
        )
    if "se" in table:
        yield "SE, the standard error, is about how far chance moves a coefficient."
    if table["coefficient"].isna().any():
        yield "An aliased term repeats what others say, and is not used."
