"""Data, models and fold plans from the plain settings that flags and TOML keys share."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import pandas as pd

from statcv import folds
from statcv.base import checks
from statcv.base.errors import StatcvError, listing, unknown
from statcv.files import datasets
from statcv.files.as_given import AsGiven
from statcv.files.folder_contents import parquet_files
from statcv.files.folders import read_folder
from statcv.files.reading import read, read_with_copy
from statcv.formula.parse.source import using_variables
from statcv.models import BY_NAME, KINDS
from statcv.partitioned.refusals import refusal
from statcv.procedures.formula_search.model import search
from statcv.protocol.method import VECTORS
from statcv.protocol.model import Model

MAKERS = {name: kind.make for name, kind in BY_NAME.items()}
_PLANS: dict[str, Callable[..., Any]] = {
    "holdout": folds.holdout,
    "monte_carlo": folds.monte_carlo,
    "bootstrap": folds.bootstrap,
    "spatial": folds.spatial,
    "forward": folds.forward,
}


_SETTING_OF = {"by": "unit"}
"""The arguments whose settings have another name. The setting ``by`` asks for the scores in segments."""


def _keywords(function: Callable[..., Any]) -> list[str]:
    names = inspect.signature(function).parameters
    return [_SETTING_OF.get(name, name) for name in names if name not in ("formula", "response", "source")]


MODEL_KEYS = (*dict.fromkeys(name for maker in MAKERS.values() for name in _keywords(maker)), "search")
PLAN_KEYS = (
    "plan",
    "test_size",
    "splits",
    "resamples",
    "method",
    "time",
    "gap",
    "window",
    "initial",
    "horizon",
    "step",
    "x",
    "y",
    "size",
    "buffer",
    "lonlat",
)
_STEPWISE = ("criterion", "direction")
READ_KEYS = tuple(_keywords(read))
_DIALECT = ("sep", "decimal", "encoding", "date_order", "first_year", "na")
"""The options that hold for another file of the same format, whatever its layout."""


@dataclass(frozen=True)
class Files:
    """The data of an analysis, and new or test rows beside them. Each is a file or a bundled set.

    ``options`` are for reading the data, and ``new_options`` say how the others differ.
    """

    name: str
    folder: Path
    options: Mapping[str, Any]
    new_options: Mapping[str, Any]
    copies_data: bool = False
    """Whether an output will copy the rows of the data, so that their cells must be kept as given."""
    _others: dict[str, tuple[pd.DataFrame, AsGiven]] = field(default_factory=dict)

    @cached_property
    def data(self) -> pd.DataFrame:
        if self.is_folder:
            return read_folder(self.path(self.name), **self.options)
        if self.copies_data:
            return self._data_with_copy[0]
        bundled = self._bundled(self.name, self.options)
        if bundled is None:
            return read(self._source(self.name), **self.options)
        return bundled

    @cached_property
    def _data_with_copy(self) -> tuple[pd.DataFrame, AsGiven]:
        return self._with_copy(self.name, self.options, is_new=False)

    @property
    def is_folder(self) -> bool:
        """Whether the data are a folder of Parquet files, which is read as a Dask DataFrame."""
        path = self.path(self.name)
        return path.is_dir() and (self.name not in datasets.names() or bool(parquet_files(path)))

    def sources(self, *others: str | None) -> list[Path]:
        """The files and any folder that will be read: those of the data, and of some other names."""
        paths = [self.path(name) for name in (self.name, *others) if name is not None]
        files = [path for path in paths if path.is_file()]
        if self.is_folder:
            folder = self.path(self.name)
            return [folder, *parquet_files(folder), *files]
        return files

    def check_outputs(self, **wanted: object) -> None:
        """Refuse, before a long run on a folder, the outputs that it cannot give."""
        for name in (name for name, given in wanted.items() if given and self.is_folder):
            raise refusal(f"the option {name}", "Leave it out.")

    def beside(self, name: str) -> pd.DataFrame:
        """The rows of another file, with their cells as they are spelled. It is parsed only once."""
        return self._other(name)[0]

    def as_given(self, name: str | None) -> AsGiven:
        """The table of another file, or of the data, as it should be written again."""
        if name is None:
            return self._data_with_copy[1]
        return self._other(name)[1]

    def _other(self, name: str) -> tuple[pd.DataFrame, AsGiven]:
        if name not in self._others:
            self._others[name] = self._with_copy(name, self._shared(name), is_new=True)
        return self._others[name]

    def _shared(self, name: str) -> dict[str, Any]:
        is_alike = self.path(name).suffix.lower() == self.path(self.name).suffix.lower()
        shared = {key: self.options[key] for key in (_DIALECT if is_alike else ["na"]) if key in self.options}
        return {**shared, **self.new_options}

    def path(self, name: str) -> Path:
        if name == "-":
            return Path("/dev/stdin")
        return self.folder / Path(name).expanduser()

    def _source(self, name: str) -> Path | IO[bytes]:
        if name == "-":
            return sys.stdin.buffer
        return self.path(name)

    def _with_copy(self, name: str, options: Mapping[str, Any], is_new: bool) -> tuple[pd.DataFrame, AsGiven]:
        bundled = self._bundled(name, options)
        if bundled is None:
            return read_with_copy(self._source(name), is_new, **options)
        return bundled, AsGiven.of_frame(bundled)

    def _bundled(self, name: str, options: Mapping[str, Any]) -> pd.DataFrame | None:
        """The bundled set of this name, or None if the name stands for a file."""
        path = self.path(name)
        if not path.is_file() and name in datasets.names():
            if options:
                raise StatcvError(
                    f"{name} is a bundled data set, so {listing(options)} cannot apply. Leave that out."
                )
            return datasets.load(name)
        if not path.exists() and name.isidentifier():
            raise StatcvError(
                f"There is no file {path}. {unknown('bundled data set', name, datasets.names())}"
            )
        return None


def make_model(formula: str, kind: Any, settings: Mapping[str, Any], variables: Mapping[str, Any]) -> Model:
    """Make the model that a formula and its settings describe.

    Without a ``kind``, it is the bare formula, or with settings the model that they imply.

    A criterion or direction makes any kind select its terms stepwise, and ``search`` a search for them.
    """
    settings = dict(settings)
    is_search = settings.pop("search", False)
    if not isinstance(is_search, bool):
        raise StatcvError(f"search must be true or false, not {is_search!r}.")
    if str(kind).lower() == "search":
        kind = None
        is_search = True
    if is_search:
        return search(make_model(formula, kind, settings, variables))
    with using_variables(variables):
        if kind is None and not settings:
            return KINDS["formula"].make(formula)
        name = str(kind or _implied(formula, settings)).replace("-", "_")
        kind = checks.one_of(name, "model", [*MAKERS, "search"])
        steps = {name: settings[name] for name in _STEPWISE if name in settings and kind != "stepwise"}
        own = {name: value for name, value in settings.items() if name not in steps}
        _check_takes(MAKERS, kind, own, "model")
        arguments = {setting: name for name, setting in _SETTING_OF.items()}
        model = MAKERS[kind](formula, **{arguments.get(name, name): value for name, value in own.items()})
        if steps:
            return MAKERS["stepwise"](model, **steps)
        return model


def _implied(formula: str, settings: Mapping[str, Any]) -> str:
    if re.match(r"\s*Surv\s*\(", str(formula)):
        if "distribution" in settings:
            return "aft"
        return "cox"
    if "season" in settings or "unit" in settings:
        return "naive"
    if "reml" in settings or "new_clusters" in settings:
        return "mixed"
    return "glm"


def shares(kinds: Sequence[Any], settings: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Each model's settings. One that only some of the ``kinds`` take, and is no column, goes to those."""
    takes = [_keywords(MAKERS.get(str(kind).lower().replace("-", "_"), MAKERS["glm"])) for kind in kinds]
    taken = {name for each in takes for name in each if name not in VECTORS}
    return [{n: value for n, value in settings.items() if n in each or n not in taken} for each in takes]


def _check_takes(makers: Mapping[str, Any], kind: str, settings: Mapping[str, Any], noun: str) -> None:
    for name in settings:
        if name not in _keywords(makers[kind]):
            takers = " or ".join(other for other, maker in makers.items() if name in _keywords(maker))
            raise StatcvError(f"The {noun} {kind} takes no {name}. Leave it out, or set {noun} to {takers}.")


def with_plan(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A verb's options, where the settings of a fold plan have become ``folds``."""
    options = {name: value for name, value in settings.items() if name not in PLAN_KEYS}
    given = {name: value for name, value in settings.items() if name in PLAN_KEYS}
    if not given:
        return options
    if "folds" in options:
        raise StatcvError(
            f"folds already fixes the folds, so {listing(given)} cannot apply. Give one or the other."
        )
    implied = next(
        name for name, make in _PLANS.items() if name == "forward" or set(given) <= set(_keywords(make))
    )
    kind = checks.one_of(str(given.pop("plan", implied)).replace("-", "_"), "plan", _PLANS)
    if "k" in options and kind in ("forward", "spatial"):
        given["k"] = options.pop("k")
    if kind == "spatial" and not {"x", "y"} <= given.keys():
        raise StatcvError("Spatial folds need the columns of both coordinates. Give x and y.")
    _check_takes(_PLANS, kind, given, "plan")
    return {**options, "folds": _PLANS[kind](**given)}
