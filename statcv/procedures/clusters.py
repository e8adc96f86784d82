"""Say which question the folds put to a mixed model: new rows of known clusters, or new clusters."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from statcv.base.arrays import Codes
from statcv.base.errors import StatcvError, listing
from statcv.base.notes import Note
from statcv.data.ordering import evenly_spaced
from statcv.engine.bound import BoundModel, SingleModel
from statcv.engine.run import Run
from statcv.folds.splits import Splits
from statcv.formula.functions.values import Levels
from statcv.render import numbers

_FEW = 0.05
"""The share of held-out rows that may differ from the rest without a mention."""
_FOLDS_SAMPLED = 20


def on_clusters(run: Run) -> list[Note]:
    splits = run.scorer.splits
    found = _all_groupings(run)
    if not found:
        return []
    shares = {name: _share_new(splits, codes) for name, (_, codes) in found.items()}
    new = [name for name, share in shares.items() if share == 1]
    known = [
        name
        + (f" (but {numbers.share(share)} of the held-out rows are from new ones)" if share > _FEW else "")
        for name, share in shares.items()
        if share < 1
    ]
    rows = "later rows" if splits.unit == "time" else "new rows"
    asked = []
    if new:
        asked.append(f"new clusters of {listing(new)}, whose effects are unknown")
    if known:
        asked.append(f"{rows} of known clusters of {listing(known)}")
    if new:
        how = "leave out groups=" if splits.unit == "group" else "use shuffled folds"
        other = f"for new rows of known clusters, {how}"
    else:
        fewest = min(found.values(), key=lambda pair: pair[1].max())[0]
        plain = " with ordinary folds" if splits.unit in ("time", "block") or splits.external else ""
        other = f"for new clusters, use groups={fewest!r}{plain}"
    return [Note(f"These folds test {', and '.join(asked)}; {other}.", code="clusters")]


def known_clusters(run: Run) -> set[str]:
    """The grouping factors for which the folds mostly test new rows of known clusters."""
    found = _all_groupings(run)
    return {name for name, (_, codes) in found.items() if _share_new(run.scorer.splits, codes) < 0.5}


def tested_as_new(model: BoundModel, splits: Splits) -> set[str]:
    """The factors of a model whose levels are mostly new where they are held out, judged by some folds."""
    folds = evenly_spaced(np.arange(len(splits)), _FOLDS_SAMPLED).tolist()
    names = set()
    for member in model.members:
        for position, value in member.frame.design.values.items():
            if isinstance(value, Levels) and _share_new(splits, value.codes + 1, folds) >= 0.5:
                names.add(member.frame.right_side.factors[position].name)
    return names


def check_known_clusters(run: Run, what: str, remedy: str) -> None:
    """Refuse a correction by the training rows' scores, where those answer the other question."""
    if new := sorted(_all_groupings(run).keys() - known_clusters(run)):
        raise StatcvError(
            f"{what} also scores the training rows, whose random effects are known, so it cannot judge new "
            f"clusters of {listing(new)}. {remedy}"
        )


def _all_groupings(run: Run) -> dict[str, tuple[str, Codes]]:
    """Return the first column and the codes of each factor that has random effects in some model."""
    found: dict[str, tuple[str, Codes]] = {}
    for model in run.bound.values():
        for member in model.members:
            found |= _groupings(member)
    return found


def _groupings(model: SingleModel) -> dict[str, tuple[str, Codes]]:
    side = model.frame.right_side
    found = {}
    for part in side.parts:
        if part.role != "random" or part.group is None:
            continue
        factor = side.factors[part.group]
        value = model.frame.design.values[part.group]
        if isinstance(value, Levels):
            found[factor.name] = (side.column_names[factor.columns[0]], value.codes)
    return found


def _share_new(splits: Splits, codes: Codes, folds: Sequence[int] = ()) -> float:
    """The share of the held-out rows whose cluster their training rows lack, in all folds or in some."""
    folds = folds or range(len(splits))
    count = codes.max() + 1
    new = (
        np.bincount(codes[splits.train(fold)], minlength=count)[codes[splits.test(fold)]] == 0
        for fold in folds
    )
    return sum(int(each.sum()) for each in new) / int(splits.sizes[folds].sum())
