"""Opens files and frames. Each shows DuckDB its columns as text, and can name the place of a record."""

import csv
import glob
import gzip
import os
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import IO, Protocol, TypeAlias
from uuid import uuid4

import duckdb

from slatelab.errors import InputError
from slatelab.logs.columns import plain
from slatelab.logs.sql import Database, identifier, literal

MAX_ROWS = 100_000_000
SAMPLE = 1 << 18  # bytes in which to look for the header
SEPARATORS = ",;\t|"


class Frame(Protocol):
    """A table in memory, from pandas, polars or Arrow."""

    @property
    def columns(self) -> object: ...


Source: TypeAlias = str | os.PathLike[str] | Frame | Sequence["Source"]


@dataclass
class File:
    name: str
    header: list[str]
    cells: dict[str, str]  # column -> SQL for its text
    relation: str  # SQL for the records
    place: Callable[[int], str] = lambda record: f"row {record + 1}"
    separator: str | None = None
    keyed: bool = False  # JSON, whose columns have no order
    broken: str = "NULL"  # SQL for whether a record could not be split into its columns

    @property
    def serial(self) -> str:
        """The records of a CSV file that has line breaks inside cells, or two kinds of line end."""
        if self.separator is None:
            return self.relation
        return self.relation.removesuffix(")") + ", parallel=false, strict_mode=false)"


def expand(source: Source) -> list[Path | Frame]:
    """The paths and frames that a source stands for."""
    if isinstance(source, list | tuple) and source:
        parts = (part for each in source for part in expand(each))
        return list({part.resolve() if isinstance(part, Path) else id(part): part for part in parts}.values())
    if not isinstance(source, str | os.PathLike):
        if isinstance(source, Sequence) or not hasattr(type(source), "columns"):
            raise InputError(
                f"cannot read {source!r:.60}; give a path, a pattern, a list of paths or a data frame"
            )
        return [source]
    path = Path(source).expanduser()
    if os.path.isfile(path):
        return [path]
    pattern = os.path.join(glob.escape(str(path)), "**", "[!_]*") if os.path.isdir(path) else str(path)
    names = [name for name in glob.glob(pattern, recursive=True) if os.path.isfile(name)]
    if not names:
        raise InputError(f"there is no file {source}")
    names.sort(key=lambda name: re.sub(r"\d+", lambda number: number[0].zfill(20), name))  # day2, then day10
    return [Path(name) for name in names]


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turns a library's complaint about a file into an InputError."""
    try:
        yield
    except duckdb.OutOfMemoryException:
        raise
    except (duckdb.Error, csv.Error, UnicodeError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        text = str(error)
        if isinstance(error, UnicodeError) or "unicode" in text.lower() or "utf-8" in text.lower():
            raise InputError(
                f"{name}: this is not UTF-8 text; save it as UTF-8 CSV, JSON Lines or Parquet"
            ) from None
        cause = re.split(r"\n\s*(?:Possible |LINE \d|Try )|\n\n", text)[0].split("Error: ", 1)[-1]
        raise InputError(f"{name}: {'; '.join(line[:200] for line in cause.splitlines()[:4])}") from None


def _zipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def open_text(path: Path) -> IO[str]:
    return (gzip.open if _zipped(path) else open)(path, "rt", encoding="utf-8-sig", newline="")


def first_text(path: Path) -> str | None:
    """The start of a text file; None for Parquet."""
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        return None
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{path}: this is a workbook or a zip archive; save the table as CSV or Parquet")
    with explained(str(path)), open_text(path) as text:
        return text.read(SAMPLE)


def open_file(db: Database, part: Path | Frame, known: set[str]) -> File:
    """A path or a frame. A CSV file's header is the early row that holds the most `known` names."""
    if not isinstance(part, Path):
        return open_frame(db, part, "the data frame")
    name, start = str(part), first_text(part)
    path = literal(glob.escape(str(part.resolve())))
    with explained(name):
        if start is None:
            return _typed(db, name, f"read_parquet({path})")
        if not start.strip():
            raise InputError(f"{name}: the file is empty")
        refuse_past_limit(name, _estimated_lines(part))
        arguments = f"{path}, hive_partitioning=false, compression='{'gzip' if _zipped(part) else 'none'}'"
        if re.match(r'''(\s*(//|#|```).*\n)*\s*(\[\s*)?\{\s*"''', start):
            return _json(db, part, arguments, start)
        return _csv(part, arguments, start, known)


def open_frame(db: Database, frame: Frame, name: str) -> File:
    import pandas as pd

    view = f"frame_{uuid4().hex}"
    if isinstance(frame, pd.DataFrame):
        if (twice := frame.columns[frame.columns.duplicated()]).size:
            raise InputError(f"{name}: two columns are named {twice[0]!r}")
        if any(frame.index.names):
            frame = frame.reset_index(drop=bool(set(frame.index.names) & set(frame.columns)))
    with explained(name):
        db.register(view, frame)
        return _typed(db, name, view)


def refuse_past_limit(name: str, rows: float) -> None:
    if rows > MAX_ROWS:
        raise InputError(
            f"{name}: about {rows:,.0f} rows is past the limit of {MAX_ROWS:,}; "
            "take a shorter period or a sample of the users"
        )


def _estimated_lines(path: Path) -> float:
    with path.open("rb") as file:
        lines = (gzip.GzipFile(fileobj=file) if _zipped(path) else file).read(16 * SAMPLE).count(b"\n")
        return lines * path.stat().st_size / file.tell()


def _typed(db: Database, name: str, relation: str) -> File:
    refuse_past_limit(name, db.sql(f"SELECT count(*) FROM {relation}").fetchall()[0][0])
    cells = {}
    for column, kind, *_ in db.sql(f"DESCRIBE FROM {relation}").fetchall():
        cell = identifier(column)
        if kind in ("FLOAT", "DOUBLE"):  # pandas makes whole numbers floats, but the id 7.0 is the id 7
            exact = 2**53 if kind == "DOUBLE" else 2**24
            cell = f"""CASE WHEN isnan({cell}) THEN NULL WHEN {cell} != trunc({cell}) THEN {cell}::VARCHAR
                WHEN abs({cell}) <= {exact} THEN {cell}::BIGINT::VARCHAR ELSE printf('%.16e', {cell}) END"""
        elif kind.endswith(("]", ")")) and not kind.startswith(("ENUM", "DECIMAL")):
            cell = f"to_json({cell})"
        cells[column] = f"({cell})::VARCHAR"
    return File(name, list(cells), cells, relation)


def _json(db: Database, path: Path, arguments: str, start: str) -> File:
    by_line = not re.match(r"\s*(\[|\{\s*\n)", start)
    arguments += ", format='newline_delimited', ignore_errors=true" if by_line else ", format='auto'"
    keys = db.sql(f"SELECT DISTINCT unnest(json_keys(json)) FROM read_json_objects({arguments}) ORDER BY 1")
    header = [key for (key,) in keys.fetchall() if key]
    if not header:
        raise InputError(f"{path}: this is not valid JSON Lines; write one object on each line")
    pointers = ", ".join(literal("/" + key.replace("~", "~0").replace("/", "~1")) for key in header)
    relation = f"(SELECT json_extract_string(json, [{pointers}]) AS cell FROM read_json_objects({arguments}))"

    def place(record: int) -> str:
        if not by_line:
            return f"record {record + 1}"
        with open_text(path) as lines:
            return f"row {next(islice((n for n, line in enumerate(lines, 1) if line.strip()), record, None))}"

    cells = {key: f"cell[{i}]" for i, key in enumerate(header, 1)}
    return File(str(path), header, cells, relation, place, keyed=True, broken="cell IS NULL")


def _csv(path: Path, arguments: str, start: str, known: set[str]) -> File:
    def early_rows() -> Iterator[tuple[int, str, list[str]]]:
        for number, line in enumerate(islice(StringIO(start, newline=""), 50), 1):
            for separator in SEPARATORS:
                cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])
                yield number, separator, [cell.strip() for cell in cells]

    def likeness(row: tuple[int, str, list[str]]) -> tuple[int, int]:
        return len(known.intersection(map(plain, row[2]))), sum(map(bool, row[2]))

    skip, separator, header = max(early_rows(), key=likeness)
    columns = ", ".join(f"c{i}: 'VARCHAR'" for i in range(len(header) + 1))
    relation = f"""read_csv({arguments}, auto_detect=false, header=false, skip={skip}, columns={{{columns}}},
        delim={literal(separator)}, quote='"', escape='"', null_padding=true)"""

    def place(record: int) -> str:
        with open_text(path) as lines:
            rows = enumerate(csv.reader(islice(lines, skip, None), delimiter=separator), skip + 1)
            filled = (number for number, row in rows if row or len(header) == 1)
            return f"row {next(islice(filled, record, None), skip + record + 1)}"

    cells = {name: f"c{i}" for i, name in reversed(list(enumerate(header)))}
    broken = f"CASE WHEN c{len(header)} IS NOT NULL THEN trim(c{len(header)}) != '' END"
    return File(str(path), header, cells, relation, place, separator, broken=broken)
