"""Formulas: arithmetic over columns, worked out from the syntax tree. Nothing is ever executed."""

import ast
import re
from collections.abc import Callable, Mapping
from functools import reduce

import numpy as np

from slatelab.errors import InputError, unknown

_LONGEST = 1000
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|`([^`]+)`""")
BACKTICKS = "A name with spaces or signs goes in backticks, as in `Own Brand`"

Value = np.ndarray | np.floating | float | str

_OPERATORS: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: np.logical_not,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "ln": lambda x: np.log(x),
    "exp": lambda x: np.exp(x),
    "sqrt": lambda x: np.sqrt(x),
    "abs": lambda x: np.abs(x),
    "min": lambda x, y: np.minimum(x, y),
    "max": lambda x, y: np.maximum(x, y),
    "fill": lambda x, instead: np.where(np.isfinite(np.asarray(x)), np.asarray(x), np.asarray(instead)),
    "mean": lambda x: np.mean(_known(x)),
    "quantile": lambda x, share: np.quantile(_known(x), float(share)),
    "scaled": lambda x: x / (np.abs(_known(x)).max() or 1.0),
}
_NODES = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Name, ast.Load, *_OPERATORS)
_ALLOWED = (*_NODES, int, float, str)


class Formula:
    """A checked formula. A comparison is 1 where it holds and 0 elsewhere."""

    def __init__(self, subject: str, text: str, constants: Mapping[str, float] | None = None) -> None:
        """`subject` opens its errors. `constants` are names that stand for numbers."""
        self._about, constants = f"{subject}, {text[:80]!r}", constants or {}
        if len(text) > _LONGEST:
            raise self.error(f"a formula may have {_LONGEST} characters at most")
        try:
            self.tree = _parsed(" ".join(text.splitlines()).strip())
            self.uses_constants = bool(names_in(self.tree) & constants.keys())
            self.tree = _Spelling(constants).visit(self.tree)
        except RecursionError:
            raise self.error("it is nested too deeply") from None
        except (SyntaxError, ValueError) as error:
            raise self.error(
                f"cannot read it: {error.args[0].partition('. Perhaps')[0]}. {BACKTICKS}"
            ) from None
        nodes = list(ast.walk(self.tree))
        for node in nodes:
            if isinstance(node, ast.Call):
                if (name := ast.unparse(node.func)) not in _FUNCTIONS:
                    raise self.error(unknown("function", name, _FUNCTIONS))
                if len(node.args) != (count := _FUNCTIONS[name].__code__.co_argcount):
                    raise self.error(f"{name} takes {count} argument{'s' * (count > 1)}")
            elif isinstance(node, ast.Compare) and sum(map(_is_word, (node.left, *node.comparators))) > 1:
                raise self.error(f"{ast.unparse(node)} compares two fixed texts. {BACKTICKS}")
            elif not isinstance(node.value if isinstance(node, ast.Constant) else node, _ALLOWED):
                raise self.error("use numbers, columns, + - * / **, comparisons, and, or, not, and if-else")
        self.names = names_in(self.tree)

    def __call__(self, columns: Mapping[str, Value]) -> np.ndarray:
        """Its value for each product."""
        if not np.isfinite(boosts := self.number(self.tree, columns)).all():
            raise self.error(
                "it is not a finite number for every product; look for ln(0), x / 0 or blank cells"
            )
        return boosts

    def number(self, node: ast.expr, columns: Mapping[str, Value]) -> np.ndarray:
        """The value of one of its parts, which may hold NaN."""
        try:
            with np.errstate(all="ignore"):
                return self._number(node, columns)
        except InputError:
            raise
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            raise self.error(f"cannot work it out: {error}") from None

    def _number(self, node: ast.expr, columns: Mapping[str, Value]) -> np.ndarray:
        value = self._value(node, columns)
        if _is_text(value):
            hint = f". {BACKTICKS}" * _is_word(node)
            raise self.error(f"{ast.unparse(node)} is text; compare it, as in category == 'toys'{hint}")
        return np.asarray(value, np.float64)

    def _value(self, node: ast.expr, columns: Mapping[str, Value]) -> Value:
        def numbers(*parts: ast.expr) -> list[np.ndarray]:
            return [self._number(part, columns) for part in parts]

        match node:
            case ast.Constant(int() | float() | str() as value):
                return value
            case ast.Name(name):
                if name not in columns:
                    raise self.error(unknown("column", name, columns))
                return columns[name]
            case ast.BinOp(left, operator, right):
                return _OPERATORS[type(operator)](*numbers(left, right))
            case ast.UnaryOp(sign, operand):
                return _OPERATORS[type(sign)](*numbers(operand))
            case ast.BoolOp(connective, parts):
                return reduce(_OPERATORS[type(connective)], numbers(*parts))
            case ast.IfExp(test, then, otherwise):
                return np.where(*numbers(test, then, otherwise))
            case ast.Call(ast.Name(name), arguments):
                return _FUNCTIONS[name](*numbers(*arguments))
            case ast.Compare(first, relations, rest):
                sides = [self._value(side, columns) for side in (first, *rest)]
                return reduce(np.logical_and, map(self._compare, relations, sides, sides[1:]))
        raise self.error(f"cannot work out {ast.unparse(node)}")

    def _compare(self, relation: ast.cmpop, left: Value, right: Value) -> Value:
        if _is_text(left) != _is_text(right):
            raise self.error("it compares text with a number")
        for word, column in (left, right), (right, left):
            if isinstance(word, str) and isinstance(column, np.ndarray) and word not in column:
                raise self.error(unknown("value", word, np.unique(column)[:50].tolist()))
        return _OPERATORS[type(relation)](left, right)

    def scales(self, name: str) -> bool:
        """Whether it multiplies or divides this very name by something that varies."""
        for node in ast.walk(self.tree):
            if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.Div):
                sides = [(node.left, node.right), (node.right, node.left)]
                if any(ast.unparse(one) == name and names_in(other) - {name} for one, other in sides):
                    return True
        return False

    def error(self, why: str) -> InputError:
        return InputError(f"{self._about}: {why}")


class _Spelling(ast.NodeTransformer):
    """Spells out constants, and `in` with a list."""

    def __init__(self, constants: Mapping[str, float]) -> None:
        self.constants = constants

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(self.constants[node.id]) if node.id in self.constants else node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        match self.generic_visit(node):
            case ast.Compare(
                left, [ast.In() | ast.NotIn() as relation], [ast.List(parts) | ast.Tuple(parts)]
            ) if parts:
                found = ast.BoolOp(ast.Or(), [ast.Compare(left, [ast.Eq()], [part]) for part in parts])
                return found if isinstance(relation, ast.In) else ast.UnaryOp(ast.Not(), found)
        return node


def _parsed(text: str) -> ast.expr:
    names: dict[str, str] = {}

    def stand_in(found: re.Match[str]) -> str:
        """Python's parser knows no backticks."""
        return f" {names.setdefault(found[1], f'_quoted_{len(names)}_')} " if found[1] else found[0]

    tree = ast.parse(_QUOTED.sub(stand_in, text).strip(), mode="eval").body
    meant = {stand_in: name for name, stand_in in names.items()}
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = meant.get(node.id, node.id)
    return tree


def _is_word(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def names_in(tree: ast.expr) -> set[str]:
    """Those of columns, and not of functions."""
    called = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and node not in called}


def _known(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]


def _is_text(value: Value) -> bool:
    return np.asarray(value).dtype.kind in "OTU"
