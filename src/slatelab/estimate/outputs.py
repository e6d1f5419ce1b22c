"""The tables that estimates are saved as."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import pandas as pd

from slatelab import files
from slatelab.errors import InputError


def check_output(path: Path, inputs: Iterable[str | None] = ()) -> None:
    """Refuse, before any work is done, a name that cannot be written or that is one of the inputs."""
    files.check_suffix(path, ".csv", ".csv.gz")
    if any(name and path.resolve() == Path(name).resolve() for name in inputs):
        raise InputError(f"{path} is an input, and would be overwritten; choose another name")


def write_table(frame: pd.DataFrame, path: str | PathLike[str]) -> None:
    check_output(Path(path))
    files.write_table(frame, path, bom=True)
