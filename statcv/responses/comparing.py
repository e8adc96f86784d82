"""How the responses of several models become one, so that the models can be scored alike."""

from __future__ import annotations

from collections.abc import Sequence

from statcv.base.errors import StatcvError
from statcv.responses.categorical import Categorical
from statcv.responses.classes import Ordered
from statcv.responses.response import Response
from statcv.responses.survival import Survival

_TRANSFORMS = "a log, root, power, reciprocal or linear transform of one column"


def scored_position(responses: Sequence[Response]) -> int:
    """Say against which of some equal responses all their models are scored.

    Where one model takes 0 and 1 as numbers and another as classes, both are scored as numbers.
    """
    for position, response in enumerate(responses):
        if not isinstance(response, Categorical):
            return position
    return 0


def in_one_order(responses: Sequence[Response]) -> list[Response]:
    """Where some responses have an order of their classes, give the others that order too.

    A response that needs no change is returned as the same object.
    """
    first = next((response for response in responses if isinstance(response, Ordered)), None)
    if first is None or first.kind == "binary":
        return list(responses)
    return [_in_order_of(first, response) for response in responses]


def _in_order_of(first: Ordered, response: Response) -> Response:
    if set(response.classes) != set(first.classes):
        return response
    if isinstance(response, Ordered) and response.classes != first.classes:
        orders = " and ".join(" < ".join(map(str, each.classes)) for each in (first, response))
        raise StatcvError(f"The models order the classes differently: {orders}. Give them the same levels=.")
    return Ordered.of(response, first.classes)


def incomparable(first: Response, other: Response | None) -> StatcvError:
    """Return the refusal of two responses that have no common scale, or of one that has no original scale."""
    if other is None or first.same_as(other):
        return StatcvError(
            f"The response {first.name} is not {_TRANSFORMS}, so it has no original scale. Use scale='model'."
        )
    if isinstance(first, Survival) and isinstance(other, Survival):
        return StatcvError(
            f"The models of {first.name} and {other.name} predict different events, so their scores cannot "
            "be compared. Give them the same times and events, and the same cause=."
        )
    if isinstance(first, Categorical) != isinstance(other, Categorical):
        return StatcvError(
            f"The responses {first.name} and {other.name} cannot be put on one scale: one model "
            "predicts classes and the other numbers. Compare models of one kind: factor(y) on the left "
            "makes classes of whole numbers."
        )
    return StatcvError(
        f"The responses {first.name} and {other.name} cannot be put on one scale. Write each as "
        f"{_TRANSFORMS}, or compare models of the same response."
    )
