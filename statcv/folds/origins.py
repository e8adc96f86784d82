"""Where in time each of some forward folds stands."""

from __future__ import annotations

from dataclasses import dataclass

from statcv.base.arrays import Codes


@dataclass(frozen=True, eq=False)
class Origins:
    """Each fold trains on the times from ``first`` to ``last``, as steps of the data's `Timeline`."""

    first: Codes
    last: Codes
    ahead: Codes
    """For each held-out entry, the number of steps by which it follows its fold's last."""
    are_fixed: bool
    """Whether a fold must forecast from its origin. If not, a lag may read the responses that follow it."""

    @property
    def furthest(self) -> int:
        """The most steps by which a prediction follows the last response that it may know."""
        if self.are_fixed:
            return int(self.ahead.max())
        return 1
