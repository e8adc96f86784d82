"""Put models of ``y``, ``log(y)`` and the like on one scale."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from statcv.base.errors import StatcvError
from statcv.base.notes import Note
from statcv.base.quiet import quietly
from statcv.engine.bound import BoundModel
from statcv.engine.rescaling import Rescaling
from statcv.responses.comparing import in_one_order, incomparable
from statcv.responses.response import Response
from statcv.responses.scales import ResponseScale, recognise

Key = TypeVar("Key")


def on_one_scale(models: Mapping[Key, BoundModel], scale: str | None) -> dict[Key, BoundModel]:
    """The models, rescaled where needed so that all predict the same response."""
    models = _in_one_order({name: _as_asked(model) for name, model in models.items()})
    first, *others = models.values()
    odd = next((other for other in others if not first.response.same_as(other.response)), None)
    if odd is None and scale != "original":
        return dict(models)
    if odd is not None and scale == "model":
        raise StatcvError(
            f"The responses {first.response.name} and {odd.response.name} are on different scales, so their "
            "errors cannot be ranked. Use scale='original', or leave out scale=."
        )
    original = original_response(first)
    restored = {}
    for name, model in models.items():
        found = None if original is None else _on_scale_of(original, model)
        if found is None:
            other = odd if model is first else model
            raise incomparable(first.response, None if other is None else other.response)
        restored[name] = found
    return restored


def _as_asked(model: BoundModel) -> BoundModel:
    """Return a model of ``log(y, smear=TRUE)`` on the scale of ``y``, and any other model as it is."""
    if model.submodels or model.rescaling or not model.members[0].frame.is_smeared:
        return model
    original = original_response(model)
    found = None if original is None else _on_scale_of(original, model)
    if found is None:
        raise StatcvError(
            f"{model.response.name} is not a known transform of one column, so it cannot be undone. Leave "
            "out smear=."
        )
    return found


def _in_one_order(models: Mapping[Key, BoundModel]) -> Mapping[Key, BoundModel]:
    """Where some models use the order of the classes, the others take the classes in that order too."""
    responses = in_one_order([model.response for model in models.values()])
    reordered = dict(models)
    for (name, model), response in zip(models.items(), responses, strict=True):
        if response is not model.response:
            reordered[name] = model.in_order(response)
    return reordered


def rescaled(model: BoundModel, original: Response, transform: ResponseScale) -> BoundModel:
    """A model of a transformed response that predicts on the scale of the ``original``."""
    text = f"{model.response.name} is scored on the scale of {original.name}"
    weighting = ", unweighted" if model.is_weighted else ""
    smeared = f"{text}, with smearing from each fold's training residuals{weighting}."
    note = (
        Note(f"{text}.", code="original_scale")
        if transform.is_linear or "quantile" in model.predicts
        else Note(smeared, code="smearing")
    )
    return replace(
        model,
        response=original,
        predicts=model.predicts - {"deviance"},
        notes=[*model.notes, note],
        rescaling=Rescaling.of(transform, original.y, model.family),
    )


def original_response(model: BoundModel) -> Response | None:
    """Return the model's response as it was before any transform, if that is known."""
    return model.response.original(None if model.origin is None else model.origin.column)


def _on_scale_of(original: Response, model: BoundModel) -> BoundModel | None:
    """None unless the model's response is a known transform of ``original``."""
    if model.response.same_as(original):
        return model
    own = original_response(model)
    if model.origin is None or own is None or not original.same_as(own):
        return None
    with quietly():
        transform = recognise(model.response.y, own.y, model.origin.constants)
    if transform is None:
        return None
    return rescaled(model, own, transform)
