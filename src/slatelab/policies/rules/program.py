"""A `rerank` formula as steps that the loop can take for each candidate.

Any part that reads the features of one table is worked out ahead, over that whole table. The steps join
those parts to each other, and to the ranker's score and rank.
"""

import ast
import math
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from slatelab.engine.contract import Reals
from slatelab.engine.formula import BACKTICKS, Formula, names_in
from slatelab.engine.kernels import kernel
from slatelab.engine.tables import INCUMBENT_SCORE, LAUNCH_DATE, Feature, Tables
from slatelab.policies.features import is_text, label_codes, unknown_feature

SCORE, RANK, FEATURES = range(3)  # places in a candidate's row. The steps' results follow the features
_OWN = {"score": SCORE, "rank": RANK}
_AGE, _TODAY = "age_days", "the request's date"

_OPERATIONS = (
    *(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.USub, ast.UAdd, ast.Not, ast.And, ast.Or),
    *(ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq, ast.IfExp),
    *("ln", "exp", "sqrt", "abs", "min", "max", "fill", ast.Constant),
)
_ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _POWER, _NEGATE, _KEEP, _NOT, _AND, _OR = range(10)
_BELOW, _AT_MOST, _ABOVE, _AT_LEAST, _EQUAL, _UNEQUAL, _CHOOSE = range(10, 17)
_LN, _EXP, _SQRT, _ABS, _MIN, _MAX, _FILL, _CONSTANT = range(17, 25)

STEP = np.dtype([("operation", "i8"), ("a", "i8"), ("b", "i8"), ("c", "i8"), ("constant", "f8")])


@dataclass
class Program:
    """Until `finished`, the result of step k has the place -1 - k."""

    tables: Tables
    features: list[Feature] = field(default_factory=list)
    steps: list[tuple[int, int, int, int, float]] = field(default_factory=list)

    def add_feature(self, feature: Feature) -> int:
        self.features.append(feature)
        return FEATURES + len(self.features) - 1

    def add_formula(self, formula: Formula) -> int:
        """Returns the place of its value. Raises InputError."""
        known = dict(self.tables.features)
        if INCUMBENT_SCORE in known:
            known["incumbent_score"] = known.pop(INCUMBENT_SCORE)
        known = {name: feature for name, feature in known.items() if name not in _OWN}
        is_dated = self.tables.today is not None and LAUNCH_DATE in known and _AGE not in known
        for name in sorted(formula.names - {*known, *_OWN, *[_AGE] * is_dated}):
            hint = f". {BACKTICKS}" * (not all(map(str.isidentifier, known)))
            raise formula.error(unknown_feature(name, [*_OWN, *known, *[_AGE] * is_dated]) + hint)
        if is_dated and self.tables.today is not None:
            known[_TODAY] = Feature("request", self.tables.today)
        return _Translation(self, formula, known).place_of(formula.tree)

    def add_step(self, operation: object, *operands: int, constant: float = 0.0) -> int:
        a, b, c = (*operands, SCORE, SCORE, SCORE)[:3]
        self.steps.append((_OPERATIONS.index(operation), a, b, c, constant))
        return -len(self.steps)

    def has_zero(self, place: int) -> bool:
        return place >= FEATURES and bool((self.features[place - FEATURES].values == 0).any())

    @property
    def width(self) -> int:
        return FEATURES + len(self.features) + len(self.steps)

    def finished(self, place: int) -> int:
        return place if place >= 0 else FEATURES + len(self.features) - 1 - place

    def records(self) -> np.ndarray:
        return np.array([(step[0], *map(self.finished, step[1:4]), step[4]) for step in self.steps], STEP)


@dataclass
class _Translation:
    program: Program
    formula: Formula
    known: dict[str, Feature]

    def place_of(self, node: ast.expr, may_be_blank: bool = False) -> int:
        names, step = names_in(node), self.program.add_step
        if not names:
            return step(ast.Constant, constant=float(self.formula.number(node, {})))
        if names <= self.known.keys() and len({self.known[name].level for name in names}) == 1:
            return self._worked_out(node, names, may_be_blank)

        def places(*parts: ast.expr) -> list[int]:
            return [self.place_of(part, may_be_blank) for part in parts]

        match node:
            case ast.Name(name) if name in _OWN:
                return _OWN[name]
            case ast.Name():
                return step(ast.Sub, *places(ast.Name(_TODAY), ast.Name(LAUNCH_DATE)))
            case ast.BinOp(left, operator, right):
                operands = places(left, right)
                if isinstance(operator, ast.Div) and not may_be_blank and self.program.has_zero(operands[1]):
                    raise self.formula.error(f"it divides by {ast.unparse(right)}, which is sometimes 0")
                return step(type(operator), *operands)
            case ast.UnaryOp(sign, operand):
                return step(type(sign), *places(operand))
            case ast.BoolOp(connective, parts):
                return reduce(lambda a, b: step(type(connective), a, b), places(*parts))
            case ast.IfExp(test, then, otherwise):
                return step(ast.IfExp, *places(test), *(self.place_of(n, True) for n in (then, otherwise)))
            case ast.Call(ast.Name("fill"), [value, instead]):
                return step("fill", self.place_of(value, True), *places(instead))
            case ast.Call(ast.Name(name), arguments) if name in _OPERATIONS:
                return step(name, *places(*arguments))
            case ast.Compare(first, relations, rest):
                holds = map(self._compared, relations, (first, *rest), rest)
                return reduce(lambda a, b: step(ast.And, a, b), holds)
        raise self.formula.error(
            f"{ast.unparse(node)} is taken over one table of features, so it can hold neither score nor rank"
        )

    def _worked_out(self, node: ast.expr, names: set[str], may_be_blank: bool) -> int:
        level = self.known[min(names)].level
        values = self.formula.number(node, {name: self.known[name].values for name in names})
        if not values.ndim:
            return self.program.add_step(ast.Constant, constant=float(values))
        listed = values[:-1] if level == "offer" else values
        if not may_be_blank and (blank := np.count_nonzero(~np.isfinite(listed))):
            empty = [
                n
                for n in sorted(names)
                if not is_text(self.known[n]) and np.isnan(self.known[n].values[: len(listed)]).any()
            ]
            cure = (
                f"say what a blank counts as, as in fill({empty[0]}, 0)"
                if empty
                else "look for ln(0) or x / 0"
            )
            raise self.formula.error(
                f"{ast.unparse(node)} has no value for {blank:,} of {len(listed):,} {level}s; {cure}"
            )
        return self.program.add_feature(Feature(level, values))

    def _compared(self, relation: ast.cmpop, left: ast.expr, right: ast.expr) -> int:
        """Text of two tables, such as an item's category and the user's favourite, gets common codes."""
        texts = [
            self.known[side.id]
            for side in (left, right)
            if isinstance(side, ast.Name) and side.id in self.known and is_text(self.known[side.id])
        ]
        if len(texts) < 2 or not isinstance(relation, ast.Eq | ast.NotEq):
            return self.program.add_step(
                type(relation), self.place_of(left, True), self.place_of(right, True)
            )
        codes = np.split(label_codes(np.concatenate([text.values for text in texts])), [len(texts[0].values)])
        places = (self.program.add_feature(Feature(t.level, c)) for t, c in zip(texts, codes, strict=True))
        return self.program.add_step(type(relation), *places)


@kernel
def take_steps(steps: np.ndarray, row: Reals) -> None:
    """Their results fill the end of the row."""
    first = len(row) - len(steps)
    for index in range(len(steps)):
        step = steps[index]
        a, b, operation = row[step["a"]], row[step["b"]], step["operation"]
        if operation == _CHOOSE:
            row[first + index] = b if a else row[step["c"]]
        elif operation == _CONSTANT:
            row[first + index] = step["constant"]
        else:
            row[first + index] = _arithmetic(operation, a, b) if operation < _NOT else _other(operation, a, b)


@kernel
def _arithmetic(operation: int, a: float, b: float) -> float:
    if operation <= _SUBTRACT:
        return a + b if operation == _ADD else a - b
    if operation <= _DIVIDE:
        return a * b if operation == _MULTIPLY else a / b
    return a**b if operation == _POWER else -a if operation == _NEGATE else a


@kernel
def _other(operation: int, a: float, b: float) -> float:
    if operation <= _OR:
        both, either = a != 0 and b != 0, a != 0 or b != 0
        return 1.0 * (a == 0 if operation == _NOT else both if operation == _AND else either)
    if operation <= _AT_MOST:
        return 1.0 * (a < b if operation == _BELOW else a <= b)
    if operation <= _AT_LEAST:
        return 1.0 * (a > b if operation == _ABOVE else a >= b)
    if operation <= _UNEQUAL:
        return 1.0 * ((a == b) == (operation == _EQUAL))
    if operation <= _EXP:
        return math.log(a) if operation == _LN else math.exp(a)
    if operation <= _ABS:
        return math.sqrt(a) if operation == _SQRT else abs(a)
    if operation == _FILL:
        return a if abs(a) < math.inf else b
    return a if math.isnan(a) or (a < b if operation == _MIN else a > b) else b
