"""From settings to a fitted log. Settings that leave the fit unchanged share it."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from threading import RLock
from typing import Any

import numpy as np

from slatelab.clicks.fitting.split import hold_out
from slatelab.engine.sources import digest
from slatelab.errors import InputError
from slatelab.logs.candidates import Listed
from slatelab.logs.features import with_features
from slatelab.logs.leakage import leak, refuse_leaks
from slatelab.logs.log import Log, places_in, sort_keys
from slatelab.logs.options import ReadOptions
from slatelab.logs.read import read_beside_lists
from slatelab.logs.selection import refuse_clicked_pages_only
from slatelab.logs.serving import arm_code
from slatelab.logs.sources import each_part, readable
from slatelab.worlds.log.candidates import with_candidates
from slatelab.worlds.log.evidence import Evidence
from slatelab.worlds.log.fitted import FittedLog, Stated
from slatelab.worlds.log.options import LogOptions
from slatelab.worlds.log.saving import SUFFIX, Saved, read_world

_READING = tuple(ReadOptions.model_fields)
_FURTHER = ("path", "holdout", "arm", "features", "trusted_features", "item_features", "user_features")
_KEPT = 8  # a log, its candidates, and some fits
_recent: dict[str, Any] = {}
_lock = RLock()


def load_fitted(settings: LogOptions) -> FittedLog:
    source, evidence, model = load_evidence(settings)
    stated = Stated(
        settings.incumbent_knows is not None,
        settings.reorder_only,
        tuple(settings.trusted_features),
        tuple(settings.columns.items()),
    )
    key = digest(source, model, tuple(stated), *settings.rankers)
    return _once(key, lambda: FittedLog(evidence, model, settings.rankers, stated))


def load_evidence(settings: LogOptions) -> tuple[str, Evidence, str]:
    """Also a hash of what it was read from, and the click model to fit."""
    given = dict(settings)
    files = (
        *each_part(settings.path),
        *each_part(settings.events),
        settings.item_features,
        settings.user_features,
    )
    source = digest([given[key] for key in (*_READING, *_FURTHER)], bool(settings.candidates), files, *files)
    saved = _once(source, lambda: _read(settings))
    train, held_out, listed, model = saved.train, saved.held_out, None, settings.clicks.model or saved.model
    if (path := settings.candidates) or (train.candidates is not None and not settings.reorder_only):
        source = digest(source, "candidates", path)
        train, held_out, listed = _once(source, lambda: _with_candidates(path, saved, settings))
    return source, _once(digest(source, "evidence"), lambda: Evidence.of(train, held_out, listed)), model


def _read(settings: LogOptions) -> Saved:
    path, tables = settings.path, (settings.item_features, settings.user_features, settings)
    if isinstance(path, Path) and path.suffix.lower() == SUFFIX:
        _refuse_keys(
            settings, ("holdout", "arm", "features", *_READING), f"{path.name} is already read and split"
        )
        saved = read_world(path)
        _refuse_misleading(saved.train, settings)
        held_out = with_features(saved.held_out, *tables)
        train = replace(
            saved.train, item_features=held_out.item_features, user_features=held_out.user_features
        )
        return Saved(train, held_out, saved.model)
    if isinstance(source := readable(path), Log):
        _refuse_keys(settings, [key for key in _READING if key != "columns"], "a Log is already read")
    log = read_beside_lists(
        source, settings.candidates, features=settings.features, **settings.read_options()
    )
    log = with_features(log, *tables)
    if settings.arm is not None:
        log = log.take(np.equal(arm_code(log, settings.arm, "world.arm"), np.asarray(log.arm)))
    _refuse_misleading(log, settings)
    return Saved(*hold_out(log, settings.holdout), "auto")


def _refuse_keys(settings: LogOptions, keys: Iterable[str], why: str) -> None:
    for key in (key for key in keys if key != "max_unmatched"):  # it also governs side tables
        if dict(settings)[key] != LogOptions.model_fields[key].get_default(call_default_factory=True):
            raise InputError(f"world.{key}: {why}; leave the key out")


def _refuse_misleading(log: Log, settings: LogOptions) -> None:
    refuse_clicked_pages_only(log)
    refuse_leaks(log, log.features, settings.trusted_features)
    if log.score is not None and "score" not in settings.trusted_features and (found := leak(log, log.score)):
        raise InputError(
            f"{log.name}: the column of scores leaks the outcome: {found}. If it is not the incumbent's, "
            'leave it out with columns = { score = "" }. If it is, name score in trusted_features'
        )


def _with_candidates(path: Path | None, saved: Saved, settings: LogOptions) -> tuple[Log, Log, Listed | None]:
    """Features of a request's candidates are checked on the fitted pages that showed only listed items."""
    train, held_out, listed = with_candidates(saved.train, saved.held_out, path, settings)
    if listed and listed.request is not None and listed.features:
        items = np.int64(len(train.item_ids))
        keys, order = sort_keys(
            listed.request * items + listed.item, (train.pages + held_out.pages) * int(items)
        )
        place = places_in(keys, train.page_of_row * items + train.item)
        pages = np.logical_and.reduceat(place >= 0, train.starts[:-1])
        entry = order[place[train.rows_of(pages)]]
        shown = {name: values[entry] for name, values in listed.features.items()}
        refuse_leaks(train.take(pages), shown, settings.trusted_features, str(path))
    return train, held_out, listed


def _once[T](key: str, make: Callable[[], T]) -> T:
    with _lock:
        _recent[key] = value = _recent.pop(key) if key in _recent else make()
        if len(_recent) > _KEPT:
            del _recent[next(iter(_recent))]
        return value
