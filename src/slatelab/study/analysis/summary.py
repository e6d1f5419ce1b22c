"""What any study finds in a cell, as the JSON document and as tidy tables."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from slatelab.files import jsonable
from slatelab.study.file.settings import Common
from slatelab.study.file.text import StudyText
from slatelab.worlds.contract import World

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1


@dataclass
class CellResult(ABC):
    """All that was found for one combination of `[vary]` values."""

    settings: dict[str, object]
    study: Common
    world: World

    @property
    def label(self) -> str:
        return ", ".join(f"{key} = {value}" for key, value in self.settings.items())

    @abstractmethod
    def summary(self) -> dict[str, object]:
        """Its entry in result.json, after its settings."""

    @abstractmethod
    def columns(self) -> Iterator[tuple[str, Mapping[str, object]]]:
        """Its parts of the tidy tables, each after its table's name."""


def summary(text: StudyText, cells: Sequence[CellResult]) -> dict[str, Any]:
    checks = [cell.world.calibration for cell in cells if cell.world.calibration]
    worst = min(checks, key=lambda c: ("fail", "too_little_data", "pass").index(c.status), default=None)
    found = [{"settings": cell.settings} | cell.summary() for cell in cells]
    whole = {"format": FORMAT, "study": text.name, "hash": text.hash, "cells": found, "calibration": worst}
    return jsonable(whole)


def tables(cells: Sequence[CellResult]) -> dict[str, "pd.DataFrame"]:
    """Each row starts with its cell's number and `[vary]` values."""
    import pandas as pd

    parts: dict[str, list[pd.DataFrame]] = {}
    for number, cell in enumerate(cells, 1):
        settings = {k: v if isinstance(v, int | float | str) else str(v) for k, v in cell.settings.items()}
        for name, columns in cell.columns():
            parts.setdefault(name, []).append(pd.DataFrame({"cell": number, **settings, **columns}))
    return {name: pd.concat(frames, ignore_index=True) for name, frames in parts.items()}
