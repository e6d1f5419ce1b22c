"""The one guard on what a command writes: never an input, and never a file that is not its own."""

import gzip
import os
import re
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from slatelab.errors import InputError
from slatelab.logs.paths import expand, would_gather

_ENDS = 1 << 18  # bytes at either end of a file, in which its mark is sought


def guard(path: Path, mark: str, inputs: Iterable[object] = ()) -> None:
    """Raises InputError unless `path` may be written.

    Args:
        mark: A pattern that the command leaves in each such file, by which it knows an earlier one.
        inputs: What it reads: files, folders, patterns and lists of them. Anything else is passed over.
    """
    for source in _paths(inputs):
        if would_gather(source, path):
            raise InputError(f"{path} would be read as a part of {source}; write it somewhere else")
    if not path.exists():
        return
    if any(
        isinstance(file, Path) and file.samefile(path) for source in _paths(inputs) for file in expand(source)
    ):
        raise InputError(f"{path} is an input, and would be overwritten; choose another name")
    if not path.is_file() or (path.stat().st_size and not re.search(mark.encode(), _ends(path), re.DOTALL)):
        raise InputError(f"{path} exists, and this command did not write it; move it, or choose another name")


def table_mark(last: str) -> str:
    """The mark of a table with this last column. A copy with a further column lacks it."""
    return rf"\A[^\n]*,{last}\r?\n|\APAR1(?!.*pandas_version).*{last}"


def _paths(sources: Iterable[object]) -> list[Path]:
    nested = (_paths(one) if isinstance(one, list | tuple) else [one] for one in sources)
    return [Path(one) for part in nested for one in part if isinstance(one, str | Path) and one]


def _ends(path: Path) -> bytes:
    with path.open("rb") as file:
        if path.suffix.lower() == ".gz":
            with suppress(OSError, EOFError, zlib.error):
                return gzip.GzipFile(fileobj=file).read(_ENDS)
        start = file.read(_ENDS)
        file.seek(max(file.seek(0, os.SEEK_END) - _ENDS, 0))
        return start + file.read()
