"""A formula in the making, and the price of its terms."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from statcv.procedures.formula_search.variables import Block, Form, Variables

Pair = tuple[int, int]
"""The positions of two variables that interact, the lower first."""
_PRICE_OF_COLUMN = 2.0
"""A plain coefficient costs this, as in AIC. One of a curve or an interaction costs log n, as in BIC."""
_PRICE_OF_LOG = 2.0


class Step(NamedTuple):
    """One change to a draft. It gives the variable at ``position`` a ``form``, or with None leaves it out.

    With a ``partner``, it adds their interaction instead, or with no ``form`` takes that away.
    """

    position: int
    form: Form | None
    partner: int | None = None


@dataclass(frozen=True)
class Draft:
    """The variables of a formula, each with its form, and the pairs of them that interact."""

    entries: tuple[tuple[int, Form], ...] = ()
    pairs: tuple[Pair, ...] = ()

    @cached_property
    def forms(self) -> dict[int, Form]:
        return dict(self.entries)

    @cached_property
    def interacting(self) -> set[int]:
        return {position for pair in self.pairs for position in pair}

    @cached_property
    def blocks(self) -> list[Block]:
        straight = {position: Block(position, form.scale) for position, form in self.entries}
        bends = [Block(position, *form) for position, form in self.entries if form.knots]
        products = [Block(a, straight[a].scale, 0, straight[b]) for a, b in self.pairs]
        return [*straight.values(), *bends, *products]

    def after(self, step: Step) -> Draft:
        """Return the draft after a step. An interaction brings its margins, and goes with either of them."""
        forms = dict(self.forms)
        pairs = set(self.pairs)
        if step.partner is not None:
            pair = (min(step.position, step.partner), max(step.position, step.partner))
            if step.form is None:
                pairs.discard(pair)
            else:
                pairs.add(pair)
                for position in pair:
                    forms.setdefault(position, Form())
        elif step.form is None:
            forms.pop(step.position, None)
            pairs = {pair for pair in pairs if step.position not in pair}
        else:
            forms[step.position] = step.form
        return Draft(tuple(sorted(forms.items())), tuple(sorted(pairs)))

    def steps_back(self) -> Iterator[Step]:
        """Yield each step that takes away an interaction, a curve or a variable that nothing else needs."""
        for a, b in self.pairs:
            yield Step(a, None, b)
        for position, form in self.entries:
            if form.knots:
                yield Step(position, Form(form.scale))
            if position not in self.interacting:
                yield Step(position, None)

    def without_interactions(self) -> Draft:
        return Draft(self.entries)

    def straightened(self) -> Draft:
        """Return the draft with no interactions and no curves."""
        return Draft(tuple((position, Form(form.scale)) for position, form in self.entries))


@dataclass(frozen=True, eq=False)
class Prices:
    """What a draft's terms must gain in deviance to be worth having.

    ``size`` is the number of observations or events, and ``copies`` that of each column's coefficients.
    """

    variables: Variables
    size: float
    copies: int

    def of(self, draft: Draft) -> float:
        variables = self.variables.by_position
        straight = 0
        bends = 0
        logs = 0
        for position, form in draft.entries:
            straight += variables[position].width
            logs += bool(form.scale)
            if form.knots:
                bends += variables[position].columns[form].shape[1]
        products = sum(variables[a].width * variables[b].width for a, b in draft.pairs)
        log_size = math.log(max(self.size, 10))
        price = self.copies * (_PRICE_OF_COLUMN * straight + log_size * (bends + products))
        price += _PRICE_OF_LOG * logs

        # The best of many useless terms looks useful, so a draft also pays for the number of ways in which
        # its terms could have been picked. This is the extended BIC of Chen and Chen (2008).
        offered = len(variables)
        price += _log_ways(offered, len(draft.entries))
        price += _log_ways(offered * (offered - 1) // 2, len(draft.pairs))

        # With few rows to each coefficient, the deviance flatters. This is the correction of the AICc.
        columns = straight + bends + products
        spare = self.size - columns - 2
        if not columns:
            return price
        if spare <= 0:
            return math.inf
        return price + 2 * self.copies * columns * (columns + 1) / spare


@cache
def _log_ways(offered: int, picked: int) -> float:
    """Return twice the log of the number of ways to pick so many terms. It stops rising at half of them."""
    return 2 * math.log(math.comb(offered, min(picked, offered // 2)))
