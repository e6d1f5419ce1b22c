"""From settings to a fitted log. Settings that leave the fit unchanged share it."""

from collections.abc import Callable
from threading import RLock
from typing import Any, TypeVar

from slatelab.clicks.fitting.split import hold_out
from slatelab.engine.sources import digest
from slatelab.errors import InputError
from slatelab.logs.features import with_features
from slatelab.logs.options import ReadOptions
from slatelab.logs.read import read_log
from slatelab.worlds.log.candidates import read_candidates
from slatelab.worlds.log.evidence import Evidence
from slatelab.worlds.log.fitted import FittedLog
from slatelab.worlds.log.options import LogOptions
from slatelab.worlds.log.saving import SUFFIX, Saved, read_world

T = TypeVar("T")

_KEPT = 10  # a log, its candidates, and a fit of each click model
_recent: dict[str, Any] = {}
_lock = RLock()


def load_fitted(settings: LogOptions) -> FittedLog:
    options = (
        *settings.read_options().values(),
        settings.features,
        settings.item_features,
        settings.user_features,
    )
    source = digest(str(settings.path), settings.path, settings.holdout, *options)
    saved = _once(source, lambda: _read(settings))
    train, held_out, listed, model = saved.train, saved.held_out, None, settings.clicks.model or saved.model
    if path := settings.candidates:
        source = digest(source, path)
        train, held_out, listed = _once(source, lambda: read_candidates(path, *saved[:2], settings.columns))
    evidence = _once(digest(source, "evidence"), lambda: Evidence.of(train, held_out, listed))
    rankers, impersonal = settings.rankers or [], settings.incumbent_knows is not None
    return _once(
        digest(source, model, impersonal, *rankers), lambda: FittedLog(evidence, model, rankers, impersonal)
    )


def _read(settings: LogOptions) -> Saved:
    path, tables = settings.path, (settings.item_features, settings.user_features, settings.columns)
    if path.suffix.lower() != SUFFIX:
        log = with_features(read_log(path, features=settings.features, **settings.read_options()), *tables)
        return Saved(*hold_out(log, settings.holdout), "auto", None)
    for key, value in settings:
        is_default = key not in LogOptions.model_fields or value == LogOptions.model_fields[key].get_default(
            call_default_factory=True
        )
        if key in ("holdout", "features", *ReadOptions.model_fields) and not is_default:
            raise InputError(f"world.{key}: {path.name} is already read and split; leave the key out")
    saved = read_world(path)
    return saved._replace(held_out=with_features(saved.held_out, *tables))


def _once(key: str, make: Callable[[], T]) -> T:
    with _lock:
        _recent[key] = value = _recent.pop(key) if key in _recent else make()
        if len(_recent) > _KEPT:
            del _recent[next(iter(_recent))]
        return value
