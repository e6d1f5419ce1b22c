"""Reads a user's small table, such as a catalogue or a file of scores, into checked columns."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, combinations

import numpy as np

from slatelab.logs.columns import Column, MissingColumn, known_names, log_column, missing
from slatelab.logs.files import open_file
from slatelab.logs.nested import unwrap_ids
from slatelab.logs.options import ReadOptions
from slatelab.logs.paths import Source, expand
from slatelab.logs.sheet import Part, Sheet, blank, cell_error
from slatelab.logs.sql import database
from slatelab.logs.totals import drop_headers_and_totals
from slatelab.logs.values import parse

__all__ = ["Column", "Table", "log_column", "read_beside_log", "read_table"]


@dataclass(frozen=True)
class Table:
    """Ids are arrays of text, numbers and times float64, and whole numbers and flags int64."""

    name: str
    columns: dict[str, np.ndarray]  # by our names; an optional column that the file lacks is left out
    others: dict[str, np.ndarray]  # by their names, if asked for: float64 (NaN if blank) or text
    records: np.ndarray
    parts: list[Part]

    def __getitem__(self, column: str) -> np.ndarray:
        return self.columns[column]

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    def __len__(self) -> int:
        return len(self.records)

    def refuse(self, column: str, wrong: np.ndarray, why: str) -> None:
        """Stop at the first row that `wrong` marks, with "FILE, row N, column 'C': 'VALUE' " and `why`."""
        if wrong.any():
            index = int(wrong.argmax())
            value = (self.columns | self.others)[column][index]
            raise cell_error(self.parts, int(self.records[index]), column, str(value), why)

    def refuse_repeats(self, *keys: str) -> None:
        """Stop if two rows agree in all of these columns."""
        import pandas as pd

        repeats = pd.DataFrame({key: self[key] for key in keys}).duplicated().to_numpy()
        self.refuse(keys[-1], repeats, f"repeats an earlier row's {' and '.join(keys)}; keep one of the two")


def read_table(
    source: Source,
    schema: Mapping[str, Column],
    columns: Mapping[str, str] | None = None,
    *,
    others: bool = False,
    **options: object,
) -> Table:
    """The columns of `schema` from a CSV, JSON Lines or Parquet file, or from a frame.

    `columns` maps our names to theirs, `others` also loads every further column that has a name, and
    `options` are `decimal` and `date_order`. Without `columns`, no error suggests an option. For example:

        read_table(path, {"item_id": log_column("item_id"), "price": Column("number", "cost", low=0)})
    """
    chosen = ReadOptions.checked(columns=dict(columns or {}), **options)
    aliases: dict[str, str] = {}  # the sheet's own name for each further column
    with database() as db:
        sheet = Sheet(db, chosen, takes_options=columns is not None)
        for part in expand(source):
            file = open_file(db, part, known_names(schema, chosen.columns), chosen.columns.values())
            names = file.match(schema, chosen.columns, sheet.takes_options)
            for ours, column in schema.items():
                if ours not in names and (column.required or chosen.columns.get(ours)):
                    raise missing(file.name, file.header, ours, chosen.columns.get(ours), sheet.takes_options)
            if not names and not others:
                raise missing(file.name, file.header, next(iter(schema)), None, sheet.takes_options)
            for theirs in file.header if others else []:
                if (
                    theirs
                    and theirs not in (*names.values(), *file.from_folders, *chain(*file.derived.values()))
                    and not theirs.startswith("Unnamed: ")
                ):
                    names[aliases.setdefault(theirs, f"other_{len(aliases)}")] = theirs
            sheet.append(file, {ours: file.cells[theirs] for ours, theirs in names.items()}, names)
        wanted = {name: column for name, column in schema.items() if name in sheet.columns}
        unwrap_ids(sheet, [name for name, column in wanted.items() if column.kind == "id"])
        drop_headers_and_totals(
            sheet, [blank(name) for name, column in wanted.items() if column.blank is None]
        )
        return Table(
            sheet.name,
            {name: parse(sheet, name, column) for name, column in wanted.items()},
            {theirs: parse(sheet, alias, Column("any")) for theirs, alias in aliases.items()},
            sheet.array("rowid"),
            sheet.parts,
        )


def read_beside_log(
    source: Source, schema: Mapping[str, Column], columns: Mapping[str, str], others: bool = False
) -> Table:
    """A table whose ids may go by the names that they have in the log, or by the usual ones."""
    named = {ours: columns[ours] for ours in schema if columns.get(ours)}
    for size in range(len(named), 0, -1):  # it may have only some of them
        for chosen in combinations(named, size):
            with suppress(MissingColumn):
                return read_table(source, schema, {ours: named[ours] for ours in chosen}, others=others)
    return read_table(source, schema, others=others)
