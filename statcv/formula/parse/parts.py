"""Read the parts of a right side that are not plain terms: ``(x | g)``, ``| z``, smooths and strata."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from statcv.base.errors import StatcvError
from statcv.formula.functions import namespace
from statcv.formula.parse.spans import FactorSet
from statcv.formula.parse.syntax import Scope
from statcv.formula.parse.terms import expand
from statcv.formula.parse.tokens import Token, in_calls, located

GROUPS = "_statcv_groups"
_JOINS = ("+", "-", "*", ":", "/", "**")
_LIKE = "Write it like (1 | g), (x | g), (0 + x | g), (x || g), (1 | a/b) or (1 | a:b)."


@dataclass(frozen=True)
class WrittenPart:
    """A `protocol.training.Part` whose factors are still code."""

    role: str
    name: str
    terms: list[tuple[str, ...]]
    group: str | None = None
    options: Mapping[str, object] = field(default_factory=dict)

    @property
    def codes(self) -> list[str]:
        return [*(code for term in self.terms for code in term), *filter(None, [self.group])]


class PartReader:
    """A reader that splits one right side. ``others`` has the keys of the columns that ``.`` stands for."""

    def __init__(self, scope: Scope, others: Callable[[], list[str]]) -> None:
        self.scope = scope
        self.spelling = scope.spelling
        self._others = others
        self.written: list[str] = []
        """The code of every factor that was written, even if only to be subtracted."""
        self.group_names: dict[str, str] = {}
        self._bars: dict[str, list[WrittenPart]] = {}

    def read(self, roles: Collection[str]) -> tuple[list[FactorSet], list[WrittenPart]]:
        """The plain terms and the parts. An outer bar splits only a formula whose ``roles`` has "zero"."""
        text = self.spelling.right
        if self.spelling.formula.plain:
            return self._expand(text), []
        outer = self._outer_bars(0, len(text)) if "zero" in roles else []
        if len(outer) > 1:
            raise StatcvError(
                f"The formula {self.spelling.formula.text!r} has more than one bar between its terms. Write "
                "'y ~ x | z', with the terms of the zero part after the bar. For 'or', write I(a | b)."
            )
        terms = self._expand(self._without_random(outer[0] if outer else len(text)))
        parts = []
        for term in terms:
            found = [self._parts(code) for code in term]
            if any(found) and len(term) > 1:
                name = next(each for each in found if each)[0].name
                raise StatcvError(f"{name} must be a term of its own, not in an interaction. Add it with +.")
            parts += found[0] if found else []
        plain = [term for term in terms if not (term and self._parts(term[0]))]
        self.written = [code for code in self.written if not self._parts(code)]
        if outer:
            parts.append(WrittenPart("zero", "the zero part", self._terms(outer[0] + 1, len(text))))
        return plain, list({part.name: part for part in parts}.values())

    def _expand(self, text: str) -> list[FactorSet]:
        def dot() -> list[str]:
            return [key for key in self._others() if not any(key in code for code in self.group_names)]

        terms, written = expand(text, self.spelling, dot)
        self.written += written
        return terms

    def _terms(self, start: int, stop: int, first: str = "") -> list[tuple[str, ...]]:
        """The terms of a stretch of the right side. It keeps its place, by which ``%in%`` is known."""
        return self._expand(first.ljust(start) + self.spelling.right[start:stop])

    def _tokens(self, start: int, stop: int) -> Iterator[tuple[int, Token]]:
        """The tokens of a stretch that stand outside all its brackets."""
        depth = 0
        for place, token in located(self.spelling.right[:stop], start):
            depth += token.nesting
            if not depth and not token.nesting:
                yield place, token

    def _outer_bars(self, start: int, stop: int) -> list[int]:
        return [place for place, token in self._tokens(start, stop) if token.text == "|"]

    def _without_random(self, stop: int) -> str:
        """The right side up to ``stop``, with a made-up name of the same length for each random term."""
        text = self.spelling.right[:stop]
        if "|" not in text:
            return text
        opened: list[int] = []
        found = list(located(text))
        tokens = [token for _, token in found]
        # A closing bracket is in a call if the token before it is.
        for (place, token), in_call in zip(found, itertools.chain([False], in_calls(tokens)), strict=False):
            start = opened.pop() if token.nesting < 0 and opened else None
            opened += [place] if token.nesting > 0 else []
            if start is None or in_call or not (bars := self._outer_bars(start + 1, place)):
                continue
            if self._is_random(start + 1, bars[0], place):
                key = self.spelling.new_key("p", self._shown(start, place + 1))
                self._bars[key] = list(self._random(start + 1, bars, place))
                text = text[:start] + key.ljust(place + 1 - start) + text[place + 1 :]
        return text

    def _shown(self, start: int, stop: int) -> str:
        text = self.spelling.right[start:stop]
        for place in sorted((p for p in self.spelling.double_bars if start <= p < stop), reverse=True):
            text = text[: place - start] + "|" + text[place - start :]
        for spaced in ("( ", " )", " :", ": ", " /", "/ ", " ,", "_ ("):
            text = text.replace(spaced, spaced.replace(" ", ""))
        return self.spelling.show(text).strip()

    def _is_random(self, start: int, bar: int, stop: int) -> bool:
        """Whether a bar in brackets is not "or" between conditions, going by the factors beside it."""
        joins = [place for place, token in self._tokens(start, stop) if token.text in (*_JOINS, "|")]
        first = max((place + 2 for place in joins if place < bar), default=start)
        last = min((place for place in joins if place > bar), default=stop)
        left = self.spelling.right[first:bar].strip()
        right = self.spelling.right[bar + 1 : last].strip()
        return not (left and right) or self.scope.splits_at_bar(self.scope.read(f"{left} | {right}"))

    def _random(self, start: int, bars: list[int], stop: int) -> Iterator[WrittenPart]:
        """One part for each grouping, and after ``||`` for each term, as lme4 expands them."""
        bar = bars[0]
        written = self._shown(start - 1, stop + 1)
        if len(bars) > 1 or not self._shown(start, bar) or not self._shown(bar + 1, stop):
            raise StatcvError(
                f"The random term {written} needs effects, then one bar, then a grouping. {_LIKE}"
            )
        after = (token for _, token in self._tokens(bar + 1, stop))
        if any(t.text in ("+", "-", "*", "**") or t.kind == "number" for t in after):
            raise StatcvError(
                f"The grouping in {written} must be columns joined by : or /. For crossed factors, write a "
                "term for each, as in (1 | a) + (1 | b)."
            )
        terms = self._terms(start, bar)
        if not terms:
            raise StatcvError(f"The random term {written} has no effects. {_LIKE}")
        for grouping in self._terms(bar + 1, stop, "0+"):
            group = self._group(grouping, written)
            for own in [[term] for term in terms] if bar in self.spelling.double_bars else [terms]:
                effects = [":".join(map(self._show, term)) for term in own if term]
                left = " + ".join(effects if () in own else ["0", *effects]) or "1"
                yield WrittenPart("random", f"({left} | {self.group_names[group]})", own, group)

    def _show(self, code: str) -> str:
        return self.scope.show(self.scope.read(code))

    def _group(self, codes: Collection[str], written: str) -> str:
        """The code of the factor whose levels are the combinations of these columns."""
        for tree in map(self.scope.read, codes):
            if self.scope.kind(tree) == "f":
                column = self.scope.column(self.scope.columns(tree)[0])
                if (column.values[~column.missing] % 1 != 0).any():
                    raise StatcvError(
                        f"{column.name!r} in {written} holds continuous values, so it does not name groups. "
                        f"Give a column of labels, or write factor({self.scope.show(tree)}) if these are."
                    )
        code = f"{GROUPS}({', '.join(codes)})"
        self.group_names[code] = ":".join(map(self._show, codes))
        return code

    def _parts(self, code: str) -> list[WrittenPart]:
        """The parts that a factor stands for. A caller's own ``s`` or ``strata`` is an ordinary function."""
        key = code.partition("(")[0].strip()
        is_tensor = self.scope.values.get(key) is namespace.R["te"]
        is_part = self.spelling.unknown.get(key) == "function" and self.spelling.shown[key] in ("s", "strata")
        if not (is_tensor or is_part):
            return self._bars.get(code, [])
        try:
            call = ast.parse(code.strip(), mode="eval").body
        except SyntaxError:
            return []  # it is refused when it is read as a term
        if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name):
            return []
        if is_tensor and self._has_splines(call):
            return []
        name = self.scope.show(call)
        is_smooth = is_tensor or self.spelling.shown[key] == "s"
        columns = [ast.unparse(each) for each in call.args]
        given = {str(each.arg): ast.unparse(each.value) for each in call.keywords}
        if not columns:
            raise StatcvError(f"{name} names no column. Write it as {self.spelling.shown[key]}(x).")
        if is_smooth:
            self._check_smooth(call, name)
        by = given.pop("by", None) if is_smooth else None
        options = {option: self.scope.constant(self.scope.read(value)) for option, value in given.items()}
        if not is_smooth:
            return [WrittenPart("strata", name, [], self._group(columns, name), options)]
        if is_tensor:
            options["is_tensor"] = True
        return [WrittenPart("smooth", name, [(column,) for column in columns], by, options)]

    def _has_splines(self, call: ast.Call) -> bool:
        """Whether a ``te()`` is patsy's, which multiplies bases of fixed size and has no penalty."""
        margins = [self.scope.parse(ast.unparse(each)) for each in call.args if self.scope.columns(each)]
        return any(np.ndim(self.scope.value(margin)) > 1 for margin in margins)

    def _check_smooth(self, call: ast.Call, name: str) -> None:
        options = [each.arg for each in call.keywords]
        is_constant = [isinstance(arg, ast.Constant) for arg in call.args[1:]]
        if any(is_constant) or None in options or len(set(options)) < len(options):
            raise StatcvError(f"Each option of {name} must be named once, as in s(x, k=5, bs='cr').")
        if any(each.arg == "by" and isinstance(each.value, ast.Constant) for each in call.keywords):
            raise StatcvError(f"by= in {name} must be a column. Write its name without quotes.")
