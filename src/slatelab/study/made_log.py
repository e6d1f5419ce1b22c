"""Opens a study. With `[make_log]`, it first simulates the log that it is about."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from slatelab.errors import InputError
from slatelab.files import scratch_folder
from slatelab.policies.scores import ScoresSettings
from slatelab.settings import validated
from slatelab.study.file.estimators import EstimatorStudy
from slatelab.study.file.plan import Variant
from slatelab.study.file.settings import Common, Study
from slatelab.study.file.text import Overrides, StudySource, StudyText


class _Writes(Protocol):
    def write(self, path: Path) -> Path: ...


Simulate = Callable[[StudyText], _Writes]
"""`Simulation.of`. It opens a study in its turn, so it is passed in rather than imported."""


def open_study(
    source: StudySource, overrides: Overrides, simulate: Simulate, *, world_only: bool = False
) -> Variant[Common]:
    """The one cell of a study. With `world_only`, just its world and days are read, and not `[vary]`."""
    text = StudyText.read(source, overrides)
    cell, *others = [{}] if world_only else text.grid()
    if varied := [key for key in cell if any(other[key] != cell[key] for other in others)]:
        raise InputError(
            f"{text.origin} varies {varied[0]}; choose one value with --set {varied[0]}={cell[varied[0]]}"
        )
    text = with_made_log(text.changed(cell), simulate)
    if not world_only:
        return Variant(cell, text, text.validate(EstimatorStudy if text.about_estimators else Study))
    part = replace(text, table={key: text.table[key] for key in ("world", "days") if key in text.table})
    common = part.validate(Common)
    return Variant(cell, part, common.model_copy(update={"world": common.world.knowing(_score_files(text))}))


def _score_files(text: StudyText) -> list[Path]:
    """A log world is fitted with these. The other policies are not read, as they may be unfinished."""
    world, policies = text.table["world"], text.table.get("policies")
    if not (isinstance(world, dict) and world.get("kind") == "log" and isinstance(policies, dict)):
        return []
    return [
        validated(ScoresSettings, table, f"{text.origin}: policies.{name}", text.folder).path
        for name, table in policies.items()
        if isinstance(table, dict) and table.get("kind") == "scores"
    ]


def with_made_log(text: StudyText, simulate: Simulate, folder: Path | None = None) -> StudyText:
    """The study with `world.path` set to any log that it makes. A folder, if given, keeps that log."""
    if not isinstance(table := text.table.get("make_log"), dict):
        return text
    if any(key.startswith("make_log") for key in text.grid()[0]):
        raise InputError(f"{text.origin}: vary: the log is made once; change make_log with --set instead")
    folder = folder or Path(scratch_folder().name)
    logged = replace(text, origin=f"{text.origin}: make_log", table=table, written=None)
    path = simulate(logged).write(folder.resolve() / f"log-{logged.hash}.parquet")
    return replace(text.changed({"world.path": str(path)}), written=text.table)
