"""Opens files and frames. Each shows DuckDB its columns as text, and can name the place of a record."""

import csv
import glob
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import StringIO, TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import IO, Any
from uuid import uuid4

import duckdb

from slatelab.errors import InputError
from slatelab.logs.columns import KEY_JOINERS, Column, match, plain
from slatelab.logs.paths import Frame, partition_keys
from slatelab.logs.sql import Database, identifier, literal

MAX_ROWS = 100_000_000
SAMPLE = 1 << 18  # bytes in which to look for the header
SEPARATORS = ",;\t|"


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
    from_folders: list[str] = field(default_factory=list)  # the columns that its path gives
    derived: dict[str, list[str]] = field(default_factory=dict)  # a path or a key -> the columns behind it

    @property
    def serial(self) -> str:
        """The records of a CSV file that has line breaks inside cells, or two kinds of line end."""
        if self.separator is None:
            return self.relation
        return self.relation.removesuffix(")") + ", parallel=false, strict_mode=false)"

    def add_partitions(self, keys: Mapping[str, str | None]) -> None:
        """The file's own column wins. An empty row stays empty."""
        own, filled = set(map(plain, self.header)), "true"
        if self.separator:
            filled = f"trim(concat({', '.join(self.cells.values())})) != ''"
        for key, value in keys.items():
            if value is not None and plain(key) not in own:
                self._add(key, f"CASE WHEN {filled} THEN {literal(value)} END")
                self.from_folders.append(key)

    def add_derived(self, names: Iterable[str]) -> None:
        """Makes columns of those names that are paths, as user.id, or keys, as session+list."""
        for name in names:
            found = [self._find(part.strip()) for part in KEY_JOINERS.split(name)]
            if name and plain(name) not in map(plain, self.header) and all(found):
                columns, cells = zip(*filter(None, found), strict=True)
                key = " || '|' || ".join(f"replace(trim(coalesce({cell}, '')), '|', '\\|')" for cell in cells)
                self._add(name, cells[0] if len(cells) == 1 else f"nullif({key}, '{'|' * (len(cells) - 1)}')")
                self.derived[name] = list(columns)

    def match(
        self, schema: Mapping[str, Column], mapping: Mapping[str, str], takes_options: bool = True
    ) -> dict[str, str]:
        """As `match`. A folder's name gives only what the file lacks."""
        own = [name for name in self.header if name not in self.from_folders]
        found = match(self.name, own, schema, mapping, takes_options)
        taken = dict.fromkeys(found, "")
        return match(self.name, self.from_folders, schema, {**mapping, **taken}, takes_options) | found

    def _find(self, path: str) -> tuple[str, str] | None:
        """The column that a path starts with, and SQL for its end."""
        keys, by_plain = path.split("."), {plain(name): name for name in self.cells}
        for end in range(len(keys), 0, -1):
            if column := by_plain.get(plain(".".join(keys[:end]))):
                return column, at_path(self.cells[column], keys[end:]) if keys[end:] else self.cells[column]
        return None

    def _add(self, name: str, cell: str) -> None:
        self.header, self.cells = [*self.header, name], self.cells | {name: cell}


Opener = Callable[[Path, str], File | None]  # takes a text file and its start


def at_path(cell: str, keys: Sequence[str]) -> str:
    """SQL for a field of a cell that holds JSON."""
    return f"json_extract_string(try_cast({cell} AS JSON), {_pointer(keys)})"


def _pointer(keys: Sequence[str]) -> str:
    return literal("".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys))


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turns a library's complaint about a file into an InputError."""
    try:
        yield
    except duckdb.OutOfMemoryException:
        raise
    except (duckdb.Error, csv.Error, UnicodeError, OSError) as error:
        if getattr(error, "errno", None):  # the machine's complaint, and not the file's
            raise
        text = str(error)
        if isinstance(error, UnicodeError) or "unicode" in text.lower() or "utf-8" in text.lower():
            raise InputError(
                f"{name}: this is not UTF-8 text; save it as UTF-8 CSV, JSON Lines or Parquet. "
                "The name of a compressed file must end with .gz or .zst"
            ) from None
        cause = re.split(r"\n\s*(?:Possible |LINE \d|Try )|\n\n", text)[0].split("Error: ", 1)[-1]
        raise InputError(f"{name}: {'; '.join(line[:200] for line in cause.splitlines()[:4])}") from None


def _compression(path: Path) -> str | None:
    return {".gz": "gzip", ".zst": "zstd"}.get(path.suffix.lower())


def _open_bytes(source: Path | IO[bytes], path: Path) -> Any:
    from pyarrow import input_stream

    return input_stream(source, _compression(path))


def open_text(path: Path) -> IO[str]:
    return TextIOWrapper(_open_bytes(path, path), encoding="utf-8-sig", newline="")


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


def open_file(
    db: Database,
    part: Path | Frame,
    known: set[str],
    named: Iterable[str] = (),
    special: Opener | None = None,
) -> File:
    """A path or a frame, with any paths and keys that are `named` as further columns.

    A CSV file's header is the early row with the most `known` names. `special` has the first try at text.
    """
    if isinstance(part, Path):
        with explained(str(part)):
            file = _open_path(db, part, known, special)
        file.add_partitions(partition_keys(part))
    else:
        file = open_frame(db, part, "the data frame")
    file.add_derived(named)
    return file


def _open_path(db: Database, path: Path, known: set[str], special: Opener | None) -> File:
    if (start := first_text(path)) is None:
        return _typed(db, str(path), f"read_parquet({_quoted(path)}, hive_partitioning=false)")
    if not start.strip():
        raise InputError(f"{path}: the file is empty")
    refuse_past_limit(str(path), _estimated_lines(path))
    if re.match(r'''(\s*(//|#|```).*\n)*\s*(\[\s*)?\{\s*"''', start):
        return _json(db, path, start)
    return (special and special(path, start)) or _csv(path, start, known)


def _quoted(path: Path) -> str:
    return literal(glob.escape(str(path.resolve())))


def _text_arguments(path: Path) -> str:
    return f"{_quoted(path)}, hive_partitioning=false, compression='{_compression(path) or 'none'}'"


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
    with path.open("rb") as file, _open_bytes(file, path) as stream:
        lines = stream.read(16 * SAMPLE).count(b"\n")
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
        elif kind.startswith("DECIMAL") and kind.endswith(")"):
            cell = cell if kind.endswith(",0)") else f"rtrim(rtrim({cell}::VARCHAR, '0'), '.')"
        elif kind == "BLOB":  # text where it is all printable, and else hexadecimal
            text = f"{cell}::VARCHAR"
            cell = rf"""CASE WHEN NOT regexp_matches({text}, '\\x[01]') AND try(decode({cell})) IS NOT NULL
                THEN decode({cell}) ELSE lower(hex({cell})) END"""
        elif kind.endswith(("]", ")")) and not kind.startswith("ENUM"):
            cell = f"to_json({cell})"
        cells[column] = f"({cell})::VARCHAR"
    return File(name, list(cells), cells, relation)


def _json(db: Database, path: Path, start: str) -> File:
    arguments, by_line = _text_arguments(path), not re.match(r"\s*(\[|\{\s*\n)", start)
    arguments += ", format='newline_delimited', ignore_errors=true" if by_line else ", format='auto'"
    # An export from OpenSearch or Elasticsearch wraps each record.
    root = ["_source"] if re.match(r'[^{]*\{[^{]*"_source"\s*:\s*\{', start) else []
    inside = "json -> '_source'" if root else "json"
    keys = db.sql(
        f"SELECT DISTINCT unnest(json_keys({inside})) FROM read_json_objects({arguments}) ORDER BY 1"
    )
    header = [key for (key,) in keys.fetchall() if key]
    if not header:
        raise InputError(f"{path}: this is not valid JSON Lines; write one object on each line")
    pointers = ", ".join(_pointer([*root, key]) for key in header)
    relation = f"(SELECT json_extract_string(json, [{pointers}]) AS cell FROM read_json_objects({arguments}))"

    def place(record: int) -> str:
        if not by_line:
            return f"record {record + 1}"
        with open_text(path) as lines:
            return f"row {next(islice((n for n, line in enumerate(lines, 1) if line.strip()), record, None))}"

    cells = {key: f"cell[{i}]" for i, key in enumerate(header, 1)}
    return File(str(path), header, cells, relation, place, keyed=True, broken="cell IS NULL")


def _csv(path: Path, start: str, known: set[str]) -> File:
    def early_rows() -> Iterator[tuple[int, str, list[str]]]:
        for number, line in enumerate(islice(StringIO(start, newline=""), 50), 1):
            for separator in SEPARATORS:
                cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])
                yield number, separator, [cell.strip() for cell in cells]

    def likeness(row: tuple[int, str, list[str]]) -> tuple[int, int]:
        return len(known.intersection(map(plain, row[2]))), sum(map(bool, row[2]))

    skip, separator, header = max(early_rows(), key=likeness)
    return csv_file(path, header, separator, skip)


def csv_file(path: Path, header: list[str], separator: str, skip: int) -> File:
    """Its records follow the first `skip` lines."""
    columns = ", ".join(f"c{i}: 'VARCHAR'" for i in range(len(header) + 1))
    relation = f"""read_csv({_text_arguments(path)}, auto_detect=false, header=false, skip={skip},
        columns={{{columns}}}, delim={literal(separator)}, quote='"', escape='"', null_padding=true)"""

    def place(record: int) -> str:
        with open_text(path) as lines:
            rows = enumerate(csv.reader(islice(lines, skip, None), delimiter=separator), skip + 1)
            filled = (number for number, row in rows if row or len(header) == 1)
            return f"row {next(islice(filled, record, None), skip + record + 1)}"

    cells = {name: f"c{i}" for i, name in reversed(list(enumerate(header)))}
    broken = f"CASE WHEN c{len(header)} IS NOT NULL THEN trim(c{len(header)}) != '' END"
    return File(str(path), header, cells, relation, place, separator, broken=broken)
