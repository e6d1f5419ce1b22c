"""Tables that stand beside a log: features of items and users, and lists of candidates."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from slatelab.engine.tables import LAUNCH_DATE
from slatelab.errors import InputError, unknown
from slatelab.logs.columns import OPTIONAL, Column, log_column, match
from slatelab.logs.log import DAY, Log
from slatelab.logs.matching import Join
from slatelab.logs.options import ReadOptions
from slatelab.logs.paths import Source
from slatelab.logs.table import Table, read_beside_log, read_table

if TYPE_CHECKING:
    import pandas as pd

_FLAGS = {"true": 1.0, "false": 0.0, "": np.nan}
_LAUNCH = Column(
    "time",
    "launched launched_at launched_on launch_time",
    "release_date listed_at date_added first_listed published_at created_at",
)
_MANY = 20  # distinct numbers in a column of amounts, and numbers for each stray word


def read_keyed(source: Source, required: str, optional: Sequence[str], columns: Mapping[str, str]) -> Table:
    """A table with these ids, under the log's own column names or the usual ones. The rest are features."""
    schema = {required: log_column(required)} | {key: log_column(key, required=False) for key in optional}
    table = read_beside_log(source, schema, columns, others=True)
    for name in table.others:
        _refuse_stray_text(table, name)
    return replace(table, others={name: _as_feature(values) for name, values in table.others.items()})


def _refuse_stray_text(table: Table, name: str) -> None:
    """One word among amounts would turn them all into labels."""
    import pandas as pd

    if (values := table.others[name]).dtype == object:
        codes, words = pd.factorize(values, use_na_sentinel=False)
        is_number = np.isfinite(pd.to_numeric(words, errors="coerce"))
        stray = (~is_number & (words != ""))[codes]
        if is_number.sum() > _MANY and stray.sum() * _MANY < is_number[codes].sum():
            why = "is text among numbers; correct it, or start every value with a letter if all are labels"
            table.refuse(name, stray, why)


def _as_feature(values: np.ndarray) -> np.ndarray:
    """A column of true and false is one of 1 and 0."""
    import pandas as pd

    if values.dtype != object:
        return values
    codes, words = pd.factorize(values, use_na_sentinel=False)
    if not all(str(word).lower() in _FLAGS for word in words):
        return values
    return np.array([_FLAGS[word.lower()] for word in words])[codes]


def with_own_features(log: Log, names: Sequence[str], context: Sequence[str]) -> Log:
    """Marks these further columns as features. They stay in `context` only if that names them too."""
    further = log.context | log.features
    read = log.reading.columns if log.reading else {}
    for name in names:
        if name not in further:
            raise InputError(f"{log.name}: features: {unknown('column', name, further or ['none'])}")
        if ours := next(
            (ours for ours, theirs in read.items() if theirs == name and ours not in OPTIONAL), None
        ):
            raise InputError(
                f"{log.name}: features: {name!r} is the log's {ours}, not a feature; leave it out"
            )
    kept = {name: values for name, values in log.context.items() if name not in names or name in context}
    return replace(
        log, context=kept, features=log.features | {name: _as_feature(further[name]) for name in names}
    )


def with_features(log: Log, items: Source | None, users: Source | None, options: ReadOptions) -> Log:
    """The log with these files or frames of features, where they are not None."""
    if items is None and users is None:
        return log
    return replace(
        log,
        item_features=log.item_features if items is None else _read(items, "item_id", log, options),
        user_features=log.user_features if users is None else _read(users, "user_id", log, options),
    )


def _read(source: Source, key: str, log: Log, options: ReadOptions) -> "pd.DataFrame":
    import pandas as pd

    table = read_keyed(source, key, (), options.columns)
    logged, codes = (log.item_ids, log.item) if key == "item_id" else (log.user_ids, log.user)
    if logged is None or codes is None:
        raise InputError(f"{table.name} describes users, but {log.name} has no user_id column")
    if not table.others:
        raise InputError(f"{table.name} has no column beside {key}; add the features")
    table.refuse_repeats(key)
    frame = pd.DataFrame(
        _with_launch_dates(source, table) if key == "item_id" else table.others,
        pd.Index(table[key], dtype=object, name=key),
    )
    used = np.bincount(codes, minlength=len(logged))
    found = Join(table.name, log.name, options.max_unmatched).codes(key, table[key], logged, used)
    if log.reading and (share := 1 - used[found[found >= 0]].sum() / used.sum()) > 1e-9:
        note = f"{table.name} lacks the {key} of {100 * share:.3g}% of the log, so those features are blank."
        log.reading.notes += [note] * (note not in log.reading.notes)
    return frame


def _with_launch_dates(source: Source, table: Table) -> dict[str, np.ndarray]:
    """The features, with any launch date under that name, in days since 1970."""
    for theirs in match(table.name, list(table.others), {LAUNCH_DATE: _LAUNCH}, {}, False).values():
        dated = read_table(source, {LAUNCH_DATE: _LAUNCH})
        dated.refuse(
            LAUNCH_DATE, np.abs(dated[LAUNCH_DATE]) < 366 * DAY, "is not a date; write it as in 2025-09-24"
        )
        days = np.full(len(table), np.nan)
        days[np.searchsorted(table.records, dated.records)] = dated[LAUNCH_DATE] / DAY
        return {name: values for name, values in table.others.items() if name != theirs} | {LAUNCH_DATE: days}
    return table.others
