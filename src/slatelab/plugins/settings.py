"""The settings that every table which names a plug-in has."""

from abc import abstractmethod
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import InstanceOf, ValidationInfo

from slatelab.engine.briefing import Briefing
from slatelab.engine.sources import digest
from slatelab.errors import InputError
from slatelab.plugins.arguments import arguments_of, likely_causes, methods_of, parameters_of, takes_world
from slatelab.plugins.contract import Role
from slatelab.plugins.source import Source, describe
from slatelab.settings import OF_FORMER_KIND, Settings, folder_of

if TYPE_CHECKING:
    from slatelab.plugins.given import Given
    from slatelab.plugins.methods import Method

_obstacles: dict[str, str | None] = {}  # why each plug-in that this process has built does not compile


@dataclass(frozen=True)
class Plugin:
    code: "Source | Given"
    arguments: dict[str, object]
    stamp: str  # of the code and the arguments
    methods: set[str]  # those of its role that the class has
    beside: dict[str, Any]  # the keys of the enclosing table that were validated before this one

    def __reduce__(self) -> tuple[object, ...]:
        """`beside` stays behind, since it may hold a whole log."""
        return Plugin, (self.code, self.arguments, self.stamp, self.methods, {})

    @property
    def about(self) -> str:
        """The first line of its docstring."""
        return (self.code.load().__doc__ or "").strip().partition("\n")[0]

    def instance(self, briefing: Briefing) -> Any:
        """A fresh one, whose `world.rng` is fresh too. Raises InputError."""
        cls = self.code.load()
        try:
            worlds = [replace(briefing)] if takes_world(cls) else []
            return cls(*worlds, **deepcopy(self.arguments))
        except (Exception, SystemExit) as error:
            hints = "".join(f". {hint}" for hint in likely_causes(cls, self.arguments))
            raise InputError(f"{self.code.name} cannot be built: {describe(error)}{hints}") from error


class PluginSettings(Settings):
    """What every plug-in takes.

    Any further key is an argument of the class's constructor.
    """

    plugin: InstanceOf[Plugin]  # read from the table, and no key of it
    compiled: bool | None = None
    """Left out, the class is compiled if it can be. `true` insists, and `false` runs it as plain Python."""

    runs_user_code = True
    role: ClassVar[Role]
    reserved: ClassVar[tuple[str, ...]] = ()  # keys that a constructor cannot take over

    @classmethod
    def from_table(cls, table: Mapping[str, Any], tag: str, info: ValidationInfo) -> Self:
        """A key that both slatelab and the constructor know goes to the constructor alone."""
        reference, code = table[tag], code_in(table, tag, info)
        theirs = parameters_of(owner := code.load())[0]
        methods = set(methods_of(owner, cls.role))
        for key in theirs.keys() & {tag, "compiled", *cls.reserved}:
            raise ValueError(f"{key!r} is a key of slatelab's own; rename that parameter of {code.name}")
        ours = [key for key in cls.model_fields if key not in theirs and key != "plugin"]
        left_over = {OF_FORMER_KIND, *table.get(OF_FORMER_KIND, ())} - {*ours, *theirs}
        rest = {key: value for key, value in table.items() if key not in ours and key not in left_over}
        arguments = arguments_of(owner, rest, ours, info.context)
        stamp = digest(code.stamp, _fingerprint(arguments))
        plugin = Plugin(code, arguments, stamp, methods, dict(info.data or {}))
        own = {key: table[key] for key in ours if key in table}
        name = reference if isinstance(reference, str) else code.name
        return cls.model_validate(own | {tag: name, "plugin": plugin}, context=info.context)

    def identity(self) -> object:
        return dict(self) | {"plugin": self.plugin.stamp}

    @abstractmethod
    def trial(self) -> Briefing:
        """A world in which to find out whether the class compiles, if none has built it yet."""

    def methods(self, instance: object, late: bool = False) -> dict[str, "Method"]:
        """The role's methods, ready for the loop. Raises InputError."""
        from slatelab.plugins.methods import bind

        if late:
            return bind(instance, self.role, self.plugin.code.compiled_stamp, may_compile=False, late=True)[0]
        methods, obstacle = bind(
            instance, self.role, self.plugin.code.compiled_stamp, self.compiled is not False
        )
        if obstacle and self.compiled:
            raise InputError(f"{self.plugin.code.name} cannot be compiled: {obstacle}")
        _obstacles[self._case] = obstacle
        return methods

    @property
    def is_python(self) -> bool:
        if self.compiled is None and self._case not in _obstacles:
            self.methods(self.plugin.instance(self.trial()))
        return bool(_obstacles[self._case]) if self.compiled is None else not self.compiled

    def path_taken(self) -> str:
        if not self.is_python:
            return f"{self.plugin.code.name} runs compiled."
        why = "compiled is false" if self.compiled is False else _obstacles[self._case]
        return f"{self.plugin.code.name} runs as plain Python: {why}."

    def summary(self, subject: str) -> str:
        """A line for the report's assumptions."""
        return " ".join(filter(None, [f"{subject} as a plug-in says.", self.plugin.about, self.path_taken()]))

    @property
    def _case(self) -> str:
        return digest(self.plugin.stamp, self.compiled, type(self.plugin.beside.get("world")))


def code_in(
    table: Mapping[str, Any], tag: str, info: ValidationInfo, is_function: bool = False
) -> "Source | Given":
    return read_code(table[tag], folder_of(info), is_function)


def read_code(reference: str | type, folder: Path, is_function: bool = False) -> "Source | Given":
    """From `FILE.py:NAME`, or the class or function itself. Raises ValueError."""
    if isinstance(reference, str):
        return Source.read(reference, folder, is_function)
    from slatelab.plugins.given import Given

    return Given.of(reference)


def _fingerprint(value: object) -> object:
    """From the Python API an argument may be any object, whose repr can leave out most of it."""
    if isinstance(value, dict):
        return [(key, _fingerprint(entry)) for key, entry in value.items()]
    if isinstance(value, str | float | int | Path | None):
        return value
    import cloudpickle

    return digest(cloudpickle.dumps(value))
