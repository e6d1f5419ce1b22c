"""Lays out many states in one block of memory, with a row of whole numbers that describes each.

Addresses count from the block's start, and no part is compiled apart. Shapes may differ from state to
state, memory that states share is placed once, and a kernel needs only two arrays.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from slatelab.engine.forms import ArrayForm, Form, TupleForm

ALIGNMENT = 64


class Stack(NamedTuple):
    form: Form
    rows: np.ndarray  # int64 (states, words)


class Layout:
    """Where each array's memory lies in the block. Views of one array stay views of one array."""

    def __init__(self) -> None:
        self.size = 0
        self._places: dict[int, tuple[int, np.ndarray]] = {}  # offset and owner, by the owner's id

    def place(self, states: Sequence[object]) -> slice:
        """Make room for whatever of these states has none yet, and return the stretch that it takes."""
        start = self.size
        for array in _arrays(states):
            owner = _owner(array)
            if id(owner) not in self._places:
                self._places[id(owner)] = self.size, owner
                self.size += owner.nbytes + -owner.nbytes % ALIGNMENT
        return slice(start, self.size)

    def stack(self, states: Sequence[object]) -> Stack:
        """Describe states of one form, which have been placed."""
        columns: list[np.ndarray] = []
        form = self._describe(states, columns)
        return Stack(form, np.ascontiguousarray(np.column_stack(columns)))

    def read(self, stretch: slice) -> np.ndarray:
        """The bytes of a stretch, from the arrays that lie in it."""
        image = np.empty(stretch.stop - stretch.start, np.uint8)
        for at, content in self._contents(stretch):
            image[at : at + len(content)] = content
        return image

    def write(self, stretch: slice, image: np.ndarray) -> None:
        """Put the bytes of a stretch back into its arrays."""
        for at, content in self._contents(stretch):
            if content.flags.writeable:
                content[:] = image[at : at + len(content)]

    def _contents(self, stretch: slice) -> Iterator[tuple[int, np.ndarray]]:
        for offset, owner in self._places.values():
            if offset >= stretch.stop:
                break
            if offset >= stretch.start:
                yield offset - stretch.start, owner.ravel("K").view(np.uint8)

    def _describe(self, values: Sequence[Any], columns: list[np.ndarray]) -> Form:
        """Works on one field of all the states at a time, which is far quicker than state by state."""
        first = values[0]
        if isinstance(first, tuple):
            _require_alike({type(value) for value in values})
            fields = zip(*values, strict=True)
            return TupleForm(type(first), tuple(self._describe(field, columns) for field in fields))
        if isinstance(first, np.ndarray):
            arrays = _distinct(values)
            _require_alike({(array.dtype, array.ndim) for array in arrays})
            words = np.array([(self._offset(array), *array.shape, *array.strides) for array in arrays])
            columns.append(np.broadcast_to(words, (len(values), words.shape[1])))
            return ArrayForm(first.dtype, first.ndim, all(array.flags.c_contiguous for array in arrays))
        if first is None:
            return None
        numbers = np.array(values)
        columns.append(numbers.view(f"u{numbers.itemsize}").astype(np.int64))
        return numbers.dtype

    def _offset(self, array: np.ndarray) -> int:
        owner = _owner(array)
        within = 0 if owner is array else array.ctypes.data - owner.ctypes.data
        return self._places[id(owner)][0] + within


def unstack(form: Form, block: np.ndarray, words: Iterator[int]) -> object:
    """The state that a row describes, as views of the block."""
    if isinstance(form, TupleForm):
        parts = [unstack(part, block, words) for part in form.parts]
        return tuple.__new__(form.kind, parts)
    if isinstance(form, ArrayForm):
        offset, *sizes = (next(words) for _ in range(1 + 2 * form.ndim))
        return np.ndarray(sizes[: form.ndim], form.dtype, block, offset, sizes[form.ndim :])
    return np.array([next(words)]).view(form)[0] if isinstance(form, np.dtype) else None


def _arrays(values: Sequence[Any]) -> Iterator[np.ndarray]:
    if isinstance(values[0], tuple):
        for field in zip(*_distinct(values), strict=True):
            yield from _arrays(field)
    elif isinstance(values[0], np.ndarray):
        yield from _distinct(values)


def _distinct(values: Sequence[Any]) -> Sequence[Any]:
    """Only the first, if all are the same object."""
    return values[:1] if all(value is values[0] for value in values) else values


def _owner(array: np.ndarray) -> np.ndarray:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def _require_alike(kinds: set[object]) -> None:
    if len(kinds) > 1:
        raise TypeError(f"the states of one stack must be alike, and these differ: {kinds}")
