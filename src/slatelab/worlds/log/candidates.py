"""Reads the lists of what may be shown, by query or by request."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from slatelab.engine.tables import INCUMBENT_SCORE, codes_among
from slatelab.errors import InputError
from slatelab.logs.columns import Column, log_column, match, plain
from slatelab.logs.features import read_keyed
from slatelab.logs.log import Log
from slatelab.worlds.offers import Listed, for_every_query


def read_candidates(
    path: Path, train: Log, held_out: Log, columns: Mapping[str, str]
) -> tuple[Log, Log, Listed]:
    """The logs with any new item ids added, and the lists in their codes.

    A list with neither key holds for every query. Queries and requests that the log lacks are left out.
    """
    table = read_keyed(path, "item_id", ("query", "request_id"), columns)
    item, item_ids = pd.factorize(np.concatenate([held_out.item_ids, table["item_id"]]).astype(object))
    item, queries, request = item[len(held_out.item_ids) :], len(held_out.query_ids), None
    if "request_id" in table:
        if train.request_ids is None or held_out.request_ids is None:
            raise InputError(
                f"{table.name} lists candidates by request, but the request ids of {train.name} are not at "
                "hand; name the log itself as world.path, and raise max_request_ids if it is long"
            )
        request = codes_among(np.concatenate([train.request_ids, held_out.request_ids]), table["request_id"])
        row = np.flatnonzero(request >= 0)
        request = request[row]
        query = np.append(train.query, held_out.query)[request]
    elif "query" in table:
        query = codes_among(held_out.query_ids, table["query"])
        row = np.flatnonzero(query >= 0)
        query = query[row]
    else:
        query, row = for_every_query(queries, len(item), table.name)
    if not len(row):
        key = "query" if request is None else "request_id"
        raise InputError(
            f"{table.name}: it lists no item for any {key} of {train.name}; check the {key} column"
        )
    named = match(table.name, list(table.others), {INCUMBENT_SCORE: _score_column(columns)}, {}, False)
    ours = {theirs: name for name, theirs in named.items() if table.others[theirs].dtype != object}
    features = {ours.get(name, name): values[row] for name, values in table.others.items()}
    listed = Listed(query, item[row], request, features)
    return replace(train, item_ids=item_ids), replace(held_out, item_ids=item_ids), listed


def _score_column(columns: Mapping[str, str]) -> Column:
    """The incumbent's score goes by the names that it may have in the log."""
    return log_column("score")._replace(guesses=plain(columns.get("score", "")))
