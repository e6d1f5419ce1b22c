"""Saves a world as plain arrays: the log in its two parts, and the name of the click model to fit to it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np
import pandas as pd

from slatelab.clicks.fit import Fit
from slatelab.errors import InputError
from slatelab.files import check_suffix, replacing
from slatelab.logs.log import BY_PAGE, BY_ROW, ID_TABLES, Log

SUFFIX = ".npz"
WORLD_MARK = r"held_out\.starts\.npy"
FORMAT = 2  # format 1 lacks request ids, features and how pages were served
_COLUMNS = ("starts", *BY_ROW, *BY_PAGE)
_FURTHER = ("context", "features")
_TABLES = ("item_features", "user_features")
_PARTS = ("train", "held_out")

_Arrays = Mapping[str, np.ndarray]


class Saved(NamedTuple):
    train: Log
    held_out: Log
    model: str


def save_world(fit: Fit, path: str | Path, model: str | None = None) -> Path:
    """Writes a file that a study's `world.path` can name. Left out, `model` is the fit's own."""
    check_suffix(path := Path(path), SUFFIX)
    arrays: dict[str, Any] = {}
    groups: dict[str, _Arrays] = {}  # columns under the user's names, which the header lists
    for part, log in zip(_PARTS, (fit.train, fit.held_out), strict=True):
        for name, values in log.present(*_COLUMNS).items():
            arrays |= _packed(f"{part}.{name}", values)
        groups |= {f"{part}.{kind}": getattr(log, kind) for kind in _FURTHER}
    for kind in _TABLES:
        if (frame := getattr(fit.train, kind)) is not None:
            groups[kind] = {name: column.to_numpy() for name, column in frame.reset_index().items()}
    for group, columns in groups.items():
        for number, values in enumerate(columns.values()):
            arrays |= _packed(f"{group}.{number}", values)
    tables = fit.train.present(*ID_TABLES) | fit.held_out.present(*ID_TABLES)
    header = {
        "format": FORMAT,
        "name": fit.train.name,
        "model": model or fit.model,
        "ids": {name.removesuffix("_ids"): values.tolist() for name, values in tables.items()},
        "columns": {group: list(columns) for group, columns in groups.items()},
    }
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, header=_as_json(header), **arrays)
    return path


def read_world(path: Path) -> Saved:
    try:
        with np.load(path, allow_pickle=False) as file:
            header = json.loads(file["header"].tobytes())
            if header["format"] not in (1, FORMAT):
                raise ValueError(f"it has format {header['format']}, and this version reads up to {FORMAT}")
            return Saved(*_logs(file, header), header["model"])
    except (ValueError, KeyError, IndexError, TypeError, EOFError, BadZipFile, ZlibError) as error:
        raise InputError(
            f"{path}: not a saved world ({error}); write one with `slatelab fit LOG --save FILE`"
        ) from None


def _logs(file: _Arrays, header: dict[str, Any]) -> tuple[Log, Log]:
    groups = {
        group: {name: _unpacked(file, f"{group}.{number}") for number, name in enumerate(names)}
        for group, names in header.get("columns", {}).items()
    }
    shared: dict[str, Any] = {f"{name}_ids": np.array(ids, object) for name, ids in header["ids"].items()}
    for kind in groups.keys() & _TABLES:
        key = next(iter(groups[kind]))
        index = pd.Index(groups[kind].pop(key), dtype=object, name=key)
        shared[kind] = pd.DataFrame(groups[kind], index)

    def log(part: str) -> Log:
        own = {name: _unpacked(file, key) for name in _COLUMNS if (key := f"{part}.{name}") in file}
        further = {kind: groups.get(f"{part}.{kind}", {}) for kind in _FURTHER}
        fields: dict[str, Any] = shared | own | further
        return Log(header["name"], **fields)

    return log("train"), log("held_out")


def _as_json(value: object) -> np.ndarray:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def _packed(key: str, values: np.ndarray) -> _Arrays:
    """Text is saved as codes and a list of words, since NumPy would pickle it."""
    if values.dtype.kind in "biuf":
        return {key: values}
    codes, words = pd.factorize(values.astype(object), use_na_sentinel=False)
    return {key: codes.astype(np.int32), f"{key}.words": _as_json(words.tolist())}


def _unpacked(file: _Arrays, key: str) -> np.ndarray:
    if f"{key}.words" not in file:
        return file[key]
    return np.array(json.loads(file[f"{key}.words"].tobytes()), object)[file[key]]
