"""A fitted model without its rows, and the one route by which it predicts held-out rows and new data."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from statcv.base.arrays import Floats, Positions
from statcv.base.errors import StatcvError
from statcv.data.frame import Frame
from statcv.data.ordering import evenly_spaced
from statcv.formula.design.encoder import EncodedRows, Encoder
from statcv.formula.design.right_side import Design
from statcv.formula.functions.values import Levels, Numbers
from statcv.protocol.method import Fitted
from statcv.responses.prediction import Adjustment, Prediction


@dataclass(frozen=True, eq=False)
class FittedModel:
    """All that predicting needs, and no training rows. The ``adjustments`` are applied in turn."""

    encoder: Encoder
    fitted: Fitted
    adjustments: tuple[Adjustment, ...] = ()

    def adjusted(self, adjustment: Adjustment) -> FittedModel:
        return replace(self, adjustments=(*self.adjustments, adjustment))

    def predict(self, design: Design, rows: Positions) -> list[Prediction]:
        """One prediction per candidate for some ``rows`` of a design."""
        new = EncodedRows(self.encoder, design, rows)
        unseen = new.unseen_levels()
        first, *others = self.fitted.predict_path(new)
        predictions = [first.with_diagnostics(*unseen), *others]
        for adjust in self.adjustments:
            predictions = adjust(predictions)
        return predictions

    def predict_frame(self, frame: Frame) -> tuple[Positions, Prediction]:
        """Predict the rows of new data that lack no predictor, and return their positions too.

        An error that is the fault of some rows names them by their positions in the frame.
        """
        design, rows = self.encoder.new_design(frame)
        new = EncodedRows(self.encoder, design, np.arange(len(rows)))
        try:
            (prediction,) = self.predict(design, new.rows)
        except StatcvError as error:
            if error.fault is not None:
                error.in_rows(rows[error.fault.rows], error.fault.cause)
            raise
        return rows, prediction.with_diagnostics(*new.new_clusters())

    def predictor_values(self, frame: Frame, rarest: float) -> tuple[dict[str, Floats], Floats | None]:
        """Return the predictors of complete rows as named numbers, and their offset.

        A factor gives an indicator for each level that has at least the ``rarest`` share of training rows.
        """
        design, _ = self.encoder.new_design(frame)
        columns = {}
        for position, value in design.values.items():
            name = self.encoder.right_side.factors[position].name
            if isinstance(value, Numbers):
                for number, column in enumerate(value.columns):
                    columns[f"{name}[{number}]"] = column
                continue
            codes = {level: code for code, level in enumerate(value.levels)}
            for number, (level, share) in enumerate(self.encoder.shares[position].items()):
                if share >= rarest:
                    columns[f"{name}[{number}]"] = (value.codes == codes.get(level, len(codes))).astype(float)
        return columns, design.offset

    def under_known_levels(
        self, frame: Frame, skipped: Collection[str], most: int
    ) -> Iterator[tuple[Positions, list[Prediction]]]:
        """Yield each factor's rows that have a new level, and their predictions had they each known one.

        At ``most`` so many known levels are tried. The factors that are named in ``skipped`` are left out.
        """
        design, _ = self.encoder.new_design(frame)
        side = self.encoder.right_side
        for position, shares in self.encoder.shares.items():
            value = design.values[position]
            if position in side.labels or side.factors[position].name in skipped or len(shares) < 2:
                continue
            assert isinstance(value, Levels)
            new_codes = [code for code, label in enumerate(value.levels) if label not in shares]
            rows = np.flatnonzero(np.isin(value.codes, new_codes))
            if not len(rows):
                continue
            predictions = []
            for code in evenly_spaced(np.arange(len(shares)), most):
                as_known = replace(value, codes=np.full(len(value.codes), code), levels=tuple(shares))
                changed = replace(design, values={**design.values, position: as_known})
                predictions += self.predict(changed, rows)
            yield rows, predictions

    @property
    def column_names(self) -> set[str]:
        """The columns that its terms and offsets read. A lag is a column."""
        side = self.encoder.right_side
        used = (*(side.factors[position] for position in side.used), *side.offsets, *side.zero_offsets)
        return {side.column_names[key] for each in used for key in each.columns}

    @property
    def smooths(self) -> list[str]:
        """The names of its smooth terms."""
        return [part.name for part in self.encoder.parts("smooth")]

    @property
    def absorbed(self) -> dict[str, int]:
        """The number of levels of any factor whose effects are absorbed, and so are not listed, by name."""
        if not self.encoder.absorbed_count:
            return {}
        return {self.encoder.absorbed_name: self.encoder.absorbed_count}

    @property
    def cluster_columns(self) -> list[str]:
        """The columns that give the clusters of its random terms, or the levels that it absorbs."""
        side = self.encoder.right_side
        positions = [part.group for part in self.encoder.parts("random") if part.group is not None]
        if side.absorbed is not None and side.absorbs:
            positions.append(side.absorbed)
        return [side.column_names[key] for position in positions for key in side.factors[position].columns]

    def factors_from(self, columns: Collection[object]) -> list[str]:
        """Return the names of its categorical factors that read one of these columns of the data."""
        side = self.encoder.right_side
        names = []
        for position in self.encoder.shares:
            if any(side.column_names[key] in columns for key in side.factors[position].columns):
                names.append(side.names[position])
        return names

    def without_unused_levels(self) -> FittedModel:
        """Return a model that predicts alike, but knows no level that its training rows lacked."""
        return replace(self, encoder=self.encoder.without_unused_levels())
