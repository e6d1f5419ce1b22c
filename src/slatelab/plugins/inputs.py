"""What a plug-in's results depend on besides the text of its code."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import metadata
from types import ModuleType

import numpy as np

from slatelab.engine.sources import digest, source_files


def library_stamp(names: Iterable[str]) -> str:
    """Changes with the version of these modules, or the code of those that are not installed."""
    loaded = [
        name for name in sorted(names) if name in sys.modules and not name.startswith(("slatelab", "__"))
    ]
    versions = [version_of(package) for package in sorted({name.partition(".")[0] for name in loaded})]
    return digest(
        versions, [_as_imported(name, id(getattr(sys.modules[name], "__spec__", 0))) for name in loaded]
    )


def version_of(package: str) -> object:
    """The version that it states, or else the one that is installed under its name."""
    module = sys.modules.get(package)
    with suppress(metadata.PackageNotFoundError):
        return module and (vars(module).get("__version__") or metadata.version(package))
    return None


@cache
def _as_imported(module: str, load: int) -> str:
    """Python keeps an imported module until it is reloaded, so later edits of its files do not count."""
    return digest(*source_files([module]))


def constants_stamp(modules: Iterable[ModuleType]) -> str:
    """Changes with any value in these modules that compiling would freeze, wherever it was read from."""
    return digest(*(_frozen(vars(module), module.__name__, 4) for module in modules))


def _frozen(value: object, home: str, depth: int) -> object:
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, digest(value.tobytes())
    if isinstance(value, int | float | complex | str | bytes | np.generic | None) or not depth:
        return value if depth else None
    if isinstance(value, dict):
        return [
            (key, _frozen(entry, home, depth - 1))
            for key, entry in value.items()
            if not str(key).startswith("__")
        ]
    if isinstance(value, tuple):
        return [_frozen(entry, home, depth) for entry in value]
    value = getattr(value, "py_func", getattr(value, "__func__", value))
    if getattr(value, "__module__", None) != home:
        return None
    closure = tuple(cell.cell_contents for cell in getattr(value, "__closure__", None) or ())
    return _frozen(
        (dict(getattr(value, "__dict__", {})), getattr(value, "__defaults__", None), closure), home, depth - 1
    )
