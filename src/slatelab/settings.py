"""Validated settings: the base of every table in a study file."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from os import PathLike
from pathlib import Path
from pkgutil import iter_modules
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, overload

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from slatelab.errors import InputError, unknown

_UNWRITTEN = ("ranges", "as a list", "as a table")  # steps of a key that no file shows
_PLAINLY = {
    "missing": "this key is required",
    **dict.fromkeys(("model_type", "dict_type"), "should be a table"),
}
_ERRORS_SHOWN = 6
OF_FORMER_KIND = "\0former"
"""In a table whose kind was overridden: the keys written for the former kind. The new one may lack them."""


class Settings(BaseModel):
    """A table of settings. The string under each field is its entry in the manual."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        strict=True,
        allow_inf_nan=False,
        defer_build=True,
        validate_default=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: object) -> object:
        if isinstance(table, Mapping) and cls.model_config["extra"] == "forbid":
            strangers = [key for key in table if key not in cls.model_fields]
            if strangers:
                keys = [key for key, field in cls.model_fields.items() if not field.exclude]
                raise ValueError(unknown("key", strangers[0], [*keys, *cls.other_keys]))
        return table

    other_keys: ClassVar[tuple[str, ...]] = ()  # of its table, which are read before it is validated
    runs_user_code: ClassVar[bool] = False  # which may read anything

    def identity(self) -> object:
        """All of these settings that decides a result. A path in it stands for its file's content."""
        return dict(self)


def parts_of(*values: object) -> Iterator[object]:
    """These values, and all that lies within the settings, tables and lists among them."""
    for value in values:
        yield value
        if isinstance(value, Settings | dict):
            yield from parts_of(*dict(value).values())
        elif isinstance(value, list | tuple):
            yield from parts_of(*value)


def files_in(*settings: object) -> list[Path]:
    return list(dict.fromkeys(part for part in parts_of(*settings) if isinstance(part, Path)))


class Assumption(NamedTuple):
    """One plain line of the user model."""

    text: str
    fitted: bool = False


@overload
def validated[T](kind: type[T], table: object, origin: str = "", folder: Path | None = None) -> T: ...
@overload
def validated(kind: object, table: object, origin: str = "", folder: Path | None = None) -> Any: ...
def validated(kind: Any, table: object, origin: str = "", folder: Path | None = None) -> object:
    """The table as a value of this model or annotated type, or an InputError that names each wrong key.

    Args:
        origin: Where the table came from. It opens the message.
        folder: What the table's paths are relative to. Left out, the working folder.
    """
    try:
        return TypeAdapter(kind).validate_python(table, context={"folder": folder or Path.cwd()})
    except ValidationError as error:
        problems = list(_problems(error))
    if len(problems) > _ERRORS_SHOWN:
        problems[_ERRORS_SHOWN:] = [f"and {len(problems) - _ERRORS_SHOWN} more"]
    separator = "\n  " if len(problems) > 1 else " "
    raise InputError(separator.join([f"{origin}:", *problems] if origin else problems))


def _problems(error: ValidationError) -> Iterator[str]:
    for problem in error.errors():
        place = ".".join(str(part) for part in problem["loc"] if part not in _UNWRITTEN)
        is_plain = problem["type"] in ("value_error", *_PLAINLY)
        message = problem_with(problem) + ("" if is_plain else f", not {problem['input']!r:.60}")
        yield f"{place}: {message}" if place else message


def problem_with(problem: Mapping[str, Any]) -> str:
    return _PLAINLY.get(
        problem["type"], problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
    )


def folder_of(info: ValidationInfo) -> Path:
    """Where a study's relative paths begin."""
    return (info.context or {}).get("folder", Path.cwd())


def _existing_file(path: object, info: ValidationInfo) -> Path:
    if not isinstance(path, str | PathLike):
        raise ValueError("give the file's path as text")
    found = folder_of(info) / Path(path).expanduser()
    if not found.is_file():
        raise ValueError(f"there is no file {found}; paths are relative to the study file")
    return found


Probability = Annotated[float, Field(ge=0, le=1)]
StudyFile = Annotated[Path, BeforeValidator(_existing_file)]
"""A file named in a study. Its content is part of the key under which runs are stored."""
MADE_UP = "made-up"
FileOrMadeUp = Annotated[
    Path | Literal["made-up"],
    BeforeValidator(lambda path, info: path if path == MADE_UP else _existing_file(path, info)),
]


def kinds(package: str) -> dict[str, type[Settings]]:
    """Every kind in a package: the modules that name their settings class as `SETTINGS`."""
    return {name: settings for name in _modules(package) if (settings := _settings_of(package, name))}


def _modules(package: str) -> list[str]:
    return [module.name for module in iter_modules(import_module(package).__path__)]


def _settings_of(package: str, module: str) -> type[Settings] | None:
    return getattr(import_module(f"{package}.{module}"), "SETTINGS", None)


def one_of(package: str, tag: str = "kind", default: str | None = None) -> BeforeValidator:
    """Validate a table as the kind that its `tag` names. Only that kind's module is imported.

    `FILE.py:NAME`, or a class or function itself, is a plug-in, which the package's module `plugin` takes.
    """

    def validate(table: object, info: ValidationInfo) -> object:
        if not isinstance(table, Mapping):
            return table
        name = table.get(tag, default)
        if name is None:
            raise ValueError(f"the key {tag!r} is missing; choose from {', '.join(kinds(package))}")
        if callable(name) or (isinstance(name, str) and (":" in name or name.endswith(".py"))):
            return import_module(f"{package}.plugin").PLUGIN.from_table(table, tag, info)
        settings = _settings_of(package, name) if name in _modules(package) else None
        if settings is None:
            raise ValueError(unknown(tag, name, kinds(package)))
        left_over = set(table.get(OF_FORMER_KIND, ())) - set(settings.model_fields) | {OF_FORMER_KIND}
        table = {key: value for key, value in table.items() if key not in left_over}
        return settings.model_validate({**table, tag: name}, context=info.context)

    return BeforeValidator(validate)
