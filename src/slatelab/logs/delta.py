"""Which of a Delta table's files make up its present version."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from slatelab.errors import InputError


def without_removed(files: list[Path]) -> list[Path]:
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
