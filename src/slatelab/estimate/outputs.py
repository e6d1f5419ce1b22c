"""The tables that estimates are saved as."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import pandas as pd

from slatelab import files
from slatelab.logs.outputs import guard

OF_BIAS, OF_LEARN = "coec_low", "learned_from"  # a column that only such a table has


def check_output(path: Path, mark: str, inputs: Iterable[object] = ()) -> None:
    """Refuse, before any work is done, a name that cannot be written or a file that must be kept."""
    files.check_suffix(path, ".csv", ".csv.gz")
    guard(path, mark, inputs)


def write_table(frame: pd.DataFrame, path: str | PathLike[str], mark: str) -> None:
    check_output(Path(path), mark)
    files.write_table(frame, path, bom=True)
