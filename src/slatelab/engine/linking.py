"""Binds a kernel to a state whose parts are compiled apart, and call each other by address.

So a part compiles once, whatever it is paired with, and the parts that are missing compile side by side.
"""

import multiprocessing
from array import array
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from ctypes import c_int64
from functools import cache
from threading import Lock

import numpy as np

from slatelab.engine import words
from slatelab.engine.compiler import Unit
from slatelab.engine.contract import propensities
from slatelab.engine.forms import ArrayForm, Form, PartForm, TupleForm, role_of
from slatelab.engine.kernels import compiled
from slatelab.engine.machine import usable_cores
from slatelab.engine.marks import Function, forwarders, inlined_parts, optional_hooks

_DATA = object.__basicsize__  # where an array object keeps its address; `ctypes.data` is ten times slower
_WHOLE, _word_at = np.dtype(np.int64), c_int64.from_address
_array_form, _unit = cache(ArrayForm), cache(Unit)
_compiling = Lock()


Target = tuple[Unit | None, int]  # what a hook calls, and on which row


class Bound:
    """A kernel on one state. It may take and return a whole number, and runs without the GIL."""

    def __init__(self, function: Function, state: tuple[object, ...], without: Function | None) -> None:
        self._state, self._without = state, without
        self._rows: list[array[int]] = []
        self.tables: list[tuple[array[int], list[Target]]] = []
        self._frame = array("q", bytes(16 * words.FRAME))
        self._place((function,), state)

    def __call__(self, number: int = 0) -> int:
        self._frame[0] = number
        function, row = self.tables[-1][0]
        _enter(function, row, self._frame.buffer_info()[0])
        return self._frame[words.FRAME]

    def _place(self, hooks: tuple[Function, ...], state: object) -> int:
        """Write a part's row, and return the address of its table, which `bind` fills in."""
        self._rows.append(row := array("q"))
        form = self._flatten(state, row)
        targets: list[Target] = [(unit, row.buffer_info()[0]) for unit in _units(hooks, form, self._without)]
        for index in _forwarded(hooks, form):  # the state has one part, so the last table is that one's
            targets[index] = self.tables[-1][1][index]
        self.tables.append((array("q", bytes(16 * len(hooks))), targets))
        return self.tables[-1][0].buffer_info()[0]

    def _flatten(self, value: object, row: "array[int]") -> Form:
        if isinstance(value, np.ndarray):
            row.fromlist([_word_at(id(value) + _DATA).value, *value.shape, *value.strides])
            return _array_form(value.dtype, value.ndim, value.flags.c_contiguous)
        if type(value) is int:
            row.append(value)
            return _WHOLE
        if isinstance(value, tuple):
            forms: list[Form] = []
            for field, role in zip(value, _roles(type(value), len(value)), strict=True):
                if part := None if type(field) in inlined_parts else role:
                    row.append(self._place(part.hooks, field))
                forms.append(part or self._flatten(field, row))
            return TupleForm(type(value), tuple(forms))
        if value is None:
            return None
        number = np.asarray(value)
        row.frombytes(number.tobytes().ljust(8, b"\0"))
        return number.dtype


@cache
def _units(hooks: tuple[Function, ...], form: Form, without: Function | None) -> list[Unit | None]:
    """None where a hook has no code. A part that is None has none at all."""
    methods = vars(form.kind) if isinstance(form, TupleForm) else {}
    has_code = [
        hook for hook in hooks if methods and (hook.__name__ in methods or hook not in optional_hooks)
    ]
    return [_unit(hook, form) if hook in has_code and hook is not without else None for hook in hooks]


@cache
def _forwarded(hooks: tuple[Function, ...], form: Form) -> list[int]:
    if not isinstance(form, TupleForm):
        return []
    if [part for part in form.parts if isinstance(part, PartForm)] != [PartForm(hooks)]:
        return []
    return [index for index, hook in enumerate(hooks) if vars(form.kind).get(hook.__name__) in forwarders]


def bind(
    function: Function, states: Sequence[tuple[object, ...]], with_propensities: bool = False
) -> list[Bound]:
    """Few runs ask for propensities, so that hook is compiled only for those that do."""
    bound = [Bound(function, state, None if with_propensities else propensities) for state in states]
    tables = [table for one in bound for table in one.tables]
    with _compiling:
        if missing := [unit for _, targets in tables for unit, _ in targets if unit and not unit.address]:
            _fill_cache(list(dict.fromkeys(missing)))
            _compile(missing)
    for table, targets in tables:
        for index, (unit, row) in enumerate(targets):
            table[2 * index], table[2 * index + 1] = unit.address if unit else 0, row
    return bound


@cache
def _roles(kind: type, size: int) -> list[PartForm | None]:
    return [None] * size if kind is tuple else [role_of(field) for field in kind.__annotations__.values()]


@compiled
def _enter(function: int, row: int, frame: int) -> None:
    words.enter(function, row, frame)


def _fill_cache(units: list[Unit]) -> None:
    """Numba compiles under one lock, so each further core needs a process. A part's hooks stay together."""
    parts: dict[Form, list[Unit]] = {}
    for unit in filter(Unit.awaits_cache, units):
        parts.setdefault(unit.form, []).append(unit)
    waiting = sorted(parts.values(), key=lambda part: len(str(part)))  # the largest are taken first
    helpers = min(usable_cores(), len(waiting) // 2 + 1) - 1
    if not helpers or multiprocessing.parent_process():
        return
    from joblib.externals.loky import ProcessPoolExecutor

    def keep_busy() -> None:
        with suppress(Exception):  # the queue is empty, or the part is left to this process to report on
            while True:
                processes.submit(_compile, waiting.pop()).result()

    processes, threads = ProcessPoolExecutor(helpers), ThreadPoolExecutor(helpers)
    try:
        busy = [threads.submit(keep_busy) for _ in range(helpers)]
        with suppress(IndexError):
            while True:
                _compile(waiting.pop())
        for thread in busy:
            thread.result()
    finally:
        waiting.clear()
        processes.shutdown(wait=False, kill_workers=True)


def _compile(units: list[Unit]) -> None:
    for unit in units:
        unit.compile()
