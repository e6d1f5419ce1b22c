"""The tables that estimates are saved as."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import pandas as pd

from slatelab import files
from slatelab.logs.outputs import guard, table_mark

OF_BIAS, OF_LEARN = "coec_high", "learned_from"  # each table's last column


def check_output(path: Path, mark: str, inputs: Iterable[object] = ()) -> None:
    """Refuse, before any work is done, a name that cannot be written or a file that must be kept."""
    files.check_suffix(path, ".csv", ".csv.gz")
    guard(path, rf"(?=\xef\xbb\xbf)(?:{table_mark(mark)})", inputs)  # with the byte-order mark that it writes


def write_table(frame: pd.DataFrame, path: str | PathLike[str], mark: str) -> None:
    check_output(Path(path), mark)
    files.write_table(frame, path, bom=True)
