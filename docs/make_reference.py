"""Writes docs/study-file.md from the settings classes: `python -m docs.make_reference`."""

import ast
import inspect
import json
import textwrap
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from slatelab.metrics.plugin import FunctionSettings
from slatelab.policies.plugin.settings import BatchPluginSettings
from slatelab.settings import Settings, kinds
from slatelab.study.file.estimators import EstimatorStudy
from slatelab.study.file.settings import Study

PAGE = Path(__file__).with_name("study-file.md")
INTRODUCTION = """\
# The study file

Every key, generated from the settings by `python -m docs.make_reference`. [Studies](studies.md) explains
the file as a whole, with `[vary]` and `--set`.
"""
FAMILIES = {
    "slatelab.worlds": ("world", "kind"),
    "slatelab.clicks": ("world.clicks", "model"),
    "slatelab.metrics": ("metrics.NAME", "kind"),
    "slatelab.policies": ("policies.NAME", "kind"),
}
BOUNDS = {"ge": "from", "gt": "above", "le": "to", "lt": "below"}


def own_fields(cls: type[Settings]) -> dict[str, str]:
    """The fields that this very class declares, each with the string under it."""
    body = ast.parse(textwrap.dedent(inspect.getsource(cls))).body[0].body
    return {
        field.target.id: " ".join(text.value.value.split())
        for field, text in pairwise(body)
        if isinstance(field, ast.AnnAssign)
        and isinstance(text, ast.Expr)
        and field.target.id in cls.model_fields
    }


def inside(annotation: object) -> Iterator[object]:
    yield annotation
    for argument in get_args(annotation):
        yield from inside(argument)


def allowed(field: FieldInfo) -> str:
    parts = list(inside(field.annotation))
    choices = [json.dumps(value) for part in parts if get_origin(part) is Literal for value in get_args(part)]
    bounds = [
        (word, getattr(rule, name))
        for rule in field.metadata
        for name, word in BOUNDS.items()
        if hasattr(rule, name)
    ]
    return ", ".join(choices) or " ".join(f"{word} {bound:,.10g}" for word, bound in bounds)


def default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    return (
        ""
        if value is None or value in ({}, [], "") or isinstance(value, Settings | dict)
        else f"`{json.dumps(value, default=str):.50}`"
    )


def tables(cls: type[Settings], title: str, place: str, seen: dict[type, str]) -> Iterator[str]:
    """The class's own keys, after those of any base and before those of any table in it."""
    if cls in seen:
        return
    bases = [base for base in cls.__mro__[1:] if issubclass(base, Settings) and own_fields(base)]
    for base in reversed(bases):
        yield from tables(base, f"{inspect.getdoc(base).splitlines()[0].rstrip('.')}", place, seen)
    seen[cls], fields = title, own_fields(cls)
    yield f"\n### {title}\n"
    if not inspect.getdoc(cls).startswith(title):
        yield " ".join(inspect.getdoc(cls).split()) + "\n"
    if inherited := [f"`{name}`" for base in bases for name in own_fields(base) if name not in fields]:
        yield f"From above, it takes {', '.join(inherited)}.\n"
    if fields:
        yield "| key | default | allowed | meaning |\n| --- | --- | --- | --- |"
    for name, text in fields.items():
        field = cls.model_fields[name]
        yield f"| `{name}` | {default(field)} | {allowed(field)} | {text.replace('|', '&#124;')} |"
    for name in fields:
        annotation = cls.model_fields[name].annotation
        for part in inside(annotation):
            if inspect.isclass(part) and issubclass(part, Settings) and not inspect.isabstract(part):
                inner = f"{place}.{name}{'.NAME' * (get_origin(annotation) is dict)}".lstrip(".")
                yield from tables(part, f"`[{inner}]`", inner, seen)


def reference() -> str:
    seen: dict[type, str] = {}
    lines = [INTRODUCTION, "## The study", *tables(Study, "A comparison of policies", "", seen)]
    lines += tables(EstimatorStudy, "A study of estimators", "", seen)
    for package, (place, tag) in FAMILIES.items():
        lines.append(f"\n## `[{place}]`")
        for name, cls in kinds(package).items():
            lines += tables(cls, f'`{tag} = "{name}"`', place, seen)
        if package == "slatelab.metrics":
            lines += tables(FunctionSettings, "Your own function", place, seen)
    lines += tables(BatchPluginSettings, "A batch plug-in", "policies.NAME", seen)
    return "\n".join(lines).replace("\n\n\n", "\n\n").rstrip() + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
