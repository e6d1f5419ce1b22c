"""Holds a plug-in's class to its role, and a study's keys to its constructor, before any work."""

import inspect
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from slatelab.errors import unknown
from slatelab.plugins.contract import Role, present_in
from slatelab.settings import StudyFile, problem_with

_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
_AS_DEFAULT = {bool: bool, int: int | float, float: float, str: str}
_FILES = {Path: StudyFile, Path | None: StudyFile | None}


def methods_of(cls: type, role: Role) -> list[str]:
    """The role's methods that this class has. Raises ValueError."""
    present = present_in(cls, role)
    forms = {name: f"{name}({', '.join(('self', *form.parameters))})" for name, form in role.methods.items()}
    if len(set(role.needs) & set(present)) != 1:
        needs = " or ".join(forms[name] for name in role.needs)
        raise ValueError(f"{cls.__name__} is no {role.name}: it needs one method {needs}")
    for name in present:
        is_method = inspect.isfunction(inspect.getattr_static(cls, name))
        try:
            inspect.signature(getattr(cls, name)).bind(*["self"] * is_method, *role.methods[name].parameters)
        except TypeError:
            raise ValueError(f"{cls.__name__}.{name} has the wrong parameters; write {forms[name]}") from None
    used = {name for _, f in inspect.getmembers(cls, inspect.isfunction) for name in f.__code__.co_names}
    for name, _ in inspect.getmembers(cls, inspect.isfunction):
        meant = get_close_matches(name, set(role.methods) - set(present), n=1, cutoff=0.8)
        if meant and name not in used and name not in role.methods and not name.startswith("_"):
            raise ValueError(f"{cls.__name__}.{name} would never be called; did you mean {forms[meant[0]]}?")
    return present


def parameters_of(cls: type) -> tuple[dict[str, inspect.Parameter], bool]:
    """The constructor's parameters after `world`, and whether it takes any key. Raises ValueError."""
    if not takes_world(cls):
        return {}, False
    signature = inspect.signature(cls)
    with suppress(Exception):  # annotations may name what only a type checker imports
        signature = inspect.signature(cls, eval_str=True)
    first, *others = signature.parameters.values()
    if first.default not in (first.empty, None) or first.kind in (first.KEYWORD_ONLY, first.VAR_KEYWORD):
        raise ValueError(
            f"{cls.__name__} is given the world first; write __init__(self, world, {first.name}...)"
        )
    return {p.name: p for p in others if p.kind in _NAMED}, any(p.kind == p.VAR_KEYWORD for p in others)


def takes_world(cls: type) -> bool:
    return bool(inspect.signature(cls).parameters)


def arguments_of(
    cls: type, table: Mapping[str, object], other_keys: Collection[str], context: object
) -> dict[str, object]:
    """The table as keyword arguments, each held to its annotation or its default. Raises ValueError."""
    parameters, takes_any = parameters_of(cls)
    for key in table:
        if key not in parameters and not takes_any:
            raise ValueError(unknown("key", key, [*parameters, *other_keys]))
    for name, parameter in parameters.items():
        if name not in table and parameter.default is parameter.empty:
            raise ValueError(f"the key {name!r} is missing; the constructor of {cls.__name__} needs it")
    return {
        key: _checked(parameters[key], value, context) if key in parameters else value
        for key, value in table.items()
    }


def likely_causes(cls: type, arguments: Mapping[str, object]) -> Iterator[str]:
    """Why a constructor may have failed."""
    for place, (name, parameter) in enumerate(inspect.signature(cls).parameters.items()):
        if place == 0 and name not in ("world", "args"):
            yield f"Its first parameter, {name}, gets the world, with sizes such as world.items"
        if type(parameter.default) is int and isinstance(value := arguments.get(name), float):
            yield f"It was given {name} = {value}; for whole numbers only, write {name}: int"


def _checked(parameter: inspect.Parameter, value: object, context: object) -> object:
    kind = parameter.annotation
    if kind is parameter.empty or isinstance(kind, str):
        kind = _AS_DEFAULT.get(type(parameter.default), Any)
    try:
        # A study file has no tuples, so a list is left to become whatever sequence is asked for.
        return TypeAdapter(_FILES.get(kind, kind)).validate_python(
            value, strict=not isinstance(value, list), context=context
        )
    except PydanticUserError:  # a type that only the plug-in understands
        return value
    except ValidationError as error:
        raise ValueError(f"{parameter.name} = {value!r:.60}: {problem_with(error.errors()[-1])}") from None
