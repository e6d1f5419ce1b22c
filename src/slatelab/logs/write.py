"""Writes a Log with a row per shown item, in a form that reads back the same."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from slatelab.errors import InputError
from slatelab.files import write_table
from slatelab.logs.columns import SERVING
from slatelab.logs.log import BY_ROW, Log


def to_frame(log: Log, extra: Mapping[str, np.ndarray] | None = None) -> pd.DataFrame:
    """A row per shown item, with positions from 1. Each array of `extra` has a value for each row."""
    page = log.page_of_row
    columns: dict[str, object] = {}
    if log.request_ids is not None and (requests := pd.Index(log.request_ids.astype(object))).is_unique:
        columns["request_id"] = pd.Categorical.from_codes(page, requests)
    elif log.impressions is None:
        columns["request_id"] = page + 1
    if log.user is not None:
        columns["user_id"] = pd.Categorical.from_codes(log.user[page], log.user_ids)
    if log.time is not None:
        moments = np.round(log.time * 1e6).astype(np.int64).view("datetime64[us]")
        columns["timestamp"] = moments[page]
    if log.has_queries:
        columns["query"] = pd.Categorical.from_codes(log.query[page], log.query_ids)
    if log.segment is not None:
        columns["segment"] = pd.Categorical.from_codes(log.segment[page], log.segment_ids)
    columns["item_id"] = pd.Categorical.from_codes(log.item, log.item_ids)
    columns["position"] = log.position + 1
    for name in "click", "impressions", "propensity", "purchase", "revenue", "margin", "reward":
        if (values := getattr(log, name)) is not None:
            columns[name] = values
    if log.actions is not None:
        columns["action_count"] = log.actions[page]
    if log.candidates is not None:
        columns["candidates"] = pd.Categorical.from_codes(log.candidates[page], log.candidates_ids)
    features = dict(log.features)
    for frame, ids, codes in (
        (log.item_features, log.item_ids, log.item),
        (log.user_features, log.user_ids, log.user),
    ):
        if frame is not None and codes is not None:
            rows = frame.reindex(ids).iloc[codes if codes is log.item else codes[page]]
            prefix = str(frame.index.name).removesuffix("id")
            features |= {
                prefix * (name in features or name in columns or name in log.present(*SERVING)) + name: rows[
                    name
                ].to_numpy()
                for name in rows
            }
    further = log.context | features | dict(extra or {})
    for name, values in log.present(*SERVING, "seen").items():
        if name not in further:  # otherwise it was also read as a feature, or has been replaced
            by_row = values if name in BY_ROW else values[page]
            columns[name] = pd.Categorical.from_codes(by_row, log.arm_ids) if name == "arm" else by_row
    for name, values in further.items():
        if name in columns or len(values) != log.rows:
            raise InputError(
                f"the further column {name!r} needs its own name, and a value for each of {log.rows:,} rows"
            )
        columns[name] = values
    return pd.DataFrame(columns, copy=False)


def write_log(log: Log, path: str | PathLike[str], extra: Mapping[str, np.ndarray] | None = None) -> Path:
    """Saves `to_frame(log, extra)` as .parquet, .csv or .csv.gz."""
    return write_table(to_frame(log, extra), path)
