"""The lists of what may be shown, for a log in two parts."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from slatelab.engine.tables import INCUMBENT_SCORE
from slatelab.logs.candidates import Listed, own_lists, read_lists
from slatelab.logs.columns import Column, log_column, match, missing, plain
from slatelab.logs.log import Log
from slatelab.logs.options import ReadOptions
from slatelab.worlds.contract import MAX_ITEMS


def with_candidates(
    train: Log, held_out: Log, path: Path | None, options: ReadOptions
) -> tuple[Log, Log, Listed | None]:
    """The parts with any new item ids added, and the study's lists or else the log's own, in their codes."""
    if path is None and train.candidates is None:
        return train, held_out, None
    log = replace(train.followed_by(held_out), name=train.name)
    if path is None:
        log, listed = own_lists(log)
    else:
        log, listed = read_lists(path, log, options, MAX_ITEMS)
        columns, score = listed.features, {INCUMBENT_SCORE: _score_column(options.columns)}
        named = match(str(path), list(columns), score, {}, False)
        if (theirs := options.columns.get("score")) and not named and log.score is None:
            raise missing(f"{log.name} and {path}", list(columns), "score", theirs)
        ours = {theirs: name for name, theirs in named.items() if columns[theirs].dtype != object}
        listed = listed._replace(features={ours.get(name, name): values for name, values in columns.items()})
    return replace(train, item_ids=log.item_ids), replace(held_out, item_ids=log.item_ids), listed


def _score_column(columns: Mapping[str, str]) -> Column:
    """The incumbent's score goes by the names that it may have in the log."""
    return log_column("score")._replace(guesses=plain(columns.get("score", "")))
