"""The options that `cv`, `compare` and `tune` share: read, checked, and turned into a fold plan."""

from __future__ import annotations

import copy
import inspect
import numbers
import secrets
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any, TypedDict, TypeVar

import numpy as np

from statcv.base import checks
from statcv.base.errors import StatcvError, listing, unknown
from statcv.base.portable import Portable
from statcv.folds.given import Labelled, Splitter
from statcv.folds.k_fold import KFold, LeaveOneOut
from statcv.folds.plan import Plan
from statcv.formula.design.missing import Imputer, read_missing
from statcv.metrics.censoring import CENSORING_MODELS

DEFAULT_FOLDS = 10
Verb = TypeVar("Verb", bound=Callable[..., object])


class Keywords(TypedDict, total=False):
    """The keyword-only options of the three verbs; `statcv.cv` describes them."""

    k: int | str | None
    repeats: int
    seed: int | None
    stratify: Any
    groups: Any
    cluster: Any
    folds: Any
    test: Any
    metric: Any
    aggregate: str | None
    scale: str | None
    score_weights: Any
    threshold: float | None
    positive: Any
    level: float
    missing: str | Imputer | None
    unseen: str
    censoring: str
    engine: str
    n_jobs: int
    progress: bool | None


@dataclass(frozen=True, eq=False)
class Options(Portable):
    """The options that `cv`, `compare` and `tune` share, as the user gave them."""

    k: Any = None
    repeats: int = 1
    seed: int = 0
    stratify: Any = None
    groups: Any = None
    cluster: Any = None
    folds: Any = None
    test: Any = None
    metric: Any = None
    aggregate: str | None = None
    scale: str | None = None
    score_weights: Any = None
    threshold: float | None = None
    positive: Any = None
    level: float = 0.95
    missing: str | Imputer | None = None
    unseen: str = "average"
    censoring: str = "auto"
    engine: str = "auto"
    n_jobs: int = 1
    progress: bool | None = None

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> Options:
        defaults = {field.name: field.default for field in fields(cls)}
        for name in given.keys() - defaults.keys():
            raise _unknown_option(name, defaults)
        values: dict[str, Any] = {**defaults, **given}
        _refuse_index_pairs(values["folds"])
        for name in ("stratify", "groups", "cluster", "folds", "score_weights"):
            if isinstance(values[name], Iterator):
                values[name] = list(values[name])
            values[name] = copy.copy(values[name])
        seed = secrets.randbelow(2**32) if values["seed"] is None else values["seed"]
        values.update(
            seed=checks.whole(seed, "seed", 0, 2**32 - 1),
            repeats=checks.whole(values["repeats"], "repeats", 1, 10_000),
            level=checks.real(values["level"], "level", 0, 1, ends=False),
            unseen=checks.one_of(values["unseen"], "value for unseen", ("average", "error")),
            censoring=checks.one_of(values["censoring"], "value for censoring", CENSORING_MODELS),
            engine=checks.one_of(values["engine"], "engine", ("auto", "refit")),
            n_jobs=checks.whole(1 if values["n_jobs"] is None else values["n_jobs"], "n_jobs", -1024),
        )
        if values["n_jobs"] == 0:
            raise StatcvError("n_jobs must not be 0. Use 1 for one process, or -1 for one per core.")
        if values["aggregate"] is not None:
            values["aggregate"] = checks.one_of(
                values["aggregate"], "value for aggregate", ("folds", "pooled")
            )
        if values["missing"] is not None:
            values["missing"] = read_missing(values["missing"])
        if values["threshold"] is not None:
            values["threshold"] = checks.real(values["threshold"], "threshold", 0, 1)
        if values["scale"] is not None:
            values["scale"] = checks.one_of(values["scale"], "scale", ("model", "original"))
        if not isinstance(values["progress"], bool | np.bool_ | None):
            raise StatcvError(f"progress must be True, False or None, not {values['progress']!r}.")
        if isinstance(values["stratify"], np.bool_):
            values["stratify"] = bool(values["stratify"])
        return cls(**values)

    def check_external(self) -> None:
        given = {name: getattr(self, name) is not None for name in ("k", "stratify", "groups", "folds")}
        if names := listing(
            f"{name}=" for name, clash in {**given, "repeats": self.repeats != 1}.items() if clash
        ):
            raise StatcvError(
                f"test= makes one split, an external test, so {names} cannot apply. Leave that out; for rows "
                "that are not independent, use cluster=."
            )

    @property
    def id_columns(self) -> list[str]:
        """The columns whose values identify groups or clusters, and so stay out of notes and reports."""
        return [name for name in (self.groups, self.cluster) if isinstance(name, str)]

    def plan(self) -> Plan:
        if self.folds is not None:
            clashes = {
                "k": self.k is not None,
                "repeats": self.repeats != 1,
                "stratify": self.stratify is not None,
            }
            if any(clashes.values()):
                names = listing(f"{name}=" for name, clash in clashes.items() if clash)
                raise StatcvError(
                    f"folds= already fixes the folds, so {names} cannot apply. Give one or the other."
                )
            return _given_plan(self.folds)
        if _is_splitter(self.k) or isinstance(self.k, Plan):
            raise StatcvError("k= takes a number or 'loo'. Give a splitter or a plan as folds=.")
        if not (isinstance(self.k, str) and self.k.lower() == "loo"):
            k = checks.whole(DEFAULT_FOLDS if self.k is None else self.k, "k, unless it is 'loo',", 2)
            return KFold(k, self.repeats)
        if self.repeats != 1 or not (self.stratify is None or self.stratify is False):
            raise StatcvError(
                "k='loo' has only one set of folds, so it cannot be repeated or stratified. Use a number."
            )
        return LeaveOneOut()


def showing_options(verb: Verb) -> Verb:
    """Spell out a verb's ``**options`` in its signature, for ``help`` and for editors."""
    own = [p.replace(annotation=p.empty) for p in inspect.signature(verb).parameters.values()][:-1]
    shared = [
        inspect.Parameter(f.name, inspect.Parameter.KEYWORD_ONLY, default=f.default) for f in fields(Options)
    ]
    verb.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    return verb


def _is_splitter(given: Any) -> bool:
    # A Series has an attribute for each label in its index, and text has a method of this name.
    return callable(getattr(given, "split", None)) and not isinstance(given, str | bytes | type)


def _refuse_index_pairs(folds: Any) -> None:
    """Positions would point at the wrong rows once incomplete ones are dropped."""
    is_nested = isinstance(folds, list | tuple) and folds and isinstance(folds[0], list | tuple | np.ndarray)
    if is_nested or isinstance(folds, Iterator):
        raise StatcvError(
            "folds= does not take an iterator, or pairs of training and held-out positions. "
            "Give the splitter itself, or a list with one fold label per row."
        )


def _given_plan(folds: Any) -> Plan:
    if isinstance(folds, Plan):
        return folds
    if _is_splitter(folds):
        return Splitter(folds)
    if isinstance(folds, numbers.Number) or callable(folds):
        raise StatcvError(
            f"folds= takes a column, a label per row, or a plan such as statcv.folds.holdout(), "
            f"not {folds!r}. For a number of folds, use k=."
        )
    return Labelled(folds)


def _unknown_option(name: str, known: Mapping[str, Any]) -> StatcvError:
    if name in ("family", "link", "weights", "offset", "exposure", "alpha"):
        return StatcvError(
            f"{name}= belongs to the model, as in statcv.glm(formula, {name}=...) or statcv.ridge."
        )
    ours = {"cv": "k or folds", "scoring": "metric", "random_state": "seed", "n_splits": "k"}.get(name)
    if ours:
        return StatcvError(f"Unknown option {name!r}. Use {ours}.")
    return unknown("option", name, known)
