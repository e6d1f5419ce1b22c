"""`check`: looks for the mistakes that make a plug-in's results believable and wrong."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from slatelab.checker.inspection import inspect_plugin
from slatelab.errors import InputError
from slatelab.plugins.settings import PluginSettings, read_code
from slatelab.study.export import Simulation
from slatelab.study.file.settings import Study
from slatelab.study.file.text import Overrides, StudySource, StudyText
from slatelab.study.made_log import open_study

_SMALL = {"days": 20, "world": {"kind": "feed", "users": 50, "items": 30, "slate": 5}}


@dataclass(frozen=True)
class Check:
    plugin: str
    path: str  # compiled or plain Python, and why
    findings: dict[str, str]  # what is wrong, by topic
    passed: list[str]  # the topics that were tested and found right

    @property
    def ok(self) -> bool:
        return not self.findings

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        lines = [f"ok      {topic}" for topic in self.passed]
        lines += [f"FAILED  {topic}: {finding}" for topic, finding in self.findings.items()]
        return "\n".join([*lines, self.path])


def check(plugin: str | type, *, study: StudySource | None = None, set: Overrides = ()) -> Check:
    """Test a policy, a click model or a user model, given as `FILE.py:CLASS` or as the class.

    Args:
        study: The study in whose world to test it. Left out, it is a small feed.
        set: The plug-in's keys, as `{"optimism": 0.5}`, and changes to `days` or `world.KEY`.
    """
    try:
        cls = read_code(plugin, Path.cwd()).load()
    except ValueError as error:
        raise InputError(str(error)) from error
    is_users, is_clicks = ("attract" in dir(cls)), ("attend" in dir(cls))
    place = "world" if is_users else "world.clicks" if is_clicks else f"policies.{cls.__name__}"

    text = open_study(_SMALL if study is None else study, (), Simulation.of, world_only=True).text
    table = dict(text.table)
    table["policies"] = {cls.__name__: {"kind": "random"}}
    reference = str(Path(plugin).expanduser().absolute()) if isinstance(plugin, str) else plugin
    table = StudyText.read(table, {f"{place}.{'model' if is_clicks else 'kind'}": reference}).table
    table = StudyText.read(table, _under(place, set)).table
    name = plugin if isinstance(plugin, str) else cls.__name__
    checked = replace(text, origin=name, table=table).validate(Study)

    policy = checked.policies[cls.__name__]
    settings = checked.world if is_users else dict(checked.world)["clicks"] if is_clicks else policy
    assert isinstance(settings, PluginSettings)
    verdicts = inspect_plugin(settings, checked.world, policy, checked.days)
    findings = {topic: finding for topic, finding in verdicts.items() if finding}
    return Check(
        name, settings.path_taken(), findings, [topic for topic in verdicts if topic not in findings]
    )


def _under(place: str, overrides: Overrides) -> Overrides:
    """The plug-in's own keys, as the study names them."""

    def moved(key: str) -> str:
        return key if re.match(r"world\.|days *(=|$)", key) else f"{place}.{key}"

    if isinstance(overrides, Mapping):
        return {moved(key): value for key, value in overrides.items()}
    return list(map(moved, overrides))
