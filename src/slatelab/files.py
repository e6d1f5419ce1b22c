"""Writes files whole or not at all, tables as Parquet or CSV, and results as JSON."""

import csv
import gzip
import math
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from io import BytesIO, StringIO
from itertools import chain
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from slatelab.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

TABLE_SUFFIXES = (".parquet", ".csv", ".csv.gz")
UNGUARD = r"^'('*\s*[-+=@])"  # matches the apostrophe that `_guarded` adds, and captures what follows
_FORMULA = re.compile(r"(?![-+][\d.]+$)'*\s*[-+=@]")
_BLOCK = 1 << 17  # rows whose text is spelled out at once


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[Path]:
    """A temporary path with the same name. What is written there replaces `path` if the block succeeds."""
    target = Path(path).resolve()  # a link stays a link
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=".writing-") as folder:
        draft = Path(folder, Path(path).name)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())  # or a power cut could leave the new name on an empty file
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def check_suffix(path: Path, *suffixes: str) -> None:
    if not path.name.lower().endswith(suffixes):
        raise InputError(f"{path}: end the name with {' or '.join(suffixes)}")


def jsonable(value: object) -> Any:
    """Named tuples as objects, NumPy's numbers as Python's, and null for what is not a finite number."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: jsonable(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(entry) for entry in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)


def write_table(
    frames: "pd.DataFrame | Iterable[pd.DataFrame]",
    path: str | PathLike[str],
    *,
    version: int = 1,
    bom: bool = False,
) -> Path:
    """Saves a frame, or one or more frames of the same columns in turn, as .parquet, .csv or .csv.gz.

    A Parquet file records `version` as its `slatelab_format`. In CSV, users' text stays text when a
    spreadsheet opens it, and `bom` adds the byte-order mark that tells a spreadsheet that it is UTF-8.
    """
    import pandas as pd

    path = Path(path)
    check_suffix(path, *TABLE_SUFFIXES)
    frames = [frames] if isinstance(frames, pd.DataFrame) else frames
    with replacing(path) as draft:
        if path.name.lower().endswith(".parquet"):
            _write_parquet(_blocks(frames), draft, version)
        else:
            _write_csv(_blocks(map(_guarded_frame, frames)), draft, bom)
    return path


def _blocks(frames: Iterable["pd.DataFrame"]) -> Iterator["pa.Table"]:
    """The rows in blocks, with categories spelled out, so that frames need not share them."""
    import pyarrow as pa
    from pandas.api.types import infer_dtype

    def array(column: "pd.Series") -> "pa.Array":
        mixed = infer_dtype(column) in ("mixed", "mixed-integer", "empty")
        return pa.array(column.astype("string") if mixed else column)

    for frame in frames:
        table = pa.table([array(column) for _, column in frame.items()], list(map(str, frame.columns)))
        plain = [
            (f.name, f.type.value_type if pa.types.is_dictionary(f.type) else f.type) for f in table.schema
        ]
        for start in range(0, max(len(table), 1), _BLOCK):
            yield table.slice(start, _BLOCK).cast(pa.schema(plain))


def _write_parquet(blocks: Iterator["pa.Table"], path: Path, version: int) -> None:
    from pyarrow.parquet import ParquetWriter

    first = next(blocks)
    schema = first.schema.with_metadata({"slatelab_format": str(version)})
    with path.open("wb") as file, ParquetWriter(file, schema, compression="zstd") as writer:
        for block in chain([first], blocks):
            writer.write_table(block.cast(schema))


def _write_csv(blocks: Iterator["pa.Table"], path: Path, bom: bool) -> None:
    from pyarrow import ArrowInvalid
    from pyarrow.csv import WriteOptions, write_csv

    first, header = next(blocks), StringIO()
    csv.writer(header, lineterminator="\n").writerow(first.column_names)
    with gzip.open(path, "wb", compresslevel=3) if path.suffix.lower() == ".gz" else path.open("wb") as file:
        file.write(header.getvalue().encode("utf-8-sig" if bom else "utf-8"))
        for block in chain([first], blocks):
            try:  # Arrow quotes all text or none
                write_csv(block, text := BytesIO(), WriteOptions(include_header=False, quoting_style="none"))
            except ArrowInvalid:
                write_csv(block, text := BytesIO(), WriteOptions(include_header=False))
            file.write(text.getbuffer())


def _guarded(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front. The readers take it off."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _guarded_frame(frame: "pd.DataFrame") -> "pd.DataFrame":
    frame = frame.rename(columns=_guarded)
    for index, kind in enumerate(frame.dtypes):
        if kind.kind in "OU":
            frame.isetitem(index, frame.iloc[:, index].map(_guarded))
    return frame


@cache
def scratch_folder() -> TemporaryDirectory[str]:
    """It lasts as long as the process."""
    return TemporaryDirectory(prefix="slatelab-")
