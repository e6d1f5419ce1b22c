"""Vowpal Wabbit's contextual-bandit logs, as dsjson or as multi-line text: one chosen action a record."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from slatelab.errors import InputError
from slatelab.logs.files import File, Frame, explained, first_text, open_frame, open_text
from slatelab.logs.layouts import Selection, selection
from slatelab.logs.sheet import Sheet
from slatelab.logs.sql import Database

_LABELLED_LINE = re.compile(r"(^|\r)[ \t]*\d+:[^\s:|]*:[^\s:|]*( +\S+)? *\|", re.MULTILINE)
_TEXT_COLUMNS = ["action line", "label cost", "label probability", "action lines"]


def select(file: File) -> Selection | None:
    if file.header == _TEXT_COLUMNS:
        ours = ("item_id", "cost", "propensity", "action_count")
        return selection("Vowpal Wabbit text", file.cells, **dict(zip(ours, _TEXT_COLUMNS, strict=True)))
    if not {"_label_cost", "_label_probability"} <= set(file.header):
        return None
    offered, context, action, index, skipped, dropped = (
        file.cells.get(key, "NULL::VARCHAR")
        for key in ("a", "c", "_label_Action", "_labelIndex", "_skipLearn", "pdrop")
    )
    number = f"coalesce({action}, (try_cast({index} AS INT) + 1)::VARCHAR, {offered} ->> '$[0]')"
    chosen = f"json_extract({context}, '/_multi/' || (try_cast({number} AS INT) - 1))"
    name = f"coalesce({chosen} ->> '$._tag', {chosen} ->> '$.i.id', {chosen}::VARCHAR, {number})"
    return selection(
        "Vowpal Wabbit dsjson",
        file.cells,
        request_id="EventId",
        timestamp="Timestamp",
        item_id=("_label_Action", name),
        cost="_label_cost",
        propensity="_label_probability",
        action_count=(
            "a",
            f"coalesce(json_array_length({context}, '$._multi'), json_array_length({offered}))::VARCHAR",
        ),
        skipped=("_skipLearn", skipped),
        dropped=("pdrop", dropped),
    )


def drop_unlabelled(sheet: Sheet) -> None:
    """Rejects the records that Vowpal Wabbit would not learn from."""
    sheet.reject("no_label", "cost IS NULL AND propensity IS NULL", shown=["cost"])
    if "skipped" in sheet.columns:
        sheet.reject("not_shown", "skipped = 'true'")
        why = "marks a subsampled log, whose rewards would be biased; export it without dropping records"
        sheet.refuse_where("dropped", "try_cast(dropped AS DOUBLE) > 0", why)
    sheet.refuse_empty()


def open_examples(db: Database, part: Path | Frame) -> File | None:
    """Multi-line text as a file with a record for each example; None for any other kind of file."""
    if not (isinstance(part, Path) and _LABELLED_LINE.search(first_text(part) or "")):
        return None
    import pandas as pd

    with explained(str(part)):
        examples = pd.DataFrame(_examples(part), columns=["line", *_TEXT_COLUMNS], dtype=object)
    lines = examples.pop("line").to_numpy(int)
    return replace(open_frame(db, examples, str(part)), place=lambda record: f"row {lines[record]}")


def _examples(path: Path) -> Iterator[tuple[int, str | None, str | None, str | None, str]]:
    """An action is known by its tag, or else by its features. An example without a label has no cost."""
    with open_text(path) as text:
        for filled, block in groupby(enumerate(text, 1), lambda line: bool(line[1].strip())):
            if not filled:
                continue
            actions = [
                (number, line) for number, line in block if not line.lstrip().lower().startswith("shared")
            ]
            for number in (number for number, line in actions if "|" not in line):
                raise InputError(
                    f"{path}, row {number}: every line of an example needs a | before its features"
                )
            if not actions:
                continue
            labelled = [(number, line) for number, line in actions if ":" in line.partition("|")[0]]
            if len(labelled) > 1:
                raise InputError(
                    f"{path}, row {labelled[1][0]}: a second label in one example; give each action its own "
                    "line, label the chosen one, and put an empty line between examples"
                )
            if not labelled:
                yield actions[0][0], None, None, None, str(len(actions))
                continue
            number, line = labelled[0]
            head, _, features = line.partition("|")
            label, *tag = head.split()
            _, cost, probability, *_ = [*label.split(":", 2), "", ""]
            name = tag[0].lstrip("'") if tag else " ".join(features.split())
            yield number, name, cost or "?", probability, str(len(actions))
