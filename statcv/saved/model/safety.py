"""Hold the terms of an untrusted file to what can only compute.

A term is Python code. It is allowed if it is made of its own columns and constants, operators, the functions
of `functions`, and the attributes below. Whatever is not listed is refused.
"""

from __future__ import annotations

import ast
from types import ModuleType

from statcv.formula.functions.expression import GAPS, LABELS, Expression
from statcv.saved.model.functions import MEMBERS

_OF_COLUMNS = """
    abs round clip astype isin between where mask fillna isna notna map replace values to_numpy eq ne lt le gt
    ge add sub mul div truediv floordiv mod pow mean median std var min max sum quantile cat codes categories
"""
_OF_DATES = """
    dt year quarter month day hour minute second date dayofweek day_of_week weekday dayofyear day_of_year
    days_in_month daysinmonth is_month_start is_month_end is_quarter_start is_quarter_end is_year_start
    is_year_end is_leap_year day_name month_name isocalendar week normalize floor ceil strftime to_period
    tz_convert tz_localize days seconds total_seconds
"""
_OF_TEXT = """
    str len lower upper title casefold strip lstrip rstrip startswith endswith contains match fullmatch count
    find slice get split rsplit extract zfill isdigit isalpha isupper islower
"""
_OF_LAGS = "shift diff pct_change rolling expanding ewm groupby ffill cumsum cumcount cummax cummin"
_ATTRIBUTES = frozenset(f"{_OF_COLUMNS} {_OF_DATES} {_OF_TEXT} {_OF_LAGS}".split())
"""The attributes of any value. ``apply``, ``agg`` and ``transform`` would call any method by its name."""
_NAMING_A_MODULE = ("engine", "encoding")
"""The keyword arguments by which a library can be made to import something."""
_PLAIN_SYNTAX = (
    ast.BinOp,
    ast.UnaryOp,
    ast.BoolOp,
    ast.Compare,
    ast.IfExp,
    ast.Subscript,
    ast.Slice,
    ast.List,
    ast.Tuple,
    ast.Set,
    ast.Dict,
    ast.Load,
    ast.operator,
    ast.unaryop,
    ast.boolop,
    ast.cmpop,
)
_SYNTAX_IN_WORDS = {ast.Lambda: "a lambda", ast.JoinedStr: "an f-string", ast.Starred: "a starred argument"}


def unsafe_part(term: Expression) -> str | None:
    """Describe the first part of a term that is not known to be safe, or return None if all are."""
    columns = {*term.columns, *(key + ending for key in term.columns for ending in (LABELS, GAPS))}
    modules = {name: value for name, value in term.values.items() if isinstance(value, ModuleType)}
    names = {*columns, *term.values, *term.stateful} - modules.keys()
    if any(name.startswith("__") for name in (*names, *modules)):
        return "a name that begins with two underscores"
    waiting: list[ast.AST] = [ast.parse(term.code, mode="eval").body]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id in modules:
            module = modules[node.value.id]
            if node.attr not in MEMBERS[module]:
                return f"{module.__name__}.{node.attr}"
            continue
        found = _unsafe_node(node, names, term)
        if found:
            return found
        waiting.extend(ast.iter_child_nodes(node))
    return None


def _unsafe_node(node: ast.AST, names: set[str], term: Expression) -> str | None:
    """Judge one node by itself. A module is not among the ``names``, so it can never be passed on."""
    match node:
        case ast.Name(id=name) if name not in names:
            return "a module or a name that is not its own"
        case ast.Attribute(attr=attribute) if attribute not in _ATTRIBUTES:
            return f"the attribute .{attribute}"
        case ast.Constant(value=value) if not isinstance(value, str | int | float | None):
            return f"the constant {value!r}"
        case ast.keyword(arg=argument) if argument is None or argument in _NAMING_A_MODULE:
            return f"the argument {argument or '**'}"
        case ast.Call(func=function) if not isinstance(function, ast.Name | ast.Attribute):
            return "a call of a computed function"
        case ast.Call(func=ast.Name(id=name), args=[_, _, *_]) if term.values.get(name) is str:
            return "str() with an encoding"
        case ast.Name() | ast.Attribute() | ast.Constant() | ast.keyword() | ast.Call():
            return None
    if isinstance(node, _PLAIN_SYNTAX):
        return None
    return _SYNTAX_IN_WORDS.get(type(node), f"Python's {type(node).__name__} syntax")
