"""What a policy's `select` leaves on `self` for `update`, such as a perturbation, travels with the page."""

import dis
import inspect
from collections.abc import Iterator
from copy import deepcopy
from functools import cache
from itertools import pairwise
from types import CodeType

from slatelab.engine.marks import Function
from slatelab.plugins.contract import attributes_of
from slatelab.plugins.frames import Request

_CHOOSING = ("select", "score")


def read_by_update(cls: type) -> set[str]:
    return {step.argval for step in _steps(cls, "update") if step.opname in ("LOAD_ATTR", "LOAD_METHOD")}


@cache
def kept_for_update(cls: type) -> dict[str, bool]:
    """The attributes that choosing overwrites and `update` reads, each with whether it is done in place."""
    choosing = list(_steps(cls, *_CHOOSING))
    wholly, by_index = _overwritten(choosing)
    by_index -= _overwritten(list(_steps(cls, "update")))[1]
    names = ((wholly | by_index) - _made_once(choosing)) & read_by_update(cls)
    return {name: name in by_index for name in names}


def carry(instance: object, methods: dict[str, Function]) -> dict[str, Function]:
    """The methods, such that `update` finds those attributes as the choice of its own page left them."""
    name = next(name for name in _CHOOSING if name in methods)
    cls: type = type(instance)
    in_place, attributes = kept_for_update(cls), attributes_of(instance)
    waiting: dict[int, dict[str, object]] = {}

    def choose(visit: Request, rng: object) -> object:
        answer = methods[name](visit, rng)
        if visit.number not in waiting:  # the first draw is the one that is served
            waiting[visit.number] = {
                key: deepcopy(value) if in_place[key] else value
                for key, value in attributes.items()
                if key in in_place
                and not (in_place[key] and isinstance(value, dict))  # kept by visit already
            }
        return answer

    def update(visit: Request, slate: object, rewards: object) -> None:
        while (oldest := next(iter(waiting))) < visit.number:
            del waiting[oldest]
        kept = waiting.pop(visit.number)
        present = {key: attributes[key] for key in kept if key in attributes}
        attributes.update(kept)
        methods["update"](visit, slate, rewards)
        attributes.update(present)

    return methods | {name: choose, "update": update}


def _made_once(steps: list[dis.Instruction]) -> set[str]:
    """Names that are tested for None, or looked up as text: a model that is built at its first use."""
    texts = {
        text.argval for step, text in pairwise(steps) if (step.argval, text.opname) == ("self", "LOAD_CONST")
    }
    return texts | {
        step.argval for step, test in pairwise(steps) if step.opname == "LOAD_ATTR" and "NONE" in test.opname
    }


def _steps(cls: type, *names: str) -> Iterator[dis.Instruction]:
    """The instructions of these methods, and of the methods that they name."""
    methods, waiting = dict(inspect.getmembers(cls, inspect.isfunction)), list(names)
    while waiting:
        if method := methods.pop(waiting.pop(), None):
            codes = [method.__code__]
            for code in codes:
                codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
                waiting += code.co_names
                yield from dis.get_instructions(code)


def _overwritten(steps: list[dis.Instruction]) -> tuple[set[str], set[str]]:
    """Names as in `self.name = ...`, and in `self.name[...] = ...`. With `+=` the target is also loaded."""
    loaded = {step.positions for step in steps if step.opname.startswith(("LOAD_ATTR", "BINARY_"))}
    stores = [step for step in steps if step.opname.startswith("STORE_") and step.positions not in loaded]
    indexed = {_start(step) for step in stores if step.opname in ("STORE_SUBSCR", "STORE_SLICE")}
    return (
        {step.argval for step in stores if step.opname == "STORE_ATTR"},
        {step.argval for step in steps if step.opname == "LOAD_ATTR" and _start(step) in indexed},
    )


def _start(step: dis.Instruction) -> object:
    return step.positions and (step.positions.lineno, step.positions.col_offset)
