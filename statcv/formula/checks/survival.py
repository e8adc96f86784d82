"""The response ``Surv(time, event)``: its arguments, its codes for an event, and what it refuses."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from statcv.base.arrays import Floats
from statcv.base.errors import StatcvError, listing
from statcv.base.notes import Note
from statcv.formula.checks.mixing import Checked
from statcv.formula.functions.namespace import Surv
from statcv.formula.parse.syntax import Scope
from statcv.responses.competing import Causes

_NOT_TIMES = ("M", "O", "b")
_CENSORED = {"censored", "censor", "censoring", "cens", "alive", "none", "no event", "event-free"}
"""The labels that can only mean a row without an event."""
_MOST_CAUSES = 20


class _Arguments(NamedTuple):
    start: ast.expr | None
    time: ast.expr
    event: ast.expr | None


def _arguments(scope: Scope, call: ast.Call) -> _Arguments:
    """Return the arguments of a call, unless it is one of R's other kinds of ``Surv``."""
    name = scope.show(call)
    keywords = {str(each.arg): each.value for each in call.keywords}
    try:
        given = inspect.signature(Surv).bind(*call.args, **keywords).arguments
    except TypeError:
        raise StatcvError(f"The arguments of {name} cannot be read. Write Surv(time, event).") from None
    kind = scope.constant(given["type"]) if "type" in given else None
    if kind not in (None, "right", "counting", "mstate"):
        raise StatcvError(
            f"{name} is left- or interval-censored. statcv takes only right-censored times: "
            "Surv(time, event), or Surv(start, stop, event)."
        )
    if given.keys() >= {"time2", "event"}:
        return _Arguments(given["time"], given["time2"], given["event"])
    if kind == "counting":
        raise StatcvError(f"{name} lacks a start, a stop or an event. Write Surv(start, stop, event).")
    return _Arguments(None, given["time"], given.get("event", given.get("time2")))


def check_survival(scope: Scope, call: ast.expr, predictors: Sequence[Checked]) -> list[Note]:
    """Refuse predictors that give away the time or the event. A start time is known at the start."""
    assert isinstance(call, ast.Call)
    start, time, event = _arguments(scope, call)
    of_start = () if start is None else scope.columns(start)
    of_time = tuple(key for key in scope.columns(time) if key not in of_start)
    of_event = set(() if event is None else scope.columns(event)) - {*of_time, *of_start}
    used = {key for each in predictors for key in (*each.own, *each.others)}
    telling = of_event | set(of_time if used.issuperset(of_time) else ())
    if guilty := listing(each.expression.name for each in predictors if telling & {*each.own, *each.others}):
        raise StatcvError(
            f"The response {scope.show(call)} also enters the right side, in {guilty}, so held-out responses "
            "would help to predict themselves. Remove it from there."
        )
    text = "is on both sides of the formula. That is sound only if it is known at the start of follow-up."
    notes = [Note(f"{scope.column(key).name} {text}") for key in of_time[:1] if key in used]
    return notes + _on_other_causes(scope, event)


def _on_other_causes(scope: Scope, event: ast.expr | None) -> list[Note]:
    """Say what it means to pick one of several codes as the event."""
    if not (isinstance(event, ast.Compare) and isinstance(event.ops[0], ast.Eq) and scope.kind(event.left)):
        return []
    column = scope.column(scope.columns(event.left)[0])
    if column.values.nunique() <= 2:
        return []
    text = (
        f"Every other code of {column.name} is taken as censoring, so survival is as if no other cause could "
        "come first. For the real chance of this cause, give the codes themselves to statcv.cox, with cause=."
    )
    return [Note(text, code="other_causes")]


def recode_event(scope: Scope, call: ast.Call, cause: int | str | None) -> Causes | None:
    """Rewrite a call in place so that its event is 0 for censoring, and otherwise 1 or a cause's code.

    As in R, the codes are 1 and 2 if any row has a 2, even one that is later dropped as incomplete. With a
    ``cause`` to predict they are taken as they are, and the causes are returned.
    """
    start, time, event = _arguments(scope, call)
    _check_times(scope, call, start, time)
    if event is None:
        if cause is not None:
            raise StatcvError(f"{scope.show(call)} has no causes. Write Surv(time, status).")
        return None
    if scope.kind(event) == "O":
        return _recode_labels(scope, call, event, cause)
    try:
        values = np.asarray(scope.value(event), dtype=float)
    except (StatcvError, TypeError, ValueError):  # It is refused later, with a message that names the cause.
        return None
    found = np.unique(values[~np.isnan(values)])
    if cause is not None:
        return _numbered_causes(scope.show(call), found, cause)
    if np.isin(found, (0, 1)).all():
        return None
    if not np.isin(found, (1, 2)).all():
        raise _neither_coding(scope.show(call), found, start is not None)
    _replace(call, event, ast.BinOp(event, ast.Sub(), ast.Constant(1)))
    return None


def _check_times(scope: Scope, call: ast.Call, start: ast.expr | None, time: ast.expr) -> None:
    example = "Surv(end - start, event)" if start is None else "Surv(start - entry, stop - entry, event)"
    for argument in filter(None, (start, time)):
        if scope.kind(argument) in _NOT_TIMES:
            held = "dates" if scope.kind(argument) == "M" else "no numbers"
            raise StatcvError(
                f"The time in {scope.show(call)} holds {held}. Give a length of time first, as in {example}."
            )


def _replace(call: ast.Call, old: ast.expr, new: ast.expr) -> None:
    call.args = [new if argument is old else argument for argument in call.args]
    for keyword in call.keywords:
        if keyword.value is old:
            keyword.value = new


def _are_causes(codes: Floats) -> bool:
    return len(codes) <= _MOST_CAUSES + 1 and bool(((codes >= 0) & (codes % 1 == 0)).all())


def _neither_coding(name: str, found: Floats, has_start: bool) -> StatcvError:
    codes = listing((f"{code:g}" for code in found), 4)
    times = "start, stop" if has_start else "time"
    any_cause = f"Surv({times}, status != {found[0]:g})"
    if len(found) > 2 and _are_causes(found):
        return StatcvError(
            f"The event in {name} has the codes {codes}, so it has several causes. To predict one while the "
            f"others compete, use statcv.cox(formula, cause={found[1]:g}), with 0 for censored. For an event "
            f"of any cause, write {any_cause}."
        )
    return StatcvError(
        f"The event in {name} has the codes {codes}, but it must be 0 for censored and 1 for an event, or 1 "
        f"and 2. The time comes first. Name the code that means censored, as in {any_cause}."
    )


def _numbered_causes(name: str, found: Floats, cause: int | str) -> Causes:
    codes = listing((f"{code:g}" for code in found), 8)
    if not _are_causes(found):
        raise StatcvError(
            f"The status in {name} has the codes {codes}, but it must be 0 for censored, or a whole number "
            f"for each of at most {_MOST_CAUSES} causes. The time comes first."
        )
    present = [int(code) for code in found if code]
    if str(cause) not in map(str, present):
        raise StatcvError(
            f"Cause {cause} never occurs in {name}, whose codes are {codes}. Give one of those, other than "
            "0, as cause=."
        )
    ordered = sorted(present, key=lambda code: str(code) != str(cause))
    return Causes(tuple(ordered), tuple(f"cause {code}" for code in ordered))


def _recode_labels(scope: Scope, call: ast.Call, event: ast.expr, cause: int | str | None) -> Causes:
    """Number the causes of an event that is given as labels. A label that is new to other rows gets -1."""
    labels = scope.column(scope.columns(event)[0]).values.dropna().unique().tolist()
    shown = scope.show(event)
    opening = f"The event in {scope.show(call)} holds the labels {listing(map(repr, labels), 4)}."
    censored = [label for label in labels if str(label).casefold() in _CENSORED]
    if cause is None:
        competing = " To predict one cause while the others compete, give it to statcv.cox as cause=."
        times = ", ".join(map(scope.show, filter(None, _arguments(scope, call)[:2])))
        raise StatcvError(
            f"{opening} Name the one that means censored, as in Surv({times}, "
            f"{shown} != {listing(map(repr, censored[:1] or labels[:1]))}).{competing * (len(labels) > 2)}"
        )
    if len(censored) != 1 or len(labels) > _MOST_CAUSES + 1:
        raise StatcvError(
            f"{opening} Which means censored is not clear. Call that one 'censored'; or number the causes, "
            "with 0 for censored."
        )
    causes = sorted(set(labels) - set(censored), key=lambda label: (str(label) != str(cause), str(label)))
    if str(cause) not in map(str, causes):
        raise StatcvError(f"{opening} The cause {cause!r} never occurs. Give one that does as cause=.")
    code: ast.expr = ast.Constant(-1)
    for number, label in enumerate([*censored, *causes], start=1):
        is_label = ast.Compare(event, [ast.Eq()], [ast.Constant(label)])
        code = ast.BinOp(code, ast.Add(), ast.BinOp(ast.Constant(number), ast.Mult(), is_label))
    _replace(call, event, code)
    return Causes(tuple(range(1, len(causes) + 1)), tuple(map(str, causes)))
