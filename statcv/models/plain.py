"""The method for a formula of plain terms, where the user left the kind of model to the response."""

from __future__ import annotations

from statcv.models.glm.regression import Regression
from statcv.numerics.families import Family
from statcv.protocol.method import Method, Task


def _cox() -> Method:
    from statcv.models.survival.cox import Cox
    from statcv.models.survival.proportional import COX

    return Cox(family=COX)


def _multinomial() -> Method:
    from statcv.models.likelihood.multinomial import Multinomial

    return Multinomial()


_BY_RESPONSE = {"survival": _cox, "start-stop": _cox, "multiclass": _multinomial}
"""The kinds of response that no GLM can fit, each with the method that takes its place."""


def plain_method(task: Task, family: Family | None) -> Method:
    """Return the GLM of a ``family``, or the usual model of a response that is not a GLM's."""
    usual = _BY_RESPONSE.get(task.response.kind)
    if usual is None:
        return Regression(family=family).suited_to(task)
    method = usual().suited_to(task)
    if family is None or family == method.family or task.response.classes:
        return method
    return Regression(family=family)  # The engine will refuse it, and name the models that would do.
