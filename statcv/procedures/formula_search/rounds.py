"""The greedy search for the draft whose deviance and price are least.

Each round expands the likelihood about the present fit, takes as many steps as pay by that expansion, and
keeps them if a real fit bears them out. So a search needs some tens of fits, however many steps it weighs.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from statcv.base.arrays import Floats, Positions
from statcv.base.errors import FitError
from statcv.formula.design.encoder import EncodedRows
from statcv.numerics.solvers.local_deviance import LocalDeviance
from statcv.procedures.formula_search.draft import Draft, Prices, Step
from statcv.procedures.formula_search.variables import Block, Form, Variables
from statcv.protocol.capabilities import HasExpansion, Likelihood
from statcv.protocol.method import FitControl, Method
from statcv.protocol.training import Training

_MOST_ROUNDS = 25
_MOST_WEIGHED = 80
_MOST_PAIRS = 30
_NEAR_MISSES = 3
"""Where the expansion finds nothing, so many of the steps that came nearest are tried by a real fit."""
_LEAST_GAIN = 1e-6
_LENIENCE = 1.5
"""The jackknife overstates a variance, so its statistic for a curve or interaction counts this many times."""


@dataclass(frozen=True, eq=False)
class Trial:
    """A draft that has really been fitted."""

    draft: Draft
    train: Training
    fit: HasExpansion
    likelihood: Likelihood

    @property
    def deviance(self) -> float:
        return self.likelihood.deviance(self.train.frequencies)


@dataclass(frozen=True, eq=False)
class Outlook:
    """What one fit expects of other drafts. Gains in deviance are divided by its ``overdispersion``."""

    local: LocalDeviance
    prices: Prices
    overdispersion: float

    def criterion(self, deviance: float, draft: Draft) -> float:
        price = self.prices.of(draft)
        if math.isinf(price):
            return price
        return deviance / self.overdispersion + price

    def expected(self, draft: Draft) -> float:
        return self.criterion(self.local.deviance(draft.blocks), draft)


class Rounds:
    """One search of one training set."""

    def __init__(self, method: Method, train: Training, variables: Variables, control: FitControl) -> None:
        self.method = method
        self.train = train
        self.variables = variables
        self.control = replace(control, wanted=frozenset(), start=None)
        self._deviances: dict[Draft, float] = {}

    def run(self, start: Draft) -> Draft:
        """Return the draft that the search ends with."""
        present = self._trial(start)
        visited = {start}
        while self.variables.by_position and len(visited) <= _MOST_ROUNDS:
            found = self._round(present)
            if found is None or found.draft in visited:
                break
            present = found
            visited.add(found.draft)
        return self._firm_part(present)

    def _firm_part(self, trial: Trial) -> Draft:
        """Take away, one by one, the terms that do not pay by Wald's test as well.

        Such a term owes its gain to a few odd rows, or to coefficients that run off towards infinity, as
        where it all but separates the classes. It would give a few new rows a very wrong answer.
        """
        while trial.draft.entries:
            margins = self._margins(trial.draft, self._outlook(trial))
            smaller = min(margins, key=margins.__getitem__)
            if margins[smaller] >= 0:
                break
            trial = self._trial(smaller)
        return trial.draft

    def _margins(self, draft: Draft, outlook: Outlook) -> dict[Draft, float]:
        """Return, for each draft with one term less, how far that term's statistic exceeds its price."""
        robust = dict(zip(draft.blocks, outlook.local.robust_statistics(draft.blocks), strict=True))
        present = outlook.expected(draft)
        margins = {}
        for smaller in map(draft.after, draft.steps_back()):
            margins[smaller] = outlook.expected(smaller) - present
            block, *others = set(draft.blocks) - set(smaller.blocks)
            if not others and (block.partner or block.knots):
                price = outlook.prices.of(draft) - outlook.prices.of(smaller)
                margins[smaller] = min(margins[smaller], _LENIENCE * robust[block] - price)
        return margins

    def _outlook(self, trial: Trial) -> Outlook:
        expansion = trial.fit.expansion(trial.train)
        prices = Prices(self.variables, trial.likelihood.events or self.train.count, expansion.width)
        return Outlook(LocalDeviance(expansion, self.variables.columns), prices, expansion.overdispersion)

    def _trial(self, draft: Draft) -> Trial:
        rows = self.train.predictors
        assert isinstance(rows, EncodedRows)
        own = np.hstack([np.empty((len(rows), 0)), *map(self.variables.columns, draft.blocks)])
        train = replace(self.train, predictors=rows.with_columns(own))
        fit = self.method.fit(train, self.control)
        assert isinstance(fit, HasExpansion)
        trial = Trial(draft, train, fit, fit.likelihood(train))
        self._deviances[draft] = trial.deviance
        return trial

    def _round(self, present: Trial) -> Trial | None:
        """Return a better draft than the present one, or None if none is found."""
        outlook = self._outlook(present)
        steps = self._promising(present.draft, outlook)
        outlook.local.prepare([block for step in steps for block in present.draft.after(step).blocks])
        to_beat = outlook.criterion(present.deviance, present.draft) - _LEAST_GAIN
        for draft in _proposals(present.draft, steps, outlook.expected):
            if outlook.criterion(self._deviances.get(draft, -math.inf), draft) >= to_beat:
                continue
            try:
                trial = self._trial(draft)
            except (FitError, np.linalg.LinAlgError):
                self._deviances[draft] = math.inf
                continue
            if outlook.criterion(trial.deviance, draft) < to_beat:
                return trial
        return None

    def _promising(self, draft: Draft, outlook: Outlook) -> list[Step]:
        """Return the steps forward that a rough score test favours most, for their price."""
        gains = self._gains_of_forms(draft, outlook.local) | self._gains_of_pairs(draft, outlook.local)
        # The test is rough, so a step is weighed if even twice its gain would pay.
        hoped = {step: outlook.criterion(-2 * gain, draft.after(step)) for step, gain in gains.items()}
        best = heapq.nsmallest(_MOST_WEIGHED, hoped, key=hoped.__getitem__)
        present = outlook.criterion(0.0, draft)
        return best[:_NEAR_MISSES] + [step for step in best[_NEAR_MISSES:] if hoped[step] < present]

    def _gains_of_forms(self, draft: Draft, local: LocalDeviance) -> dict[Step, float]:
        variables = self.variables.by_position
        blocks = [Block(position, *form) for position in variables for form in variables[position].columns]
        of_block = dict(zip(blocks, local.rough_gains(draft.blocks, blocks), strict=True))
        gains = {}
        for block in blocks:
            form = Form(block.scale, block.knots)
            if draft.forms.get(block.position) != form:
                own = {block, Block(block.position, block.scale)}
                gains[Step(block.position, form)] = sum(of_block[each] for each in own)
        return gains

    def _gains_of_pairs(self, draft: Draft, local: LocalDeviance) -> dict[Step, float]:
        """Return the gains of the likeliest products of a chosen variable with any other."""
        if not draft.entries:
            return {}
        chosen = list(draft.forms)
        offered = list(self.variables.by_position)
        left, left_widths = self._straight_columns(draft, chosen)
        right, right_widths = self._straight_columns(draft, offered)
        gains = local.rough_gains_of_products(left, right)
        # Add up the gains of each pair of variables' columns.
        gains = np.add.reduceat(gains, np.cumsum(left_widths) - left_widths, axis=0)
        gains = np.add.reduceat(gains, np.cumsum(right_widths) - right_widths, axis=1)
        gain_per_column = gains / np.outer(left_widths, right_widths)
        found: dict[Step, float] = {}
        for place in np.argsort(-gain_per_column, axis=None, kind="stable"):
            row, column = np.unravel_index(place, gains.shape)
            a, b = sorted((chosen[row], offered[column]))
            if a != b and (a, b) not in draft.pairs and self.variables.may_interact(a, b):
                found.setdefault(Step(a, Form(), b), float(gains[row, column]))
            if len(found) == _MOST_PAIRS:
                break
        return found

    def _straight_columns(self, draft: Draft, positions: list[int]) -> tuple[Floats, Positions]:
        """Return some variables' columns on the scales that they have in a draft, and how many each has."""
        columns = []
        for position in positions:
            form = draft.forms.get(position, Form())
            columns.append(self.variables.columns(Block(position, form.scale)))
        return np.hstack(columns), np.array([each.shape[1] for each in columns])


def _proposals(start: Draft, steps: list[Step], expected: Callable[[Draft], float]) -> Iterator[Draft]:
    """Yield drafts to fit: the end of a greedy walk, then points ever nearer its start, then single steps."""
    singles = {start.after(step): step for step in (*steps, *start.steps_back())}
    values = {draft: expected(draft) for draft in singles}
    walk = _walk(start, {step: values[draft] for draft, step in singles.items()}, expected)
    while walk:
        yield walk[-1]
        walk = walk[: len(walk) // 2]
    yield from heapq.nsmallest(_NEAR_MISSES, values, key=values.__getitem__)


def _walk(start: Draft, first: dict[Step, float], expected: Callable[[Draft], float]) -> list[Draft]:
    """Take the best step for as long as one pays. ``first`` has the criterion after each from the start.

    One step seldom makes another better, so only the step that led last time is weighed again, until it
    still leads.
    """
    draft = start
    value = expected(start)
    queue = [(after - value, order, step) for order, (step, after) in enumerate(first.items())]
    heapq.heapify(queue)
    walk = []
    while queue and queue[0][0] < -_LEAST_GAIN:
        _, order, step = heapq.heappop(queue)
        following = draft.after(step)
        change = expected(following) - value
        if queue and change > queue[0][0]:
            heapq.heappush(queue, (change, order, step))
        elif change < -_LEAST_GAIN:
            draft = following
            value += change
            walk.append(draft)
    return walk
