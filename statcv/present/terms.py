"""The names of a model's coefficients in words, and those of them that are logs of ratios."""

from __future__ import annotations

import re
from collections import Counter

import pandas as pd

from statcv.analysis.kept.model import KeptModel
from statcv.formula.design.encoder import Encoder
from statcv.formula.functions.expression import Expression
from statcv.formula.functions.values import Levels, Numbers


def in_words(encoder: Encoder, names: pd.Index) -> list[str]:
    """Respell coefficients' names, so that ``g[T.b]:x`` becomes ``g = b (against a) × x``."""
    pieces = {"Intercept": "Intercept"}
    for position, form in encoder.forms.items():
        factor = encoder.right_side.factors[position]
        if isinstance(form, Levels):
            pieces |= _of_levels(factor, list(encoder.shares[position]), names)
        else:
            pieces |= _of_numbers(factor, len(form.columns))
    # Only whole pieces are respelled, since a level or a column's name may hold a colon or a bracket.
    piece = re.compile("(" + "|".join(map(re.escape, sorted(pieces, key=len, reverse=True))) + ")(:|$)")

    def respelled(match: re.Match[str]) -> str:
        return pieces[match[1]] + (" × " if match[2] else "")

    return [piece.sub(respelled, str(name)).replace("`", "") for name in names]


def _of_levels(factor: Expression, levels: list[object], names: pd.Index) -> dict[str, str]:
    name = factor.name
    shown = re.sub(r"^(?:factor|as\.factor|C|relevel)\(([\w.]+|`[^`]+`)(?:,.*)?\)$", r"\1", name)
    if name.startswith("is.na(") and factor.asks_for_gaps:
        column = name.removeprefix("is.na(").removesuffix(")")
        missing = f"{column} is missing"
        return {f"{name}[T.True]": missing, f"{name}[True]": missing, f"{name}[False]": f"{column} is given"}
    own = "\n".join(each for each in map(str, names) if f"{name}[T." in each)
    references = [level for level in levels if f"{name}[T.{level}]" not in own]
    against = f" (against {references[0]})" if len(references) == 1 else ""
    pieces = {}
    for level in levels:
        pieces[f"{name}[T.{level}]"] = f"{shown} = {level}{against}"
        pieces[f"{name}[{level}]"] = f"{shown} = {level}"
        pieces[f"{name}[S.{level}]"] = f"{shown} = {level} (against the average)"
    return pieces


def _of_numbers(factor: Expression, width: int) -> dict[str, str]:
    pieces = {factor.name: factor.name}
    for column in range(width):
        pieces[f"{factor.name}[{column}]"] = f"{factor.name}, part {column + 1}"
    return pieces


def whole_effects(kept: KeptModel) -> list[str]:
    """Find the coefficients that are each the whole effect of one unit or one level.

    Those of curves, and of interactions and their margins, mean something only together.
    """
    encoder = kept.model.encoder
    side = encoder.right_side
    listed = kept.model.fitted.listed_coefficients()
    assert listed is not None
    if encoder.absorbed_count:
        encoder = encoder.with_terms(encoder.unabsorbed)
    uses = Counter(key for term in side.terms for p in term for key in side.factors[p].needs_values)
    plain: set[str] = set()
    for block in encoder.layout.blocks:
        if len(block.term) != 1:
            continue
        (position,) = block.term
        if any(uses[key] > 1 for key in side.factors[position].needs_values):
            continue
        names = encoder.names[block.start : block.stop]
        if isinstance(encoder.forms[position], Numbers):
            plain.update(names if len(names) == 1 else ())
        else:
            plain.update(each for each in names if "[T." in each)
    prefixes = ["", *(f"{label}: " for label in kept.response.coefficient_labels)]
    written = {prefix + each for prefix in prefixes for each in plain}
    return [each for each in listed.index if each in written]
