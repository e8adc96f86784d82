"""Split a formula into tokens. Python's own tokenizer rejects backticks, ``$`` and ``!``."""

from __future__ import annotations

import re
from typing import NamedTuple

from statcv.base.errors import StatcvError

_LETTER = r"(?:[A-Za-z_]|[^\x00-\x7f\s])"
_TOKEN = re.compile(
    rf"""
      (?P<space>\s+)
    | (?P<string>[rRbBuU]{{0,2}}(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'))
    | (?P<quoted>`(?:[^`\\]|\\.)*`)
    | (?P<number>0[xXoObB][0-9a-fA-F_]+|(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?L?)
    | (?P<name>{_LETTER}(?:{_LETTER}|[\d.])*)
    | (?P<operator>%in%|%/%|%%|\*\*|//|<<|>>|[<>=!]=|&&|\|\||[^'"`])
    """,
    re.VERBOSE | re.DOTALL,
)


class Token(NamedTuple):
    kind: str
    text: str

    @property
    def unquoted(self) -> str:
        """The name inside backticks."""
        return re.sub(r"\\([`\\])", r"\1", self.text[1:-1])

    @property
    def nesting(self) -> int:
        """1 for an opening bracket, -1 for a closing one, else 0."""
        return (self.text in ("(", "[", "{")) - (self.text in (")", "]", "}"))

    @property
    def ends_operand(self) -> bool:
        return self.kind != "operator" or self.nesting < 0


def tokenize(formula: str) -> list[Token]:
    """The formula's tokens, without spaces. A dotted name such as ``Solar.R`` is one token."""
    tokens, position = [], 0
    while position < len(formula):
        match = _TOKEN.match(formula, position)
        if match is None:
            raise StatcvError(
                f"The formula {formula!r} has an unmatched {formula[position]}. Add the closing one."
            )
        if match.lastgroup != "space":
            tokens.append(Token(str(match.lastgroup), match.group()))
        position = match.end()
    return tokens


def quote(name: str) -> str:
    """A column's name as a formula would spell it."""
    match = _TOKEN.fullmatch(name)
    if match and match.lastgroup == "name" and name != "Intercept":
        return name
    return backticked(name)


def backticked(name: str) -> str:
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"
