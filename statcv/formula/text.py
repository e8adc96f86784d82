"""The text of a formula as it was fitted, which can be given to a verb again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from statcv.formula.design.right_side import RightSide
from statcv.formula.functions.expression import Expression
from statcv.formula.model_frame import ModelFrame
from statcv.formula.parse.tokens import located, tokenize
from statcv.protocol.training import Term


def fitted_text(frame: ModelFrame, side: RightSide) -> str:
    """Return the formula of a fit to ``frame`` that kept the right ``side``.

    It is the user's own text, unless that has a dot or terms that the fit left out. Constants are filled in.
    """
    tokens = tokenize(frame.text)
    has_dot = any(token.text == "." for token in tokens)
    text = frame.text
    if has_dot or side.terms != frame.right_side.terms:
        text = written(frame.left_side.expression, side)
    return _with_constants(text, frame.constants)


def written(response: Expression, side: RightSide) -> str:
    """Write a formula term by term."""
    beside = [part.name for part in side.parts if part.role != "zero"]
    text = f"{response.name} ~ {_sum(side, side.terms, [*beside, *(each.name for each in side.offsets)])}"
    for part in side.parts:
        if part.role == "zero":
            text += f" | {_sum(side, part.terms, [each.name for each in side.zero_offsets])}"
    return text


def _sum(side: RightSide, terms: Sequence[Term], others: list[str]) -> str:
    names = side.names
    words = [":".join(names[position] for position in term) for term in terms if term]
    if () not in terms:
        words.insert(0, "0")
    return " + ".join([*(words or ["1"]), *others])


def _with_constants(text: str, constants: Mapping[str, object]) -> str:
    found = list(located(text))
    following = [token.text for _, token in found[1:]] + [""]
    for (place, token), after in reversed(list(zip(found, following, strict=True))):
        if token.kind == "name" and token.text in constants and after not in ("=", "("):
            value = np.asarray(constants[token.text]).tolist()
            is_negative = isinstance(value, int | float) and value < 0
            spelled = f"({value})" if is_negative else repr(value)
            text = text[:place] + spelled + text[place + len(token.text) :]
    return text
