"""The files that a path, a folder or a pattern stands for, and what their folders' names say."""

import glob
import os
import re
from collections.abc import Sequence
from fnmatch import fnmatch
from itertools import takewhile
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote

from slatelab.errors import InputError
from slatelab.logs.delta import without_removed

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
    if not (found := without_removed(found)):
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


def check_size(path: Path, most: int) -> None:
    if (size := path.stat().st_size) > most:
        raise InputError(f"{path.name} has {size / 1e9:,.1f} GB, and the limit is {most / 1e9:g}")


def partition_keys(path: Path) -> dict[str, str | None]:
    """What folders such as date=2024-06-30 say of every row in a file."""
    pairs = (unquote(part).partition("=") for part in path.resolve().parts[:-1])
    return {
        key: None if value == "__HIVE_DEFAULT_PARTITION__" else value
        for key, _, value in pairs
        if key and value
    }
