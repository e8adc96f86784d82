"""The one recipe for a model of one formula: the call that made it, and the method that fits it."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from statcv.base.errors import StatcvError
from statcv.formula.parse.source import Formula, is_constant, mentioned_names
from statcv.formula.parse.tokens import tokenize
from statcv.protocol.method import VECTORS, Method
from statcv.protocol.model import Model


@dataclass(frozen=True, eq=False, repr=False)
class FormulaModel(Model):
    """A model that is given by a formula and a method of fitting.

    ``kind`` names the function that made it. ``vectors`` has its weights and offsets, as given.
    """

    kind: str
    formula: Formula
    method: Method
    vectors: Mapping[str, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        given = {
            role: copy.copy(self.vectors[role]) for role in VECTORS if self.vectors.get(role) is not None
        }
        object.__setattr__(self, "vectors", given)
        if "exposure" in given and (self.method.family is None or self.method.family.link != "log"):
            raise StatcvError(
                "exposure needs a log link, as in family='poisson'. With another link, use offset=."
            )

    def name(self, detailed: bool = False) -> str:
        text = " ".join(self.formula.text.split()) if "\n" in self.formula.text else self.formula.text
        vectors = {role: given if isinstance(given, str) else "..." for role, given in self.vectors.items()}
        constants = {name: value for name, value in self.formula.variables.items() if is_constant(value)}
        details = {**self.method.settings(), **vectors, **constants} if detailed else {}
        arguments = "".join(
            f", {name}={short(value)}" for name, value in details.items() if value is not None
        )
        if self.kind == "formula" and not arguments:
            return text
        return f"{self.method.name or self.kind}({text}{arguments})"

    @property
    def first_argument(self) -> str:
        """What its function was given first, which is the formula unless the function writes that."""
        return self.formula.text

    @property
    def takes_missing(self) -> bool:
        return bool(self.method.takes_missing)

    @property
    def marks_missing(self) -> bool:
        tokens = [token.text for token in tokenize(self.formula.text)]
        return ("is.na", "(") in pairwise(tokens)

    def formula_variables(self) -> list[str]:
        """The names in the formula that a grid would set as variables."""
        own = self.method.parameters()
        return [name for name in mentioned_names(self.formula.text) if name not in own]

    def parameters(self) -> dict[str, object]:
        """What a grid may vary, with the present values."""
        variables = {name: self.formula.variables.get(name) for name in self.formula_variables()}
        return {**variables, **self.method.parameters()}

    def with_parameters(self, values: Mapping[str, object]) -> FormulaModel:
        own = self.method.parameters()
        method = self.method.with_parameters({name: values[name] for name in values if name in own})
        variables = {name: values[name] for name in values if name not in own}
        return replace(self, formula=self.formula.with_variables(variables), method=method)


def formula_model(kind: str, formula: str | Formula, method: Method, **vectors: object) -> Model:
    """Make the model that the function named ``kind`` returns. The formula's variables are copied now."""
    captured = formula if isinstance(formula, Formula) else Formula.capture(formula)
    return FormulaModel(kind, captured, method, vectors)


def short(value: object) -> str:
    value = value.tolist() if isinstance(value, np.ndarray) else value
    if isinstance(value, float):
        return f"{value:g}"
    return str(value)
