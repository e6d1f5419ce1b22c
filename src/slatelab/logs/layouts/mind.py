"""The behaviors.tsv of MIND: a row per page, with no header, whose items are spelled N1-0 N2-1."""

import re
from itertools import takewhile
from pathlib import Path

from slatelab.logs.files import File, csv_file
from slatelab.logs.layouts import Selection, selection

_HEADER = ["impression id", "user id", "time", "history", "impressions and clicks"]
_ROW = re.compile(
    r'(?:^|(?<=\r))"?\d+"?([\t,;])(?:[^\t,;\r\n]*\1){3}"?\w+-[01]( \w+-[01])+ *"?[ \t]*(?=\r|$)', re.MULTILINE
)
_ENDS = re.compile(r"\w-[01]\W*$")


def open_behaviours(path: Path, start: str) -> File | None:
    """None for any other kind of file. `start` is its first text."""
    if not (found := _ROW.search(start[:20_000])):
        return None
    above = start[: found.start()].splitlines()  # a title, a header, or pages of one item
    return csv_file(path, _HEADER, found[1], len(list(takewhile(lambda line: not _ENDS.search(line), above))))


def select(file: File) -> Selection | None:
    if file.header[: len(_HEADER)] != _HEADER:
        return None
    request, user, time, _, shown = _HEADER
    when, pairs = file.cells[time], f"trim({file.cells[shown]})"
    american = f"try_strptime({when}, '%m/%d/%Y %I:%M:%S %p')::VARCHAR"
    return selection(
        "MIND",
        file.cells,
        request_id=request,
        user_id=user,
        timestamp=(time, f"coalesce({american}, {when})"),
        items=(shown, rf"regexp_replace({pairs}, '-\d\b', '', 'g')"),
        click=(shown, rf"regexp_replace({pairs}, '\S*-', '', 'g')"),
    )
