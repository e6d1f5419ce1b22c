"""Saves a fitted world as plain arrays, with the log that it was fitted to."""

import json
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from slatelab.clicks.fit import Fit
from slatelab.clicks.fitting.solver import Solution
from slatelab.errors import InputError
from slatelab.files import check_suffix, replacing
from slatelab.logs.log import BY_PAGE, BY_ROW, ID_TABLES, Log

SUFFIX = ".npz"
FORMAT = 1
_NUMBERS = ("starts", *BY_ROW, *(name for name in BY_PAGE if name != "request_ids"))
_PARTS = ("train", "held_out")


class Saved(NamedTuple):
    train: Log
    held_out: Log
    model: str
    solution: Solution | None


def save_world(fit: Fit, path: str | Path) -> Path:
    """Writes a file that a study's `world.path` can name."""
    path, solution = Path(path), fit.posterior.solution
    check_suffix(path, SUFFIX)
    arrays: dict[str, Any] = {"parameters": solution.parameters, "point": solution.point}
    for part, log in zip(_PARTS, (fit.train, fit.held_out), strict=True):
        arrays |= {f"{part}.{name}": values for name, values in log.present(*_NUMBERS).items()}
    tables = fit.train.present(*ID_TABLES) | fit.held_out.present(*ID_TABLES)
    ids = {name.removesuffix("_ids"): values.tolist() for name, values in tables.items()}
    header = {"format": FORMAT, "name": fit.train.name, "model": fit.model, "ids": ids}
    header |= {"iterations": solution.iterations, "converged": solution.converged}
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    return path


def read_world(path: Path) -> Saved:
    try:
        with np.load(path, allow_pickle=False) as file:
            header = json.loads(file["header"].tobytes())
            if header["format"] != FORMAT:
                raise ValueError(f"it has format {header['format']}, and this version reads format {FORMAT}")
            ids: dict[str, Any] = {
                f"{name}_ids": np.array(values, object) for name, values in header["ids"].items()
            }
            parts = (
                {name: file[key] for name in _NUMBERS if (key := f"{part}.{name}") in file} for part in _PARTS
            )
            train, held_out = (Log(header["name"], **ids, **part) for part in parts)
            solution = Solution(file["parameters"], file["point"], header["iterations"], header["converged"])
            return Saved(train, held_out, header["model"], solution)
    except (ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
        raise InputError(
            f"{path}: not a saved world ({error}); write one with `slatelab fit LOG --save FILE`"
        ) from None
