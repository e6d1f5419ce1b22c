"""Tables that stand beside a log: features of items and users, and lists of candidates."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from slatelab.errors import InputError, unknown
from slatelab.logs.columns import log_column
from slatelab.logs.files import Source
from slatelab.logs.log import Log
from slatelab.logs.table import Table, read_table

if TYPE_CHECKING:
    import pandas as pd


def read_keyed(source: Source, required: str, optional: Sequence[str], columns: Mapping[str, str]) -> Table:
    """A table with these ids, under the log's own column names or the usual ones. The rest are features."""
    schema = {required: log_column(required)} | {key: log_column(key, required=False) for key in optional}
    try:
        return read_table(
            source, schema, {ours: columns[ours] for ours in schema if ours in columns}, others=True
        )
    except InputError:
        return read_table(source, schema, others=True)


def with_own_features(log: Log, names: Sequence[str], context: Sequence[str]) -> Log:
    """Marks these further columns as features. They stay in `context` only if that names them too."""
    further = log.context | log.features
    read = log.reading.columns if log.reading else {}
    for name in names:
        if name not in further:
            raise InputError(f"{log.name}: features: {unknown('column', name, further or ['none'])}")
        if ours := next((ours for ours, theirs in read.items() if theirs == name), None):
            raise InputError(
                f"{log.name}: features: {name!r} is the log's {ours}, not a feature; leave it out"
            )
    kept = {name: values for name, values in log.context.items() if name not in names or name in context}
    return replace(log, context=kept, features=log.features | {name: further[name] for name in names})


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
    frame = pd.DataFrame(table.others, pd.Index(table[key], dtype=object, name=key))
    if not frame.index.isin(logged).any():
        ours = f"it has {table[key][0]!r}, and " if len(table) else ""
        raise InputError(
            f"{table.name} has no {key} of {log.name}; check the ids: {ours}the log has {logged[0]!r}"
        )
    return frame
