"""The two ways in which a job can fail."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The input is wrong. The message names the file, the key, column or row, and a hint."""


class RunError(RuntimeError):
    """A run broke after it had started. It is never averaged away."""


def unknown(what: str, name: object, valid: Iterable[str]) -> str:
    """A message for a name that does not exist, with the nearest one that does."""
    names = list(valid)
    nearest = get_close_matches(str(name).lower(), names, n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(names)}"
    return f"unknown {what} {name!r}; {hint}"
