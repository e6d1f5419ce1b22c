"""A log as settings name it: its files, or a frame or a Log that is known by its content."""

import glob
import hashlib
import os
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import PlainValidator, ValidationInfo

from slatelab.engine.sources import digest
from slatelab.errors import InputError
from slatelab.files import scratch_folder, write_table
from slatelab.logs.log import Log
from slatelab.settings import folder_of


@dataclass(frozen=True, repr=False)
class InMemory:
    """A frame or a Log. As text it is a hash of its content, so every key that is made of it covers that."""

    content: Any = field(compare=False)
    stamp: str
    cells: int

    def __repr__(self) -> str:
        return f"{'log' if isinstance(self.content, Log) else 'frame'} {self.stamp}"

    def __fspath__(self) -> str:
        """For what takes only a file: the frame as one, which lasts as long as the process."""
        if isinstance(self.content, Log):
            raise ValueError("give a file or a frame, not a Log")
        if not (path := Path(scratch_folder().name, f"frame-{self.stamp[:8]}.parquet")).exists():
            write_table(as_pandas(self.content), path)
        return str(path)


type Parts = Path | InMemory | tuple[Path | InMemory, ...]


def stamped(source: object) -> Any:
    """The source with any frame or Log in it as an `InMemory`."""
    if isinstance(source, list | tuple):
        return [stamped(part) for part in source]
    if isinstance(source, Log):
        values = (_stamp(getattr(source, one.name)) for one in fields(Log))
        return InMemory(source, digest(*values), source.rows * (4 + len(source.features)))
    return InMemory(source, *_frame_stamp(source)) if hasattr(type(source), "columns") else source


def each_part(parts: Parts | None) -> tuple[Path | InMemory, ...]:
    return () if parts is None else parts if isinstance(parts, tuple) else (parts,)


def size_of(part: Path | InMemory) -> int:
    """Bytes on disk, or about what they would be."""
    return part.stat().st_size if isinstance(part, Path) else 4 * part.cells


def readable(parts: Parts) -> Any:
    """What `read_log` takes."""
    found = [part.content if isinstance(part, InMemory) else part for part in each_part(parts)]
    return found if len(found) > 1 else found[0]


def as_pandas(frame: Any) -> Any:
    from slatelab.logs.files import open_frame
    from slatelab.logs.sql import database

    with database() as db:
        return db.sql(f"FROM {open_frame(db, frame, 'the frame').relation}").df()


def _stamp(value: object) -> object:
    if isinstance(value, dict):
        return [(name, _stamp(entry)) for name, entry in value.items()]
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return value.dtype.str, hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()
    return digest(value.tolist()) if isinstance(value, np.ndarray) else stamped(value)


def _frame_stamp(frame: Any) -> tuple[str, int]:
    """A hash of the cells as the reader sees them, whichever library holds them, and their number."""
    from slatelab.logs.files import explained, open_frame
    from slatelab.logs.sql import database

    with database() as db, explained("the frame"):
        file = open_frame(db, frame, "the frame")
        rows = db.sql(f"SELECT hash({', '.join(file.cells.values())}) AS x FROM {file.relation}").fetchnumpy()
    return digest(file.header, _stamp(np.asarray(rows["x"]))), len(rows["x"]) * len(file.header)


def _parts(source: object, info: ValidationInfo) -> Parts:
    folder, given = folder_of(info), stamped(source)
    found = [part for one in (given if isinstance(given, list) else [given]) for part in _found(one, folder)]
    if not found:
        raise ValueError("the list is empty; name at least one file")
    if len(found) > 1 and any(isinstance(part, InMemory) and isinstance(part.content, Log) for part in found):
        raise ValueError("a Log cannot be part of a list; give it alone")
    return tuple(found) if len(found) > 1 else found[0]


def _found(source: object, folder: Path) -> list[Any]:
    if isinstance(source, InMemory):
        return [source]
    if not isinstance(source, str | os.PathLike) or source == "":
        raise ValueError("give a file, a folder or a pattern as text, or a list of them")
    path = Path(source).expanduser()
    if (folder / path).is_file():
        return [folder / path]
    from slatelab.logs.paths import expand

    try:
        return expand((folder if (folder / path).is_dir() else glob.escape(str(folder))) / path)
    except InputError:
        raise ValueError(f"there is no file {folder / path}; paths are relative to the study file") from None


StudyLog = Annotated[Parts, PlainValidator(_parts)]
"""A file, a folder, a pattern, a frame, a list of them, or a Log. The key of stored runs covers all of it."""
