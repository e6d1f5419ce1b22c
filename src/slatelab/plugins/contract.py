"""The methods that each role of plug-in has."""

import sys
from typing import NamedTuple

from slatelab.errors import RunError


class Answer(NamedTuple):
    """The one shape that a method returns: a flat array or list of numbers."""

    what: str
    per: str
    rule: str
    low: float
    high: float
    whole: bool = False


_LARGEST = sys.float_info.max
SCORES = Answer("score", "candidate", "a finite number", -_LARGEST, _LARGEST)
IDS = Answer("item id", "slot", "one of visit.candidates", 0, 2**31 - 1, whole=True)
PROBABILITIES = Answer("chance", "slot", "from 0 to 1", 0, 1 + 1e-9)
CLICKS = Answer("click", "slot", "0 or 1", 0, 1, whole=True)


class Signature(NamedTuple):
    parameters: tuple[str, ...]
    answer: Answer | None = None


class Role(NamedTuple):
    name: str
    methods: dict[str, Signature]
    needs: tuple[str, ...]  # exactly one of these methods
    shared: bool = False  # one instance serves many runs at once, so it must not change


POLICY = Role(
    "policy",
    {
        "score": Signature(("visit", "rng"), SCORES),
        "select": Signature(("visit", "rng"), IDS),
        "propensities": Signature(("visit", "slate"), PROBABILITIES),
        "update": Signature(("visit", "slate", "rewards")),
        "wake": Signature(("day",)),
    },
    needs=("score", "select"),
)
BATCH_POLICY = Role(
    "batch policy",
    {"score_batch": Signature(("candidates",), SCORES), "fit": Signature(("log",))},
    needs=("score_batch",),
)
CLICK_MODEL = Role(
    "click model",
    {
        "attend": Signature(("slate", "attraction"), PROBABILITIES),
        "browse": Signature(("slate", "attraction", "rng"), CLICKS),
    },
    needs=("attend",),
    shared=True,
)
USER_MODEL = Role(
    "user model",
    {
        "attract": Signature(("visit", "slate"), PROBABILITIES),
        "update": Signature(("visit", "slate", "clicks", "rng")),
        "wake": Signature(("day", "rng")),
    },
    needs=("attract",),
)


def present_in(cls: type, role: Role) -> list[str]:
    return [name for name in role.methods if callable(getattr(cls, name, None))]


def attributes_of(instance: object) -> dict[str, object]:
    """Empty for a class with slots."""
    return getattr(instance, "__dict__", {})


class Mistake(RunError):
    """A plug-in broke its contract."""

    def __init__(self, message: str, topic: str = "errors") -> None:
        super().__init__(message)
        self.topic = topic
