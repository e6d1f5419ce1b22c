"""The source files behind a piece of code, for keys that change whenever the code does."""

import ast
import hashlib
import sys
import sysconfig
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path
from uuid import uuid4

_INSTALLED = tuple(sysconfig.get_paths()[name] for name in ("stdlib", "platstdlib", "purelib", "platlib"))
_command = [uuid4().hex]


def source_files(modules: Iterable[str]) -> list[Path]:
    """The files of these modules and of all that they import, leaving out other installed packages."""
    files: dict[str, Path] = {}
    waiting = list(modules)
    while waiting:
        name = waiting.pop()
        file = getattr(sys.modules.get(name), "__file__", None) or ""
        ours = name.partition(".")[0] == "slatelab" or not file.startswith(_INSTALLED)
        if name not in files and ours and file.endswith(".py") and Path(file).is_file():
            files[name] = Path(file)
            waiting += _imports(files[name].read_bytes())
    return [files[name] for name in sorted(files)]


def digest(*parts: object) -> str:
    """A short hash of these values. A path stands for its file's content."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, Path):
            with part.open("rb") as file:
                part = hashlib.file_digest(file, "sha256").hexdigest()
        hasher.update(f"{part!r}\n".encode())
    return hasher.hexdigest()[:24]


def content_of(path: Path) -> str:
    """Its digest, which is worked out once for each command unless the file visibly changes."""
    status = path.stat()
    return _content(
        path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, current_command()
    )


@lru_cache(maxsize=2**16)
def _content(path: Path, *version: object) -> str:
    return digest(path)


def begin_command(name: str | None = None) -> None:
    """Whatever was read before may have changed since, with no sign in its size or times."""
    _command[0] = name or uuid4().hex


def current_command() -> str:
    return _command[0]


@cache
def _imports(source: bytes) -> list[str]:
    """The modules that a file imports at its top level."""
    names = []
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return names
