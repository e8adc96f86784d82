"""The result of `suggest`: a comparison whose best model is the simplest that is not shown to be worse."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

from statcv.analysis.ranking import Standing
from statcv.analysis.run_info import RunInfo
from statcv.api.results.comparison import Comparison
from statcv.base.errors import StatcvError, listing
from statcv.base.notes import Note, condense
from statcv.metrics.winner import Contenders
from statcv.present.summary import suggestion as suggestion_summary
from statcv.render.summary import Summary
from statcv.saved.codec import TEXT, Codec, record
from statcv.saved.values import Json

_OWN = record(dict, {"formula": TEXT.or_none().at("_formula"), "excluded": TEXT.by_name().at("_excluded")})
_FAR_BEHIND = 1.25


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Suggestion(Comparison):
    """The four models of `suggest`, with the formula that it found and the columns that it left out."""

    _formula: str | None
    _excluded: dict[str, str]

    @classmethod
    def of(cls, compared: Comparison, excluded: dict[str, str], notes: Sequence[Note]) -> Suggestion:
        formula = None
        with suppress(KeyError, StatcvError):
            formula = compared.results["search"]._winner.kept_model().formula
        behind = [
            each.name for each in compared._standings if each.in_best_set and _is_far_behind(each, compared)
        ]
        standings = [
            replace(each, in_best_set=False) if each.name in behind else each for each in compared._standings
        ]
        changed: dict[str, Any] = {
            "_notes": condense([*notes, *compared._notes, *_on_far_behind(behind)]),
            "_standings": tuple(standings),
        }
        return cls(**_fields(compared) | changed, _formula=formula, _excluded=excluded)

    @property
    def best(self) -> str:
        """The first of plain, search, lasso and boosting that is in the best set."""
        best_set = {standing.name for standing in self._standings if standing.in_best_set}
        return next((name for name in self._results if name in best_set), self._leader)

    @property
    def formula(self) -> str:
        """The formula that the search found on all rows, whichever model is the best."""
        if self._formula is None:
            raise StatcvError(f"The search failed, so it has no formula. {self._failures.get('search', '')}")
        return self._formula

    @property
    def excluded(self) -> Mapping[str, str]:
        """The reason for each column that was left out, by its name."""
        return dict(self._excluded)

    @cached_property
    def _contenders(self) -> Contenders:
        if self.best == self._leader:
            return super()._contenders
        # A model that did not score best was not flattered by being chosen.
        chosen = self._results[self.best]
        return Contenders.among([chosen._scores[0]], [chosen._prediction], winner=0)

    def summary(self) -> Summary:
        """The ranking, the columns that were left out, the searched formula, and the model to use."""
        first = {name: scores[0] for name, scores in self._ranked_scores.items()}
        return suggestion_summary.build(super().summary(), self.best, first, self._formula, self._excluded)

    @property
    def _leaders(self) -> None:
        """These models choose their own terms, so no classical test applies to them."""
        return None

    @classmethod
    def _codec(cls, info: RunInfo) -> Codec:
        compared = Comparison._codec(info)

        def write(result: Suggestion) -> Json:
            return {**compared.write(result), "suggestion": _OWN.write(result)}

        def read(written: Json) -> Suggestion:
            return cls(**_fields(compared.read(written)), **_OWN.read(written["suggestion"]))

        return Codec(write, read)


def _fields(compared: Comparison) -> dict[str, Any]:
    return {field.name: getattr(compared, field.name) for field in fields(compared)}


def _is_far_behind(standing: Standing, compared: Comparison) -> bool:
    """Whether a model's error is far above the least, and either steadily so or worse than guessing.

    A few huge errors leave the paired test unable to show anything, and must not get such a model chosen.
    """
    from scipy.special import bdtr

    score = compared._scores(standing.name)[0]
    least = compared._scores(compared._leader)[0]
    if score.greater_is_better is not False or not score.estimate > _FAR_BEHIND * least.estimate > 0:
        return False
    wins = int((score.by_fold < least.by_fold).sum())
    losses = int((score.by_fold > least.by_fold).sum())
    is_steady = 2 * bdtr(wins, wins + losses, 0.5) < 1 - compared._info.scorer.level
    return bool(is_steady or score.estimate > compared.baseline)


def _on_far_behind(names: Sequence[str]) -> list[Note]:
    if not names:
        return []
    text = (
        f"The best set leaves out {listing(map(repr, names))}, whatever p says. Such an error is over a "
        "quarter above the least, and is higher in nearly every fold or worse than guessing."
    )
    return [Note(text, code="far_behind")]
