"""A private DuckDB database, and the quoting that keeps users' text out of its SQL."""

from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

import duckdb

Database = duckdb.DuckDBPyConnection


@contextmanager
def database() -> Iterator[Database]:
    """It downloads nothing, and moves a large log's text to a temporary folder to spare memory."""
    with TemporaryDirectory(prefix="slatelab-") as folder:
        config: dict = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": folder,
        }
        with duckdb.connect(config=config) as db:
            threads = min(db.sql("SELECT current_setting('threads')").fetchall()[0][0], 8)
            db.execute(f"SET threads = {threads}; SET memory_limit = '{400 + 150 * threads}MB'")
            db.execute("SET TimeZone = 'UTC'")
            # A notebook without ipywidgets has the bar off, and refuses any word about it.
            if db.sql("SELECT current_setting('enable_progress_bar')").fetchall()[0][0]:
                db.execute("SET enable_progress_bar = false")
            db.execute("SET disabled_optimizers = 'in_clause'")  # it makes IN a join, which reorders rows
            yield db


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
