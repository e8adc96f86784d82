"""An analysis written down as a TOML file."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from statcv.api.compare import compare
from statcv.api.cv import cv
from statcv.api.results.base import Result
from statcv.api.suggest import suggest
from statcv.api.tune import tune
from statcv.base.errors import StatcvError, unknown
from statcv.engine.options import Keywords
from statcv.jobs import settings
from statcv.procedures.given import as_models
from statcv.procedures.selection import tuned
from statcv.protocol.model import Model

_OPTIONS = (*Keywords.__annotations__, *settings.PLAN_KEYS)
_SEARCH = ("grid", "rule", "simplest")
_OWN: dict[str, tuple[type | tuple[type, ...], str]] = {
    "title": (str, "text"),
    "data": (str, "the name of a file or a bundled data set"),
    "output": (str, "a file name"),
    "save": (str, "a file name"),
    "save_model": (str, "a file name"),
    "test": (str, "the name of a file"),
    "predictions": (str, "a file name"),
    "by": ((str, list), "a column's name, or a list of names"),
    "importance": (bool, "true or false"),
    "predict": (dict, "a table with data, output and perhaps interval or times"),
    "read_new": (dict, "a table of the reader's options"),
    "models": (list, "a list of formulas, or [[models]] tables"),
    "target": (str, "a column's name"),
    "keep": ((str, list), "a column's name, or a list of names"),
    "drop": ((str, list), "a column's name, or a list of names"),
    "read": (dict, "a table of the reader's options"),
    "variables": (dict, "a table of constants"),
    "tune": (dict, "a table with grid, rule or simplest"),
    "folds": (str, "a column's name; for a number of folds use k, and for a plan use plan"),
}
_TABLES = {
    "read": settings.READ_KEYS,
    "read_new": settings.READ_KEYS,
    "tune": _SEARCH,
    "predict": ("data", "output", "interval", "times"),
}
_EXAMPLES = {"data": 'data = "cars.csv"', "models": 'models = ["y ~ x", "y ~ z"], or target = "y"'}


class Analysis:
    """The file's settings, checked. Its paths are relative to its own folder."""

    def __init__(self, path: str | os.PathLike[str], data: str | None = None) -> None:
        """Read an analysis from its file.

        ``data`` replaces the file's own, and is relative to the current folder.
        """
        self.path = Path(path).expanduser()
        try:
            self.text = self.path.read_text(encoding="utf-8-sig")
            self.given = tomllib.loads(self.text)
        except OSError as error:
            raise StatcvError(f"Cannot open {path} ({error.strerror}). Check the path.") from error
        except ValueError as error:
            raise StatcvError(f"{path} is not valid TOML in UTF-8: {error}. Correct it.") from error
        if data is not None:
            self.given["data"] = str(Path(data).expanduser().absolute()) if os.path.exists(data) else data
        self._check()
        self.files = settings.Files(
            self.given["data"],
            self.path.parent,
            self.given.get("read", {}),
            self.given.get("read_new", {}),
            copies_data="predictions" in self.given and "test" not in self.given,
        )

    def _check(self) -> None:
        self._check_keys(self.given, (*_OWN, *_OPTIONS), "")
        for key, (kind, wanted) in _OWN.items():
            if key in self.given and not isinstance(self.given[key], kind):
                raise StatcvError(f"In {self.path.name}, {key} must be {wanted}.")
        self._check_target()
        for key, example in _EXAMPLES.items():
            if not (self.given.get(key) or (key == "models" and "target" in self.given)):
                raise StatcvError(
                    f"{self.path.name} names no {key}. Above any [table], add a line like {example}."
                )
        for key, known in _TABLES.items():
            self._check_keys(self.given.get(key, {}), known, f"[{key}] of ")
        if "predict" in self.given and not all(
            isinstance(self.given["predict"].get(key), str) for key in ("data", "output")
        ):
            raise StatcvError(
                '[predict] needs two file names, as in data = "new.csv" and output = "scored.csv".'
            )
        if "tune" in self.given and len(self.given["models"]) > 1:
            raise StatcvError("[tune] takes one model. To compare tuned models, give each its own grid.")

    def _check_target(self) -> None:
        has_target = "target" in self.given
        for key in ("models", "tune", "variables") if has_target else ("keep", "drop"):
            if key in self.given and has_target:
                raise StatcvError(
                    f"target finds its own models, so {key} cannot apply. Give one or the other."
                )
            if key in self.given:
                raise StatcvError(f"{key} is for an analysis with a target. Change the models' formulas.")

    def _check_keys(self, table: dict[str, Any], known: Collection[str], place: str) -> None:
        for key in table:
            if key in known:
                continue
            if place and key in (*_OWN, *_OPTIONS):
                raise StatcvError(
                    f"{key} is inside {place}{self.path.name}. Move it above the first [table]."
                )
            if not place and key in settings.MODEL_KEYS:
                raise StatcvError(f"{key} belongs to a model. Move it into one of the [[models]] tables.")
            raise unknown("key", key, known, f" in {place}{self.path.name}")

    def file(self, key: str, table: str = "") -> Path | None:
        given = self.given.get(table, {}) if table else self.given
        if key in given:
            return self.files.path(given[key])
        return None

    def run(self) -> Result:
        options = settings.with_plan({key: value for key, value in self.given.items() if key in _OPTIONS})
        models = {} if "target" in self.given else self._models()
        data = self.files.data
        if "test" in options:
            options["test"] = self.files.beside(options["test"])
        if "target" in self.given:
            columns = {key: self.given[key] for key in ("keep", "drop") if key in self.given}
            return suggest(data, self.given["target"], **columns, **options)
        if len(models) > 1:
            return compare(models, data, **options)
        (model,) = models.values()
        if "tune" in self.given:
            return tune(model, data, **self.given["tune"], **options)
        return cv(model, data, **options)

    def _models(self) -> dict[str, Model]:
        entries = [each if isinstance(each, dict) else {"formula": each} for each in self.given["models"]]
        models = [self._model(entry) for entry in entries]
        usual = list(as_models(models)) if len(models) > 1 else [""]
        names = [str(entry.get("name", name)) for entry, name in zip(entries, usual, strict=True)]
        if len(set(names)) < len(names):
            raise StatcvError(f"Two models in {self.path.name} have the same name. Rename one.")
        return dict(zip(names, models, strict=True))

    def _model(self, entry: dict[str, Any]) -> Model:
        self._check_keys(
            entry, ("formula", "name", "model", *settings.MODEL_KEYS, *_SEARCH), "[[models]] of "
        )
        if "formula" not in entry:
            raise StatcvError(f'A model in {self.path.name} has no formula. Add formula = "y ~ x".')
        own = {key: value for key, value in entry.items() if key in settings.MODEL_KEYS}
        model = settings.make_model(
            entry["formula"], entry.get("model"), own, self.given.get("variables", {})
        )
        search = {key: entry[key] for key in _SEARCH if key in entry}
        if search:
            return tuned(model, **search)
        return model
