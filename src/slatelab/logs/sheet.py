"""Cells as text in a DuckDB table, each of which knows the file, row and column that it came from."""

import re
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import duckdb
import numpy as np

from slatelab.errors import InputError
from slatelab.logs.columns import missing
from slatelab.logs.files import File, explained, refuse_past_limit
from slatelab.logs.options import ReadOptions
from slatelab.logs.reading import EXAMPLES, Reading
from slatelab.logs.sql import Database


class Part(NamedTuple):
    """One file's share of a sheet."""

    first: int  # its first record's number
    file: File
    names: Mapping[str, str]  # our column -> theirs


@dataclass
class Sheet:
    """The rows of `table` that meet `condition`. An index counts them from 0, in file order."""

    db: Database
    options: ReadOptions
    reading: Reading = field(default_factory=Reading)
    parts: list[Part] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    table: str = "cells"
    condition: str = "true"
    record: str = "rowid"  # SQL for the number of the record that a row came from
    of_tracker: bool = False  # its format lets a click name no page, and a query list no results
    takes_options: bool = True  # the user can set `options`, so an error may name one in its hint

    def append(self, file: File, cells: Mapping[str, str], names: Mapping[str, str]) -> None:
        """Load a file. `cells` has the SQL for each of our columns, and `names` has their names for them."""
        self.db.execute("CREATE TABLE IF NOT EXISTS cells (margin_note VARCHAR, broken BOOLEAN)")
        for column in [column for column in cells if column not in self.columns]:
            self.db.execute(f'ALTER TABLE cells ADD COLUMN "{column}" VARCHAR')
            self.columns.append(column)
        chosen = {**cells, "broken": file.broken}
        if not file.keyed and file.header[0] not in names.values():  # a total may be labelled there
            leading = file.cells[file.header[0]]
            chosen["margin_note"] = f"CASE WHEN {leading} >= 'A' THEN left({leading}, 12) END"
        selected = ", ".join(f'{cell} AS "{column}"' for column, cell in chosen.items())
        insert = f"INSERT INTO cells BY NAME SELECT {selected} FROM "
        first = self.value("SELECT coalesce(max(rowid) + 1, 0) FROM cells")
        with explained(file.name):
            try:
                rows = self.value(insert + file.relation)
            except duckdb.Error as error:
                if not re.search("parallel|invalid state", str(error)):
                    raise
                first = self.value("SELECT coalesce(max(rowid) + 1, 0) FROM cells")
                rows = self.value(insert + file.serial)
        record = self.value(f"SELECT min(rowid) FROM cells WHERE broken AND rowid >= {first}")
        if record is not None:
            fault = (
                "is not valid JSON"
                if file.keyed
                else "has more cells than the header; put quotes around text"
            )
            raise InputError(f"{file.name}, {file.place(record - first)}: the row {fault}")
        self.parts.append(Part(first, file, names))
        self.reading.ledgers["rows"].read += rows
        refuse_past_limit(file.name, first + rows)

    def reject(self, reason: str, condition: str, shown: list[str] | None = None) -> None:
        """Remove the rows that meet a condition, and account for them. Examples hold the `shown` columns."""
        rejected = self.where(condition)
        if count := len(rejected):
            cells = ", ".join(f'"{column}"' for column in shown or self.columns)
            query = rejected.select(f"left(concat_ws(', ', {cells}), 80)")
            texts = self.db.sql(f"{query} GROUP BY 1 ORDER BY min(rowid) LIMIT {EXAMPLES}").fetchall()
            self.reading.reject(["rows"], reason, count, [text for (text,) in texts if text.strip(", ")])
            self.db.execute(f"DELETE FROM {self.table} WHERE {rejected.condition}")

    @property
    def name(self) -> str:
        return self.parts[0].file.name + (f" and {len(self.parts) - 1} more" if len(self.parts) > 1 else "")

    def __len__(self) -> int:
        return self.value(self.select("count(*)"))

    def where(self, condition: str) -> "Sheet":
        return replace(self, condition=f"({self.condition}) AND ({condition})")

    def select(self, expression: str) -> str:
        return f"SELECT {expression} FROM {self.table} WHERE {self.condition}"

    def derive(self, table: str, cells: Mapping[str, str]) -> "Sheet":
        """A new sheet made from this one's rows. `unnest` in a cell makes several rows of one."""
        chosen = ", ".join(f'{cell} AS "{column}"' for column, cell in cells.items())
        self.db.execute(f"CREATE TABLE {table} AS {self.select(f'{self.record} AS record, {chosen}')}")
        return replace(self, columns=list(cells), table=table, condition="true", record="record")

    def value(self, query: str) -> Any:
        return self.db.execute(query).fetchall()[0][0]

    def any(self, condition: str) -> bool:
        return bool(self.db.execute(self.where(condition).select("1") + " LIMIT 1").fetchall())

    def filled(self, column: str) -> bool:
        """Whether the column is there, with a value in some row."""
        return column in self.columns and self.any(f"NOT {blank(column)}")

    def array(self, expression: str) -> np.ndarray:
        return np.asarray(self.db.execute(self.select(f"{expression} AS x")).fetchnumpy()["x"])

    def text(self, index: int, column: str) -> str:
        return self.value(self.select(f'"{column}"') + f" LIMIT 1 OFFSET {index}") or ""

    def example(self, index: int) -> str:
        """A row, by its request and item."""
        names = [
            name for name in ("request_id", "item_id") if name in self.reading.columns or name == "item_id"
        ]
        return ", ".join(f"{name} {self.text(index, name)[:60]!r}" for name in names)

    def leave_out(self, name: str, error: InputError) -> None:
        """A log may mean something else by an optional column's name, so only a chosen one must fit."""
        if name in self.options.columns:
            raise error
        theirs = self.reading.columns.pop(name, name)
        self.reading.unused.append(theirs)
        self.reading.notes.append(f"The column {theirs!r} was not read as the log's {name}: {error}.")

    def missing(self, column: str) -> InputError:
        return missing(self.parts[0].file.name, self.parts[0].file.header, column)

    def refuse_empty(self) -> None:
        if not self.any("true"):
            raise InputError(f"{self.name}: there are no rows to use ({self.reading.ledgers['rows']})")

    def refuse(self, column: str, wrong: np.ndarray, why: str) -> None:
        """Stop at the first row that `wrong` marks, if there is one."""
        if wrong.any():
            index = int(wrong.argmax())
            record = self.value(self.select(self.record) + f" LIMIT 1 OFFSET {index}")
            raise cell_error(self.parts, record, column, self.text(index, column), why)

    def refuse_where(self, column: str, condition: str, why: str) -> None:
        if self.any(condition):
            self.where(condition).refuse(column, np.array([True]), why)


def blank(column: str) -> str:
    """SQL. Google Analytics spells a blank "(not set)"."""
    return f"""("{column}" IS NULL OR ("{column}" < ')' AND trim("{column}") IN ('', '(not set)')))"""


def cell_error(parts: list[Part], record: int, column: str, value: str, why: str) -> InputError:
    first, file, names = parts[bisect_right([part.first for part in parts], record) - 1]
    shown = repr(value[:60]) if value.strip() else "an empty cell"
    return InputError(
        f"{file.name}, {file.place(record - first)}, column {names.get(column, column)!r}: {shown} {why}"
    )
