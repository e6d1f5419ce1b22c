"""Vowpal Wabbit's contextual-bandit logs as text: a line for each action, or one for each example."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from slatelab.errors import InputError
from slatelab.logs.files import File, explained, open_frame, open_text
from slatelab.logs.layouts import Selection, selection
from slatelab.logs.sql import Database

_LABEL = r"(\d+):[^\s:|]*:[^\s:|]*"
_LABELLED_LINE = re.compile(rf"(?:^|\r)[ \t]*(?:\d+ +)*{_LABEL}(?: +[^\s|]+)* *\|", re.MULTILINE)
_COLUMNS = {
    "item_id": "action line",
    "cost": "label cost",
    "propensity": "label probability",
    "candidates": "action lines",
}

_Example = tuple[int, str | None, str | None, str | None, str | None]  # its line's number, then `_COLUMNS`


class _Malformed(Exception):
    pass


class _Line(NamedTuple):
    number: int
    labels: list[str]
    name: str  # its tag, or else its features

    @staticmethod
    def of(number: int, line: str) -> "_Line":
        """A tag is the last word before the bar, if it touches the bar or starts with an apostrophe."""
        head, bar, features = line.partition("|")
        if not bar:
            raise _Malformed(f"row {number}: every line of an example needs a | before its features")
        labels, tag = head.split(), ""
        if labels and not re.fullmatch(_LABEL, last := labels[-1]):
            is_label = ":" in last or (last.isdecimal() and len(labels) > 1)
            tag = labels.pop() if head.endswith(last) or last.startswith("'") or not is_label else ""
        return _Line(number, labels, tag.lstrip("'") or " ".join(features.split()))

    @property
    def outcomes(self) -> list[tuple[str, str, str]]:
        """Each label that has a cost: its action, cost and probability."""
        parts = ([*label.split(":", 2), ""] for label in self.labels if ":" in label)
        return [(action, cost or "?", probability) for action, cost, probability, *_ in parts]


def open_examples(db: Database, path: Path, start: str) -> File | None:
    """A file with a record for each example; None for any other kind of file. `start` is its first text."""
    if not (actions := _LABELLED_LINE.findall(start)):
        return None
    import pandas as pd

    one_line = (
        "0" not in actions
        and 2 * len(actions) > sum("|" in line for line in start.splitlines())
        and not re.search(r"(?im)^\s*shared", start)
    )
    with explained(str(path)), open_text(path) as text:
        try:
            found = list((_by_line if one_line else _by_block)(enumerate(text, 1)))
        except _Malformed as error:
            raise InputError(f"{path}, {error}") from None
    examples = pd.DataFrame(found, columns=["line", *_COLUMNS.values()], dtype=object)
    lines = examples.pop("line").to_numpy(int)
    return replace(open_frame(db, examples, str(path)), place=lambda record: f"row {lines[record]}")


def select(file: File) -> Selection | None:
    if file.header[: len(_COLUMNS)] != list(_COLUMNS.values()):
        return None
    return selection("Vowpal Wabbit text", file.cells, **_COLUMNS)


def _by_line(lines: Iterable[tuple[int, str]]) -> Iterator[_Example]:
    """An action is known by its number. Further numbers in a label list the actions on offer."""
    for line in (_Line.of(*entry) for entry in lines if entry[1].strip()):
        if len(outcomes := line.outcomes) > 1:
            raise _Malformed(f"row {line.number}: a second cost in one label; give only the chosen action's")
        offered = sorted(label.partition(":")[0] for label in line.labels)
        action, cost, probability = outcomes[0] if outcomes else ("?", None, None)
        yield line.number, action, cost, probability, json.dumps(offered) if len(offered) > 1 else None


def _by_block(lines: Iterable[tuple[int, str]]) -> Iterator[_Example]:
    for filled, block in groupby(lines, lambda line: bool(line[1].strip())):
        actions = [
            _Line.of(*line) for line in block if filled and not line[1].lstrip().lower().startswith("shared")
        ]
        labelled = [(action, outcome) for action in actions for outcome in action.outcomes]
        if len(labelled) > 1:
            raise _Malformed(
                f"row {labelled[1][0].number}: a second label in one example; give each action its own "
                "line, label the chosen one, and put an empty line between examples"
            )
        if actions:
            chosen, (_, cost, probability) = labelled[0] if labelled else (actions[0], (None, None, None))
            yield chosen.number, chosen.name, cost, probability, json.dumps(sorted(a.name for a in actions))
