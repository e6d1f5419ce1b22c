"""The files that a path, a folder or a pattern stands for, and what their folders' names say."""

import glob
import json
import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from itertools import takewhile
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote

from slatelab.errors import InputError

_WORKING = re.compile(r"[.~].*|_[^=]*")  # as in _temporary, _SUCCESS and an editor's lock file
_NOT_DATA = re.compile(
    r"(?i)(readme|licen[cs]e|changelog|manifest)(\..*)?|thumbs\.db|.*\.(md|rst|pdf|html|toml|ya?ml|ini"
    r"|py|ipynb|crc|npz|svg|png|sqlite)"
)


class Frame(Protocol):
    """A table in memory, from pandas, polars or Arrow."""

    @property
    def columns(self) -> object: ...


type Source = str | os.PathLike[str] | Frame | Sequence["Source"]


def expand(source: Source) -> list[Path | Frame]:
    """The paths and frames that a source stands for. A folder or a pattern gives only data files."""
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
    pattern = Path(glob.escape(str(path)), "**", "*") if os.path.isdir(path) else path
    named = len(list(takewhile(lambda part: not re.search(r"[*?](?!\])", part), pattern.parts)))
    found = [Path(name) for name in glob.glob(str(pattern), recursive=True) if os.path.isfile(name)]
    found = [
        file
        for file in found
        if not any(map(_WORKING.fullmatch, file.parts[named:])) and not _NOT_DATA.fullmatch(file.name)
    ]
    if not (found := _without_removed(found)):
        raise InputError(f"there is no file {source}")
    # day2, then day10
    return [*sorted(found, key=lambda file: re.sub(r"\d+", lambda number: number[0].zfill(20), str(file)))]


def would_gather(source: Path, file: Path) -> bool:
    """Whether a folder or a pattern would take in this file, if it were there."""
    source, file = Path(os.path.abspath(source.expanduser())), Path(os.path.abspath(file))
    if _NOT_DATA.fullmatch(file.name) or source.is_file() or file.exists():
        return False
    if source.is_dir():
        return file.is_relative_to(source) and not any(
            map(_WORKING.fullmatch, file.relative_to(source).parts)
        )
    return (
        fnmatch(str(file), str(source).replace("**" + os.sep, "*"))
        if "**" in source.parts
        else file.match(str(source))
    )


def partition_keys(path: Path) -> dict[str, str | None]:
    """What folders such as date=2024-06-30 say of every row in a file."""
    pairs = (unquote(part).partition("=") for part in path.resolve().parts[:-1])
    return {
        key: None if value == "__HIVE_DEFAULT_PARTITION__" else value
        for key, _, value in pairs
        if key and value
    }


def _without_removed(files: list[Path]) -> list[Path]:
    """A Delta table keeps the files of its earlier versions on disk."""
    paths = {file: Path(os.path.abspath(file)) for file in files}
    for table in {folder for path in paths.values() for folder in path.parents}:
        if (table / "_delta_log").is_dir():
            live = _live_files(table)
            files = [file for file in files if paths[file] in live or not paths[file].is_relative_to(table)]
    return files


def _live_files(table: Path) -> set[Path]:
    live: dict[Path, object] = {}  # with their deletion vectors
    try:
        for action in _actions(table / "_delta_log"):
            if added := action.get("add"):
                live[table / unquote(added["path"])] = added.get("deletionVector")
            elif removed := action.get("remove"):
                path = table / unquote(removed["path"])
                if live.get(path) == removed.get("deletionVector"):
                    live.pop(path, None)
        cause = "rows were deleted within its files" if any(live.values()) else ""
        cause = next((f"it lacks {path.name}" for path in live if not path.exists()), cause)
    except (ValueError, KeyError, AttributeError) as error:
        cause = f"its _delta_log cannot be followed ({error})"
    if cause:
        raise InputError(f"{table}: this is a Delta table, and {cause}; export it as plain Parquet")
    return set(live)


def _actions(folder: Path) -> Iterator[dict]:
    """Those of the last checkpoint, and of each commit after it."""
    from pyarrow.parquet import read_table

    checkpoints = sorted(folder.glob("[0-9]*.checkpoint*"))
    last = checkpoints[-1].name[:20] if checkpoints else ""
    for file in (file for file in checkpoints if file.name.startswith(last)):
        if not (added := [{"add": add} for add in read_table(file)["add"].drop_null().to_pylist()]):
            raise ValueError("its checkpoint lists no file")
        yield from added
    for file in sorted(folder.glob("[0-9]" * 20 + ".json")):
        if file.stem > last:
            yield from map(json.loads, filter(str.strip, file.read_text(encoding="utf-8").splitlines()))
