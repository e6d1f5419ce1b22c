"""A plug-in's methods as the loop calls them. Whichever path they take, their answers are checked here."""

import ctypes
import math
import threading
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from slatelab.engine.briefing import read_only
from slatelab.engine.callback import Callback, call, read
from slatelab.engine.kernels import kernel
from slatelab.engine.marks import Function
from slatelab.errors import InputError
from slatelab.plugins.contract import IDS, SCORES, Answer, Mistake, Role, Signature, attributes_of, present_in
from slatelab.plugins.frames import READERS, Frame
from slatelab.plugins.kept import carry
from slatelab.plugins.native import NotCompilable, compile_methods
from slatelab.plugins.source import describe

_NO_ANSWER = Answer("", "", "", 0, 0)


class Method(NamedTuple):
    body: Callback  # returns how many numbers it answered with
    complaint: Callback  # raises the Mistake that says what is wrong with them
    low: float
    high: float
    whole: bool


@kernel
def ask(method: Method, frame: Frame, answer: np.ndarray) -> None:
    """Fill `answer`, which is the frame's."""
    count, wrong = call(method.body, frame), 0
    for index in range(len(answer)):
        value = answer[index]
        wrong += not (method.low <= value) & (value <= method.high)
    for index in range(len(answer) if method.whole else 0):
        wrong += answer[index] != math.floor(answer[index])
    if wrong or count != len(answer):
        complain(method, frame, count)


@kernel
def complain(method: Method, frame: Frame, count: int) -> None:
    call(method.complaint, (count, frame.answer_at, frame.wanted, frame.candidates_at, frame.candidates))


def bind(
    instance: object, role: Role, stamp: str, may_compile: bool, late: bool = False
) -> tuple[dict[str, Method], str | None]:
    """Each of the role's methods, and what kept them from being compiled. If `late`, they `carry`."""
    present = {name: role.methods[name] for name in present_in(type(instance), role)}
    for name in present.keys() & attributes_of(instance).keys():
        raise InputError(f"self.{name} hides the method {name}; give the attribute another name")
    if role.shared:
        _freeze(instance, role)
    bodies: dict[str, Callback] = {}
    obstacle = None
    try:
        bodies = compile_methods(instance, present, stamp, role.shared) if may_compile else {}
    except NotCompilable as error:
        obstacle = str(error)
    methods, own = {}, {name: getattr(instance, name) for name in present}
    own = carry(instance, own) if late else own
    for name, form in role.methods.items():
        answer, label = form.answer or _NO_ANSWER, f"{type(instance).__name__}.{name}"
        body = bodies.get(name, Callback.to_nothing())
        if name in present and not bodies:
            body = Callback.to_python(_in_python(own[name], form, label))
        complaint = Callback.to_python(partial(_complain, label, answer))
        methods[name] = Method(body, complaint, float(answer.low), float(answer.high), answer.whole)
    return methods, obstacle


class _Generators(threading.local):
    def __init__(self) -> None:
        self.rng = np.random.Generator(np.random.SFC64(0))

    def keyed(self, frame: Frame) -> np.random.Generator:
        words = [frame.seed_0 % 2**64, frame.seed_1 % 2**64, frame.seed_2 % 2**64, 1]
        self.rng.bit_generator.state = {
            "bit_generator": "SFC64",
            "state": {"state": words},
            "has_uint32": 0,
            "uinteger": 0,
        }
        return self.rng


def _in_python(method: Function, form: Signature, label: str) -> Callable[..., int]:
    readers: list[Function] = [
        _Generators().keyed if name == "rng" else READERS[name] for name in form.parameters
    ]

    def body(*words: int) -> int:
        frame = Frame._make(words)
        result = attempt(method, *[reader(frame) for reader in readers])
        if form.answer is None:
            return 0
        values = numbers_in(result, form.answer, label)
        ctypes.memmove(frame.answer_at, values.tobytes(), 8 * min(len(values), frame.wanted))
        return len(values)

    return body


def attempt(method: Function, *arguments: object) -> object:
    """Call the user's code. Whatever it raises becomes a Mistake that names the line."""
    try:
        return method(*arguments)
    except Mistake:
        raise
    except (Exception, SystemExit) as error:
        raise Mistake(describe(error)) from error


def numbers_in(result: object, answer: Answer, label: str) -> np.ndarray:
    try:
        values = np.asarray(result)
    except Exception as error:  # ragged lists, or a tensor that needs detaching
        raise Mistake(f"{label} returned what NumPy cannot read as numbers: {error}") from error
    if values.ndim != 1 or values.dtype.kind not in "biuf":
        found = f"{values.dtype} in the shape {values.shape}" if values.ndim else f"{result!r:.40}"
        raise Mistake(
            f"{label} returned {found}; return a flat array or list, one {answer.what} for each {answer.per}"
        )
    return values.astype(np.float64, copy=False)


def _complain(label: str, answer: Answer, count: int, *words: int) -> int:
    answer_at, wanted, candidates_at, offered = words
    if count != wanted:
        raise Mistake(
            f"{label} returned {count} numbers; return {wanted}, one {answer.what} for each {answer.per}"
        )
    values, candidates = read(answer_at, count, np.float64), read(candidates_at, offered, np.int32)
    right = (
        (answer.low <= values) & (values <= answer.high) & (not answer.whole or values == np.floor(values))
    )
    for index in np.flatnonzero(~(np.isin(values, candidates) if answer is IDS else right)):
        place = f"item {candidates[index]}" if answer is SCORES else f"position {index + 1}"
        topic = {SCORES: "non-finite scores", IDS: "unknown items"}.get(answer, "errors")
        raise Mistake(
            f"{label} gave {place} the {answer.what} {values[index]:.15g}; it must be {answer.rule}", topic
        )
    ids, times = np.unique(values, return_counts=True)
    raise Mistake(
        f"{label} repeated item {ids[times.argmax()]:.0f} in the slate {values.astype(int).tolist()}",
        "repeated items",
    )


def _freeze(instance: object, role: Role) -> None:
    def refuse(self: object, name: str, value: object) -> None:
        raise AttributeError(f"a {role.name} serves many runs at once, so self.{name} cannot change")

    state = attributes_of(instance)
    state |= {name: read_only(value) for name, value in state.items() if isinstance(value, np.ndarray)}
    frozen = type(
        type(instance).__name__,
        (type(instance),),
        {"__setattr__": refuse, "__slots__": (), "__module__": type(instance).__module__},
    )
    object.__setattr__(instance, "__class__", frozen)
