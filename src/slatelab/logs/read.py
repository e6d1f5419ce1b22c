"""Reads a log in any of the known layouts."""

from collections.abc import Mapping, Sequence
from typing import Any

from slatelab.errors import InputError
from slatelab.logs.assemble import assemble
from slatelab.logs.columns import MissingColumn
from slatelab.logs.events import Events, join
from slatelab.logs.features import with_features, with_own_features
from slatelab.logs.layouts import vw
from slatelab.logs.lists import unfold
from slatelab.logs.loading import NOT_SHOWN, load
from slatelab.logs.log import Log
from slatelab.logs.options import ReadOptions
from slatelab.logs.paths import Source, expand
from slatelab.logs.sheet import Sheet, blank
from slatelab.logs.sql import database
from slatelab.logs.streams import Streams, separate
from slatelab.logs.totals import drop_headers_and_totals
from slatelab.logs.values import numbers


def read_log(
    source: Source | Log,
    columns: Mapping[str, str | Sequence[str]] | None = None,
    *,
    features: Sequence[str] = (),
    item_features: Source | None = None,
    user_features: Source | None = None,
    **options: Any,
) -> Log:
    """Reads a path, a pattern, a folder, a list of them, or a pandas or polars frame. A Log passes as it is.

    Args:
        columns: Maps our column names to the log's.
        features: Further columns of the log, which policies may see.
        item_features: A file or frame with `item_id` and features.
        user_features: The same with `user_id`.
        options: The fields of `ReadOptions`.
    """
    columns, context = dict(columns or {}), list(options.get("context") or ())
    if not isinstance(source, Log):
        source = _read(source, columns, options | {"context": context + list(features)})
    if features:
        source = with_own_features(source, features, context)
    chosen = ReadOptions.checked(columns=columns, max_unmatched=options.get("max_unmatched"))
    return with_features(source, item_features, user_features, chosen)


def _read(source: Source, columns: Mapping[str, object], options: dict[str, Any]) -> Log:
    events = options.pop("events", None)  # a frame or a pattern serves here, too
    chosen = ReadOptions.checked(columns=columns, **options)
    with database() as db:
        sheet = Sheet(db, chosen)
        context = load(sheet, expand(source), [] if events is None else expand(events))
        shown, outcomes = _shown_and_outcomes(sheet)
        log, layout = assemble(shown, context)
        if outcomes and layout.requests is not None:
            log = join(log, layout.requests, outcomes)
        if shown.filled("dropped"):
            log = vw.restored(log, layout.by_page(shown, "dropped", numbers(shown, "dropped", vw.PDROP)))
    if log.propensity is None and log.impressions is None and log.rows > 1 and log.click.all():
        raise InputError(f"{log.name}: every row is a click, with no other impressions; {NOT_SHOWN}")
    return log


def _shown_and_outcomes(sheet: Sheet) -> tuple[Sheet, list[Events]]:
    """A row per shown item, and the clicks and purchases that are to be joined to them."""
    keys = ["request_id"] if "event" in sheet.columns else ["request_id", "item_id", "position", "timestamp"]
    drop_headers_and_totals(sheet, [blank(name) for name in keys if name in sheet.columns])
    if "cost" in sheet.columns:
        vw.drop_unlabelled(sheet)
    shown, unlisted, outcomes = separate(sheet) if "event" in sheet.columns else Streams(sheet, None, [])
    if shown.filled("items") or "item_id" not in sheet.columns:
        shown, lists = unfold(shown, unlisted)
        outcomes += [Events(kind, rows, (f"{kind}s",)) for kind, rows in lists.items()]
    if (
        not outcomes
        and "event" not in sheet.columns
        and not {"click", "cost"} & {*shown.columns, *sheet.columns}
    ):
        raise sheet.missing("click")
    if outcomes and ("impressions" in shown.columns or not shown.filled("request_id")):
        raise InputError(f"{sheet.name}: events need pages with request ids to join, and cannot join counts")
    return shown, outcomes


def read_beside_lists(source: Source | Log, candidates: object, **options: Any) -> Log:
    """As `read_log`. The column that is named for the score may be in any `candidates` alone."""
    try:
        return read_log(source, **options)
    except MissingColumn as error:
        if error.ours != "score" or candidates is None:
            raise
    options["columns"] = {**options["columns"], "score": ""}
    return read_log(source, **options)
