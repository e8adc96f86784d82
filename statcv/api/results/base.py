"""What the three kinds of result share."""

from __future__ import annotations

import math
import os
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import pandas as pd

from statcv.analysis.run_info import RunInfo
from statcv.api.results.follow_up import FollowUp
from statcv.base.portable import Portable
from statcv.base.progress import shown
from statcv.metrics.winner import Corrected
from statcv.present.summary import wording
from statcv.render import numbers
from statcv.render.summary import Summary
from statcv.saved import envelope, fingerprint
from statcv.saved.codec import Codec
from statcv.saved.info_json import write_info
from statcv.saved.values import Json


@dataclass(frozen=True, eq=False, repr=False)
class Result(Portable, FollowUp):
    """What `cv`, `compare` and `tune` return."""

    _info: RunInfo
    _verb: ClassVar[str]

    @property
    def n(self) -> int:
        """The number of rows used."""
        return self._info.scorer.splits.row_count

    @property
    def seed(self) -> int:
        """The seed that was given, or the one drawn for ``seed=None``."""
        return self._info.seed

    @property
    @abstractmethod
    def notes(self) -> list[str]:
        """What to doubt, and advice on reading the result."""

    @property
    @abstractmethod
    def table(self) -> pd.DataFrame:
        """The main numbers."""

    @abstractmethod
    def summary(self) -> Summary:
        """The result in words and tables."""

    @shown("Saving")
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the run as JSON, for `statcv.load` and ``statcv replay``."""
        if not self._info.source.has_held_out_rows:
            raise self._info.source.refusal("saving the run")
        document = self._info.document
        if document is None or document["verb"] != self._verb:
            result = self._codec(self._info).write(self)
            content = {
                "verb": self._verb,
                **self._provenance(),
                **write_info(self._info, self.baseline, self._baseline_is_naive),
                "result": result,
            }
            document = envelope.sealed(content)
        envelope.write(document, path)

    @classmethod
    @abstractmethod
    def _codec(cls, info: RunInfo) -> Codec:
        """How the result is written as JSON and read back. The keys belong to the file format."""

    def _provenance(self) -> Json:
        """The ``versions``, ``recipe`` and ``data`` that the result came from."""
        if self._info.document is not None:
            return {key: self._info.document[key] for key in ("versions", "recipe", "data")}
        run = self._info.run
        assert run is not None
        from statcv.saved.recipes import write_recipe

        found = {"versions": envelope.versions(), "recipe": write_recipe(run)}
        if self._info.source.has_data:
            found["data"] = fingerprint.of_columns(run.columns, run.names)
        return found

    def _baseline_fact(self, label: str, show: Callable[[float], str]) -> list[tuple[str, str]]:
        known = math.isfinite(self.baseline)
        if known:
            how = "by the naive forecast" if self._baseline_is_naive else "with no predictors"
            return [("Baseline", f"{label} {show(self.baseline)} {how}")]
        return []

    def _winner_fact(
        self, corrected: Corrected, label: str, show: Callable[[float], str]
    ) -> list[tuple[str, str]]:
        if not math.isfinite(corrected.estimate):
            return []
        text = f"{label} {show(corrected.estimate)}"
        ends = wording.interval(show, corrected.ci)
        if ends:
            text += f" ({numbers.percent(self._info.scorer.level)} interval {ends})"
        return [("Winner", f"{text}, corrected for its having been chosen")]

    def _state(self) -> dict[str, Any]:
        """Cached fits may hold patsy objects, which cannot be pickled. They are made again when needed."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __repr__(self) -> str:
        return self.summary().as_text()

    def _repr_html_(self) -> str:
        return self.summary().as_html()
