"""What a plug-in's results depend on besides its own code: data files and libraries."""

import ast
import glob
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path

from slatelab.engine.sources import digest, source_files

_MOST_FILES = 2_000
_LONGEST_PATH = 1_000


def strings_in(tree: ast.AST) -> set[str]:
    """The text constants of some code. An f-string comes as a pattern, with `\\0` for each gap."""
    strings, within = set(), set()
    for node in ast.walk(tree):
        if isinstance(node, ast.JoinedStr):
            within |= set(node.values)
            strings.add(
                "".join(str(part.value) if isinstance(part, ast.Constant) else "\0" for part in node.values)
            )
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in within:
            strings.add(node.value)
    return strings


def data_stamp(strings: Iterable[str], folders: list[Path]) -> str:
    """Changes with any file that one of these strings names, matches or holds as a folder."""
    paths = (path for text in sorted(strings) for folder in folders for path in _files(text, folder))
    versions = {}
    for count, path in enumerate(islice(paths, _MOST_FILES), 1):
        with suppress(OSError):
            status = os.stat(path)
            versions[path] = status.st_size, status.st_ctime_ns, status.st_mtime_ns
        if count == _MOST_FILES:
            return str(time.time_ns())  # too many to watch, so nothing is reused
    return digest(sorted(versions.items()))


def library_stamp(names: Iterable[str]) -> str:
    """Changes with the version of these modules, or the code of those that are not installed."""
    loaded = [
        name for name in sorted(names) if name in sys.modules and not name.startswith(("slatelab", "__"))
    ]
    versions = [getattr(sys.modules[name.partition(".")[0]], "__version__", None) for name in loaded]
    return digest(
        versions, [_as_imported(name, id(getattr(sys.modules[name], "__spec__", 0))) for name in loaded]
    )


@cache
def _as_imported(module: str, load: int) -> str:
    """Python keeps an imported module until it is reloaded, so later edits of its files do not count."""
    return digest(*source_files([module]))


def _files(text: str, folder: Path) -> Iterator[str]:
    if len(text) > _LONGEST_PATH or not any(map(str.isalnum, text)):
        return
    pattern = glob.escape(os.path.expanduser(text.replace("\0", "*").replace("{}", "*"))).replace("[*]", "*")
    with suppress(ValueError):  # text that no path can hold
        for match in glob.iglob(pattern, root_dir=folder):
            path = os.path.join(folder, match)
            if os.path.isfile(path):
                yield path
            elif "*" not in pattern and not folder.is_relative_to(path):
                for parent, _, names in os.walk(path):
                    yield from (os.path.join(parent, name) for name in names if not name.endswith(".pyc"))
