"""Reads a study file, applies `--set`, and expands `[vary]` into validated cells."""

import json
import math
import shlex
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from slatelab.engine.sources import begin_command, digest
from slatelab.errors import InputError, unknown
from slatelab.logs.sources import InMemory, stamped
from slatelab.settings import OF_FORMER_KIND, Settings, validated
from slatelab.study.file.bundled import bundled_files
from slatelab.study.file.settings import dotted

Overrides = Mapping[str, object] | Iterable[str]

MAX_CELLS = 2_000
_TABLES = ("path", "events", "candidates", "item_features", "user_features", "rankers", "catalogue")


@dataclass(frozen=True)
class StudyText:
    """A study as it was written, before it is validated."""

    name: str
    origin: str  # as messages name it
    folder: Path  # that its paths are relative to
    table: dict[str, Any]
    command: str | None  # that runs it again
    written: dict[str, object] | None = None  # the table before slatelab filled anything in

    @staticmethod
    def read(source: "StudySource", overrides: Overrides = ()) -> "StudyText":
        """From a file, a bundled study's name or a dict. Overrides are a dict, or strings `KEY=VALUE`."""
        changes = dict(overrides if isinstance(overrides, Mapping) else map(_parse_override, overrides))
        if isinstance(source, StudyText):
            return source._overridden(changes)
        begin_command()
        if isinstance(source, Mapping):
            return StudyText("study", "the study", Path.cwd(), dict(source), None)._overridden(changes)
        path = Path(source) if Path(source).is_file() else bundled_files().get(str(source))
        if path is None:
            raise InputError(
                f"there is no file {source}, and {unknown('bundled study', source, bundled_files())}"
            )
        try:
            table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError, OSError) as error:
            raise InputError(f"{source} cannot be read as TOML in UTF-8: {error}") from error
        folder = path.resolve().parent if Path(source).is_file() else Path.cwd()
        text = StudyText(path.stem, str(source), folder, table, None)._overridden(changes)
        if _is_in_memory(text.table):
            return text
        sets = [word for key, value in changes.items() for word in ("--set", f"{key}={inline_toml(value)}")]
        return replace(text, command=shlex.join(["slatelab", "run", str(source), *sets]))

    @property
    def hash(self) -> str:
        return digest(json.dumps(self.written or self.table, default=str))[:16]

    @property
    def about_estimators(self) -> bool:
        return "estimators" in self.table

    def changed(self, changes: Mapping[str, object]) -> "StudyText":
        """With these dotted keys set. A key that is set is no longer varied."""
        table = _copy(self.table)
        if isinstance(table.get("vary"), Mapping):
            table["vary"] = {
                key: values for key, values in dotted(table["vary"]).items() if key not in changes
            }
        for key, value in changes.items():
            try:
                _assign(table, key, _copy(value))
            except ValueError as error:
                raise InputError(f"{self.origin}: {key}: {error}") from error
        _stamp_frames(table)
        _list_arrays(table)
        return replace(self, table=table)

    def _overridden(self, changes: Mapping[str, object]) -> "StudyText":
        """A key that the user sets is not tuned either."""
        text = self.changed(changes)
        fixed = {key for key in changes if key.startswith("policies.")}
        if isinstance(tune := text.table.get("tune"), Mapping) and fixed & dotted(tune).keys():
            left = {key: value for key, value in dotted(tune).items() if key not in fixed}
            text.table["tune"] = left
            if not any("." in key for key in left):
                del text.table["tune"]
        return text

    def grid(self) -> list[dict[str, object]]:
        """Each cell's `[vary]` values."""
        if "sweep" in self.table:
            raise InputError(f"{self.origin}: unknown key 'sweep'; a sweep is written under [vary]")
        vary = self.table.get("vary", {})
        if not isinstance(vary, Mapping) or not all(isinstance(v, list) and v for v in dotted(vary).values()):
            raise InputError(f'{self.origin}: vary: give each key a list, such as "world.slate" = [5, 10]')
        vary = dotted(vary)
        if (cells := math.prod(map(len, vary.values()))) > MAX_CELLS:
            raise InputError(f"{self.origin}: vary makes {cells:,} cells; the limit is {MAX_CELLS:,}")
        return [dict(zip(vary, values, strict=True)) for values in product(*vary.values())]

    def validate[S: Settings](self, model: type[S]) -> S:
        table = {key: value for key, value in self.table.items() if key != "vary"}
        return validated(model, table, self.origin, self.folder)


StudySource = str | Path | Mapping[str, object] | StudyText


def _copy(value: object) -> Any:
    """Unlike `deepcopy`, it parts two policies that were given one dict, and leaves a data frame alone."""
    if isinstance(value, Mapping):
        return {key: _copy(entry) for key, entry in value.items()}
    if isinstance(value, np.generic):
        return value.item()
    return [_copy(entry) for entry in value] if isinstance(value, list | tuple) else value


def _list_arrays(table: dict[str, Any]) -> None:
    """An array stands for a list, but a plug-in's arguments stay as they were given."""
    world, vary = table.get("world"), table.get("vary")
    is_built_in = isinstance(world, dict) and world.get("kind") in ("table", "letor")
    for part in (part for part in (vary, is_built_in and world) if isinstance(part, dict)):
        part |= {key: value.tolist() for key, value in part.items() if isinstance(value, np.ndarray)}


def _stamp_frames(table: dict[str, Any]) -> None:
    """A frame is hashed once, not for each variant. A plug-in's arguments stay as they were given."""
    groups = [
        group for name in ("policies", "loggers", "targets") if isinstance(group := table.get(name), dict)
    ]
    policies = [policy for group in groups for policy in group.values() if isinstance(policy, dict)]
    world = table.get("world")
    places = [(policy, "path") for policy in policies if policy.get("kind") == "scores"]
    if isinstance(world, dict) and world.get("kind", "log") in ("log", "storefront", "table", "ratings"):
        places += [(world, key) for key in _TABLES]
    if isinstance(vary := table.get("vary"), dict):
        places += [(vary, key) for key in vary if str(key).rpartition(".")[2] in _TABLES]
    for part, key in places:
        if key in part:
            part[key] = stamped(part[key])


def _is_in_memory(value: object) -> bool:
    """Whether it holds a log that no command could name."""
    if isinstance(value, dict | list):
        return any(map(_is_in_memory, value.values() if isinstance(value, dict) else value))
    return isinstance(value, InMemory)


def _parse_override(text: str) -> tuple[str, object]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--set {text}: write KEY=VALUE, such as --set runs=20")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key.strip(), value.strip()  # text needs no quotes


def inline_toml(value: object) -> str:
    """A value on one line, which tomli-w does not offer."""
    if isinstance(value, Mapping):
        pairs = (f"{inline_toml(key)} = {inline_toml(entry)}" for key, entry in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(inline_toml, value)) + "]"
    return json.dumps(value, default=str, ensure_ascii=False)


def _assign(table: dict[str, Any], key: str, value: object) -> None:
    *parents, last = key.replace('"', "").split(".")
    if parents and parents[0] in ("vary", "stress", "tune"):  # their own keys are dotted
        parents, last = parents[:1], ".".join([*parents[1:], last])
    policies = table.get("policies")
    if parents[:1] == ["policies"] and len(parents) > 1 and isinstance(policies, dict):
        name = max((name for name in policies if key.startswith(f"policies.{name}.")), key=len, default=None)
        if name is not None:  # a name may hold dots
            parents[1 : 2 + name.count(".")] = [name]
        elif last != "kind" and parents[1] not in policies:
            raise ValueError(unknown("policy", parents[1], policies))
    for parent in parents:
        table = table.setdefault(parent, {})
        if not isinstance(table, dict):
            raise ValueError(f"{parent} is not a table")
    if last in ("kind", "model") and table.get(last, "pbm") != value:
        table[OF_FORMER_KIND] = list(table)
    table[last] = value
