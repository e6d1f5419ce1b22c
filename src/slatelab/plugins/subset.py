"""The compilable subset: what Numba can compile, less what would then mean something else than in Python."""

import dis
import inspect
import operator
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType

import numba
import numpy as np
from numba.core import ir, types
from numba.core.dispatcher import Dispatcher
from numba.core.typing import Signature

from slatelab.engine.marks import Function
from slatelab.engine.sources import digest

OPTIONS = {
    "boundscheck": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "no_cpython_wrapper": True,
}
_UNCHECKED = {"flat", "ctypes", "as_strided", "carray", "farray"}  # ways past the check of indices


class NotCompilable(Exception):
    """Says briefly why."""


def field_type(value: object) -> types.Type | None:
    """An attribute's type in compiled code, or None if it has none."""
    if isinstance(value, tuple):
        fits = all(map(field_type, value))
    elif isinstance(value, np.ndarray | np.generic):
        fits = value.dtype.kind in "biuf" and (type(value) is np.ndarray or isinstance(value, np.generic))
    else:
        fits = value is None or type(value) in (bool, int, float, str, np.random.Generator)
    try:
        return numba.typeof(value) if fits else None
    except (ValueError, NotImplementedError, numba.NumbaError):  # a huge integer, or an odd dtype
        return None


class Subset:
    """An instance's methods and attributes, and the user's own functions that they call."""

    def __init__(self, instance: object) -> None:
        members = {
            name: value
            for name, value in inspect.getmembers_static(type(instance))
            if not name.startswith("__")
        }
        self.methods = {
            name: value for name, value in members.items() if isinstance(value, FunctionType | staticmethod)
        }
        codes = [value.__code__ for value in self.methods.values() if isinstance(value, FunctionType)]
        self.attributes = {
            name: getattr(instance, name)
            for name in sorted({name for code in codes for name in _names(code)})
            if name not in self.methods
            and not isinstance(members.get(name), property)
            and hasattr(instance, name)
        }
        self.assigned = {
            step.argval
            for code in codes
            for step in dis.get_instructions(code)
            if step.opname == "STORE_ATTR"
        }
        self._home = type(instance).__module__.partition(".")[0]
        self._dispatchers: dict[Function, Dispatcher] = {}
        self._constants: list[tuple[dict[str, object], str]] = []

    def compiled(self, function: FunctionType | Dispatcher) -> Dispatcher:
        """A Numba function for this one, in which each function of the user's that it names is one too."""
        function = function.py_func if isinstance(function, Dispatcher) else function
        function = function.__func__ if isinstance(function, staticmethod) else function
        if function not in self._dispatchers:
            names = set(_names(function.__code__))
            scope, cells = dict(function.__globals__), tuple(CellType() for _ in function.__closure__ or ())
            twin = FunctionType(function.__code__, scope, function.__name__, function.__defaults__, cells)
            self._dispatchers[function] = numba.njit(**OPTIONS)(twin)
            scope |= self._scope(function.__globals__, names)
            for cell, original in zip(cells, function.__closure__ or (), strict=True):
                cell.cell_contents = self._translated(original.cell_contents, names)
        return self._dispatchers[function]

    def audit(self, frozen: bool) -> None:
        """Raises NotCompilable where the compiled code could silently differ from Python."""
        for function, dispatcher in self._dispatchers.items():
            for result in dispatcher.overloads.values():
                for name in _UNCHECKED.intersection(_names(function.__code__)):
                    raise NotCompilable(f"{function.__name__} uses {name}, whose indices cannot be checked")
                typing = result.type_annotation
                for step, signature in typing.calltypes.items():
                    if problem := _difference(
                        step, signature, typing.typemap, () if frozen else self.assigned
                    ):
                        raise NotCompilable(
                            f"{problem} ({Path(step.loc.filename).name}, line {step.loc.line})"
                        )

    def explain(self, error: Exception) -> str:
        """Numba's long complaint, in a few words."""
        text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
        if isinstance(error, NotCompilable):
            return text
        if (missing := re.search(r"Unknown attribute '(\w+)' of type numba\.Plugin", text)) is not None:
            if missing[1] not in self.attributes:
                return f"self.{missing[1]} is not an attribute that the constructor sets"
            kind = type(self.attributes[missing[1]]).__name__
            return f"self.{missing[1]} is a {kind}, not an array or a number"
        files = {function.__code__.co_filename for function in self._dispatchers}
        places = re.findall(r'File "(.+?)", line (\d+):', text)
        for file, line in places:
            if Path(file).name in {Path(own).name for own in files}:
                mixed = ", whose product mixes float32 and float64" if "have the same dtype" in text else ""
                return f"Numba cannot compile line {line} of {Path(file).name}{mixed}"
        return "Numba cannot compile it"

    def constants(self) -> str:
        """A hash of the globals that were compiled in, as they are now."""
        values = (scope.get(name) for scope, name in self._constants)
        return digest(
            *(hash(value.tobytes()) if isinstance(value, np.ndarray) else value for value in values)
        )

    def _scope(
        self, scope: dict[str, object], names: set[str], within: tuple[ModuleType, ...] = ()
    ) -> dict[str, object]:
        used = sorted(names & scope.keys())
        self._constants += [(scope, name) for name in used]
        return {name: self._translated(scope[name], names, within) for name in used}

    def _translated(self, value: object, names: set[str], within: tuple[ModuleType, ...] = ()) -> object:
        if isinstance(value, ModuleType) and value not in within and self._is_own(value.__name__):
            module = ModuleType(value.__name__)
            vars(module).update(self._scope(vars(value), names, (*within, value)))
            return module
        if isinstance(value, Dispatcher) or (
            isinstance(value, FunctionType) and self._is_own(value.__module__)
        ):
            return self.compiled(value)
        return value

    def _is_own(self, module: str | None) -> bool:
        return (module or "").partition(".")[0] == self._home


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _difference(
    step: ir.Inst, signature: Signature, typemap: dict[str, types.Type], assignable: Collection[str]
) -> str | None:
    if isinstance(step, ir.SetAttr):
        field, value = signature.args[1], types.unliteral(typemap[step.value.name])
        if step.attr not in assignable:
            return f"self.{step.attr} cannot be replaced here"
        if isinstance(field, types.Integer) and isinstance(value, types.Float):
            return f"self.{step.attr} starts as an integer and becomes a float; start it as a float"
        widened = field in (types.float64, types.int64) and isinstance(value, types.Integer | types.Float)
        is_own = isinstance(value, types.Number | types.Boolean | types.UnicodeType) or value.mutable
        if not (widened or (is_own and value == field)):
            return f"self.{step.attr} changes its type, or keeps an argument without copying it"
    elif (
        isinstance(step, ir.Expr)
        and step.op in ("binop", "inplace_binop")
        and step.fn in (operator.pow, operator.ipow)
    ):
        base, exponent = typemap[step.lhs.name], typemap[step.rhs.name]
        if (
            isinstance(base, types.Integer)
            and isinstance(exponent, types.Integer)
            and not (isinstance(exponent, types.IntegerLiteral) and exponent.literal_value >= 0)
        ):
            return "an integer is raised to an integer power, which Numba rounds; make one a float"
    return None
