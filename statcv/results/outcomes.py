"""What each verb found, as JSON and back."""

from __future__ import annotations

import itertools
from functools import partial

from statcv.results import records
from statcv.results.base import Result, RunInfo
from statcv.results.classical import ClassicalTests, relation
from statcv.results.comparison import Comparison
from statcv.results.records import NOTES, NUMBERS, PAIR, TEXT, WHOLE, Codec, record
from statcv.results.tuning import TuneResult
from statcv.results.validation import CVResult
from statcv.runfile.values import Json

_ALL_TESTS = 8
"""Up to this many models, the classical tests of every pair are saved."""
_ALL_NESTING = 100
"""Up to this many, whether each pair is nested is saved, which is all that `Comparison.test` lacks."""
_NOT_SAVED = "With so many models, a saved run keeps only the classical tests of the two leaders."


def verb_of(result: Result) -> str:
    return "compare" if isinstance(result, Comparison) else "tune" if isinstance(result, TuneResult) else "cv"


def codec(verb: str, info: RunInfo) -> Codec:
    return {"cv": _validation, "compare": _comparison, "tune": _tuning}[verb](info)


def _validation(info: RunInfo) -> Codec:
    return record(
        partial(CVResult, _info=info),
        {
            "name": TEXT.at("_name"),
            "description": TEXT.at("_description"),
            "engine": TEXT,
            "notes": NOTES.at("_notes"),
            "scores": records.SCORE.each().at("_scores"),
            "choices": records.PARAMETERS.each().at("_choices"),
            "forecast": records.PREDICTION.at("_prediction"),
            "times": NUMBERS.at("_times"),
        },
    )


def _tuning(info: RunInfo) -> Codec:
    return record(
        partial(TuneResult, _info=info),
        {
            "description": TEXT.at("_description"),
            "engine": TEXT,
            "notes": NOTES.at("_notes"),
            "metric": TEXT.at("_metric"),
            "rule": TEXT.at("_rule"),
            "best_min": WHOLE.at("_best_min"),
            "best_1se": WHOLE.or_none().at("_best_1se"),
            "entries": records.ENTRY.each().at("_entries"),
        },
    )


def _comparison(info: RunInfo) -> Codec:
    ranking = record(
        dict,
        {
            "notes": NOTES.at("_notes"),
            "standings": records.STANDING.each().at("_standings"),
            "failures": TEXT.by_name().at("_failures"),
            "results": _validation(info).by_name().at("_results"),
        },
    )

    def write(result: Comparison) -> Json:
        pairs = [
            {"a": a, "b": b, **records.CONTRAST.write(c)} for (a, b), c in _classical_tests(result).items()
        ]
        return {**ranking.write(result), "criteria": PAIR.by_name().write(result._criteria), "pairs": pairs}

    def read(written: Json) -> Comparison:
        return Comparison(
            _info=info,
            _classical_tests={
                (pair["a"], pair["b"]): records.CONTRAST.read(pair) for pair in written["pairs"]
            },
            _saved_criteria=PAIR.by_name().read(written["criteria"]),
            **ranking.read(written),
        )

    return Codec(write, read)


def _classical_tests(result: Comparison) -> dict[tuple[str, str], ClassicalTests]:
    names = [standing.name for standing in result._standings]
    tested = names if len(names) <= _ALL_TESTS else names[:2]
    found = {(a, b): result._classical(a, b) for a, b in itertools.product(tested, repeat=2)}
    for a, b in itertools.product(names if len(names) <= _ALL_NESTING else names[:1], names):
        if (a, b) not in found:
            nesting = relation(result._full_fit(a), result._full_fit(b))
            found[a, b] = found[b, a] = ClassicalTests(nesting, reason=_NOT_SAVED)
    return found
