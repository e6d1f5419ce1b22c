"""Finished runs on disk, so that a study resumes where it stopped."""

import json
import sqlite3
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np

from slatelab.engine.sources import content_of, digest
from slatelab.errors import InputError
from slatelab.logs.outputs import guard
from slatelab.logs.paths import partition_keys
from slatelab.settings import Settings
from slatelab.study.execution.samples import SCORES

FORMAT = 1
_SCORED = "scores"  # in place of the layout of a batch of measures


class Store:
    """An SQLite file. Each write is a transaction, so neither a crash nor a second study can corrupt it."""

    def __init__(self, folder: Path) -> None:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file; give a folder for the results")
        self.path = folder / "runs.sqlite"

    def load(self, key: str) -> Iterator[np.ndarray]:
        with self.locked() as database:
            for layout, records in database.execute("select layout, records from runs where key = ?", [key]):
                if layout == _SCORED:
                    yield np.array(list(map(tuple, json.loads(records))), SCORES)
                else:
                    fields = [(name, "<f8", tuple(shape)) for name, shape in json.loads(layout)]
                    yield np.frombuffer(records, fields)

    def forget(self, key: str) -> None:
        with self.locked() as database:
            database.execute("delete from runs where key = ?", [key])

    def heal(self) -> None:
        """Sets a damaged file aside, so that its runs are played again."""
        if not self.path.exists():
            return
        try:
            with self.locked() as database:
                sound = database.execute("pragma quick_check").fetchone()[0] == "ok"
        except OSError as error:
            if type(error.__cause__) is not sqlite3.DatabaseError:  # its subclasses are about the machine
                raise
            sound = False
        if not sound:
            aside = self.path.replace(self.path.with_name(f"damaged-{digest(self.path)[:8]}.sqlite"))
            print(
                f"{self.path} was damaged, so its runs are played again. It is now {aside.name}, which you "
                "may delete.",
                file=sys.stderr,
            )

    def save(self, batches: list[tuple[str, np.ndarray]]) -> None:
        with self.locked() as database:
            database.executemany("insert into runs values (?, ?, ?)", ((k, *encoded(r)) for k, r in batches))

    @contextmanager
    def locked(self) -> Iterator[sqlite3.Connection]:
        """A transaction that every other study in this folder waits for."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            database = sqlite3.connect(self.path, timeout=600)
            try:
                with database:
                    database.execute("begin immediate")
                    self._prepare(database)
                    yield database
            finally:
                database.close()
        except sqlite3.Error as error:
            raise OSError(f"{self.path}: {error}; the runs stored so far are kept") from error

    def _prepare(self, database: sqlite3.Connection) -> None:
        version = database.execute("pragma user_version").fetchone()[0]
        if version > FORMAT:
            raise InputError(f"{self.path} was written by a newer slatelab; upgrade, or use another folder")
        if version == 0:
            if database.execute("select count(*) from sqlite_master").fetchone()[0]:
                raise InputError(f"{self.path} is another program's database; move it, or use another folder")
            database.execute("create table runs (key text, layout text, records blob)")
            database.execute("create index by_key on runs (key)")
            database.execute(f"pragma user_version = {FORMAT}")


def guard_result(folder: Path, tables: Iterable[str] = (), inputs: Sequence[Path] = ()) -> None:
    """Raises InputError if a result with these tables would replace anything but an earlier one."""
    guard(folder / "runs.sqlite", r"\ASQLite format", inputs)
    guard(folder / "result.json", r'"files": \[[^\]]*"report\.html"', inputs)
    guard(folder / "report.html", "Made by.{0,40}slatelab", inputs)
    for name in tables:
        guard(folder / f"{name}.parquet", "slatelab_format", inputs)


def encoded(records: np.ndarray) -> tuple[str, bytes]:
    if records.dtype == SCORES:
        return _SCORED, json.dumps(records.tolist()).encode()
    layout = [(name, records.dtype[name].shape) for name in records.dtype.names or ()]
    return json.dumps(layout), records.tobytes()


def key_of(*parts: object) -> str:
    """A hash of these settings, the content of the files that they name, and slatelab's own code."""
    return digest(_code(), _plain(parts))


def _plain(value: object) -> object:
    if isinstance(value, Settings):
        return _plain(value.identity())
    if isinstance(value, dict):
        return [(key, _plain(entry)) for key, entry in value.items()]
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    if isinstance(value, Path):
        return content_of(value), partition_keys(value)
    return value


@cache
def _code() -> str:
    return digest(np.__version__, *sorted(Path(__file__).parents[2].rglob("*.py")))
