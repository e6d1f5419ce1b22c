"""A state's form: all about it that its machine code depends on. The rest of it is a row of 64-bit words.

An array is its address, shape and strides; a number is its bits; a part is the address of its table.
"""

from functools import cache
from typing import NamedTuple, TypeAliasType, get_args, get_origin, get_type_hints

import numpy as np

from slatelab.engine.marks import Function, roles


class ArrayForm(NamedTuple):
    dtype: np.dtype
    ndim: int
    contiguous: bool


class TupleForm(NamedTuple):
    kind: type
    parts: tuple["Form", ...]


class PartForm(NamedTuple):
    """A table of two addresses for each hook: its machine code, or 0, and the row that it works on."""

    hooks: tuple[Function, ...]


type Form = TupleForm | ArrayForm | PartForm | np.dtype | None  # a dtype stands for a number


def role_of(annotation: object) -> PartForm | None:
    """None unless the annotation is a role, or a role or None."""
    return next(
        (PartForm(roles[kind]) for kind in (annotation, *get_args(annotation)) if kind in roles), None
    )


@cache
def declared_form(annotation: object) -> Form:
    """The form in which a hook's argument or result passes between parts."""
    if isinstance(annotation, TypeAliasType):
        return declared_form(annotation.__value__)
    if part := role_of(annotation):
        return part
    if get_origin(annotation) is np.ndarray:
        return ArrayForm(np.dtype(get_args(get_args(annotation)[1])[0]), 1, True)
    assert isinstance(annotation, type), f"{annotation} cannot pass between parts"
    if issubclass(annotation, tuple):
        return TupleForm(annotation, tuple(map(declared_form, get_type_hints(annotation).values())))
    return None if annotation is type(None) else np.dtype(annotation)


@cache
def signature_of(function: Function) -> tuple[TupleForm, Form]:
    """The forms of its arguments after the first, and of its result."""
    _, *arguments, result = get_type_hints(function).values()
    return TupleForm(tuple, tuple(map(declared_form, arguments))), declared_form(result)
