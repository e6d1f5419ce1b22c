"""Tables that stand beside a log: features of items and users, and lists of candidates."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from slatelab.engine.tables import LAUNCH_DATE
from slatelab.errors import InputError, unknown
from slatelab.logs.columns import SERVING, Column, log_column, match, plain
from slatelab.logs.files import Source
from slatelab.logs.log import Log
from slatelab.logs.table import Table, read_table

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
    try:
        table = read_table(
            source, schema, {ours: columns[ours] for ours in schema if ours in columns}, others=True
        )
    except InputError:  # it may have only some of them
        wider = {
            ours: c._replace(guesses=f"{plain(columns.get(ours, ''))} {c.guesses}")
            for ours, c in schema.items()
        }
        table = read_table(source, wider, others=True)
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
            (ours for ours, theirs in read.items() if theirs == name and ours not in SERVING), None
        ):
            raise InputError(
                f"{log.name}: features: {name!r} is the log's {ours}, not a feature; leave it out"
            )
    kept = {name: values for name, values in log.context.items() if name not in names or name in context}
    return replace(
        log, context=kept, features=log.features | {name: _as_feature(further[name]) for name in names}
    )


def with_features(log: Log, items: Source | None, users: Source | None, columns: Mapping[str, str]) -> Log:
    """The log with these files or frames of features, where they are not None."""
    if items is None and users is None:
        return log
    return replace(
        log,
        item_features=log.item_features if items is None else _read(items, "item_id", log, columns),
        user_features=log.user_features if users is None else _read(users, "user_id", log, columns),
    )


def _read(source: Source, key: str, log: Log, columns: Mapping[str, str]) -> "pd.DataFrame":
    import pandas as pd

    table, logged = read_keyed(source, key, (), columns), log.item_ids if key == "item_id" else log.user_ids
    if logged is None:
        raise InputError(f"{table.name} describes users, but {log.name} has no user_id column")
    if not table.others:
        raise InputError(f"{table.name} has no column beside {key}; add the features")
    table.refuse_repeats(key)
    frame = pd.DataFrame(
        _with_launch_dates(source, table) if key == "item_id" else table.others,
        pd.Index(table[key], dtype=object, name=key),
    )
    if not frame.index.isin(logged).any():
        ours = f"it has {table[key][0]!r}, and " if len(table) else ""
        raise InputError(
            f"{table.name} has no {key} of {log.name}; check the ids: {ours}the log has {logged[0]!r}"
        )
    return frame


def _with_launch_dates(source: Source, table: Table) -> dict[str, np.ndarray]:
    """The features, with any launch date under that name, in days since 1970."""
    for theirs in match(table.name, list(table.others), {LAUNCH_DATE: _LAUNCH}, {}, False).values():
        dated = read_table(source, {LAUNCH_DATE: _LAUNCH})
        dated.refuse(
            LAUNCH_DATE, np.abs(dated[LAUNCH_DATE]) < 366 * 86_400, "is not a date; write it as in 2025-09-24"
        )
        days = np.full(len(table), np.nan)
        days[np.searchsorted(table.records, dated.records)] = dated[LAUNCH_DATE] / 86_400
        return {name: values for name, values in table.others.items() if name != theirs} | {LAUNCH_DATE: days}
    return table.others
