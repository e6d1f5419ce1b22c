"""A plug-in's code, held by value: workers need no file, and an edit is never missed.

Each version of the code runs as a private package of its own, so neither bytecode on disk nor another
plug-in's module of the same name can stand in for it.
"""

import ast
import builtins
import linecache
import sys
import threading
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import decode_source, resolve_name
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from slatelab.engine.sources import current_command, digest
from slatelab.errors import unknown
from slatelab.plugins.inputs import constants_stamp, library_stamp

_PREFIX = "slatelab_plugin_"
_NO_CLASS = "class; write FILE.py:CLASS, such as my_policy.py:MyPolicy"
_INSTALLING = threading.Lock()


@dataclass(frozen=True)
class Source:
    """A class in a file, with the modules beside it that it imports."""

    name: str
    main: str  # the module that holds the class
    modules: dict[str, tuple[str, str]]  # by name: file and text
    package: str  # under which it runs. Each command imports it anew, since it may read data as it loads
    stamp: str = ""  # of its code and libraries
    is_function: bool = False  # and not a class

    @staticmethod
    def read(reference: str, folder: Path, is_function: bool = False) -> "Source":
        """From `FILE.py:CLASS`. Raises ValueError."""
        file, colon, name = reference.rpartition(":")
        if not (colon and file.endswith(".py") and name.isidentifier()):
            form = "function; write FILE.py:FUNCTION" if is_function else _NO_CLASS
            raise ValueError(f"{reference!r} names no {form}")
        path = (folder / Path(file).expanduser()).absolute()
        if not path.is_file():
            raise ValueError(f"there is no file {path}; in a study, paths are relative to the study file")
        main = path.stem.replace(".", "_")
        modules: dict[str, tuple[str, str]] = {}
        libraries: set[str] = set()
        waiting = [(main, path)]
        while waiting:
            module, found = waiting.pop()
            if module not in modules:
                text, tree = _parse(found)
                modules[module] = str(found), text
                for imported in _imports(
                    tree, module if found.stem == "__init__" else module.rpartition(".")[0]
                ):
                    waiting += (local := _local_modules(imported, path.parent))
                    libraries |= set() if local else {imported}
        source = Source(
            name, main, modules, f"{_PREFIX}{digest(modules)}_{current_command()}", "", is_function
        )
        source.load()
        return replace(source, stamp=digest(modules, name, library_stamp(libraries)))

    @property
    def compiled_stamp(self) -> str:
        """Of all that its machine code depends on."""
        return _constants(self.package, self.stamp)

    def load(self) -> Any:
        """The class or function. Raises ValueError."""
        package, file = self.package, Path(self.modules[self.main][0]).name
        with _INSTALLING:
            if _Importer not in sys.meta_path:
                sys.meta_path.insert(0, _Importer)
            if package not in _Importer.packages:
                _forget(package.rpartition("_")[0])
            _Importer.packages[package] = self.modules
        try:
            module = import_module(f"{package}.{self.main}")
        except (Exception, SystemExit) as error:
            raise ValueError(f"{file} cannot be imported: {describe(error)}") from error
        noun, kind = ("function", FunctionType) if self.is_function else ("class", type)
        found = {name: value for name, value in vars(module).items() if isinstance(value, kind)}
        found.pop("__loader__", None)
        if self.name not in found:
            raise ValueError(
                f"{file}: {unknown(noun, self.name, found)}" if found else f"{file} has no {noun}"
            )
        return found[self.name]


@cache
def _constants(package: str, stamp: str) -> str:
    return digest(
        stamp,
        constants_stamp(sys.modules[name] for name in sorted(sys.modules) if name.startswith(f"{package}.")),
    )


def _forget(code: str) -> None:
    """Lets go of earlier imports of this code, and so of the data that they loaded."""
    for name in [name for name in sys.modules if name.startswith(code)]:
        del sys.modules[name]


def describe(error: BaseException) -> str:
    """An exception, and the last line of the user's own code that it passed through."""
    frames = [
        (frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0]
        not in ("slatelab", "importlib", "_frozen_importlib")
    ]
    text = f"{type(error).__name__}: {error}"
    if not frames:
        return text
    home = frames[0][0].f_globals.get("__name__", "").partition(".")[0]
    frame, line = [(f, n) for f, n in frames if f.f_globals.get("__name__", "").partition(".")[0] == home][-1]
    return f"{text} ({Path(frame.f_code.co_filename).name}, line {line}, in {frame.f_code.co_name})"


def _parse(path: Path) -> tuple[str, ast.Module]:
    try:
        text = decode_source(path.read_bytes()) if path.is_file() else ""  # a folder is an empty package
        return text, ast.parse(text, path.name)
    except (SyntaxError, ValueError, OSError) as error:
        raise ValueError(f"{path.name} cannot be read as Python: {error}") from error


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(f"top.{package}".strip(".").split(".")):
            base = node.module or ""
            if node.level:
                base = resolve_name("." * node.level + base, f"top.{package}".strip("."))[len("top.") :]
            yield from filter(None, [base, *(f"{base}.{alias.name}".strip(".") for alias in node.names)])


def _local_modules(name: str, folder: Path) -> list[tuple[str, Path]]:
    """The module of this name in the folder, after the packages that hold it; nothing if it is not there."""
    parts = name.split(".")
    path = folder.joinpath(*parts)
    file = next((file for file in (path / "__init__.py", path.with_suffix(".py")) if file.is_file()), None)
    if file is None or parts[0] == "slatelab":
        return []
    packages = [parts[:depth] for depth in range(1, len(parts))]
    return [*((".".join(part), folder.joinpath(*part, "__init__.py")) for part in packages), (name, file)]


class _Importer:
    """Serves the private packages from memory."""

    packages: dict[str, dict[str, tuple[str, str]]] = {}  # noqa: RUF012

    @classmethod
    def find_spec(cls, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, module = name.partition(".")
        if package not in cls.packages or (module and module not in cls.packages[package]):
            return None
        is_package = not module or cls.packages[package][module][0].endswith("__init__.py")
        return ModuleSpec(name, cls, is_package=is_package)  # type: ignore[arg-type]

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        return None

    @classmethod
    def exec_module(cls, module: ModuleType) -> None:
        package, _, name = module.__name__.partition(".")
        modules = cls.packages[package]

        def import_locals_first(
            name: str,
            globals: dict[str, object] | None = None,
            locals: dict[str, object] | None = None,
            fromlist: tuple[str, ...] = (),
            level: int = 0,
        ) -> ModuleType:
            top = name.partition(".")[0]
            if level or top not in modules:
                return __import__(name, globals, locals, fromlist, level)
            found = __import__(f"{package}.{name}", globals, locals, fromlist)
            return found if fromlist else sys.modules[f"{package}.{top}"]

        if name:
            file, text = modules[name]
            linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
            vars(module).update(
                __file__=file, __builtins__=vars(builtins) | {"__import__": import_locals_first}
            )
            exec(compile(text, file, "exec", dont_inherit=True), vars(module))
