"""A study, checked as far as it can be before any work starts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from slatelab.errors import InputError
from slatelab.study.execution.machine import free_memory
from slatelab.study.execution.paired import NamedPolicy
from slatelab.study.execution.requests import Request, Setup
from slatelab.study.file.ranges import Range
from slatelab.study.file.settings import Study
from slatelab.study.file.text import StudyText

_BYTES_PER_RUN_AND_DAY = 64


@dataclass(frozen=True)
class Variant:
    """The study with some keys changed: a cell, a stress scenario or a tuning trial."""

    changes: dict[str, Any]
    text: StudyText
    study: Study

    @staticmethod
    def of(text: StudyText, changes: Mapping[str, Any]) -> "Variant":
        text = text.changed(changes)
        return Variant(dict(changes), text, text.validate(Study))

    def requests(self, runs: int) -> list[Request]:
        """One for each policy, in order."""
        setup = Setup(self.study.world, self.study.seed, self.study.days)
        return [
            Request(setup, NamedPolicy(name, policy), runs) for name, policy in self.study.policies.items()
        ]

    def stress_ranges(self) -> dict[str, Range]:
        if self.study.stress is None:
            return {}
        if self.study.stress.ranges:
            return self.study.stress.ranges
        doubts = self.study.world.doubts()  # a log world is fitted for these
        if not (ranges := {f"world.{key}": Range.model_validate(span) for key, span in doubts.items()}):
            raise InputError(f'{self.text.origin}: stress: give a range, such as "world.KEY" = [0, 1]')
        return ranges

    def whole_keys(self, ranges: Mapping[str, Range]) -> list[str]:
        """The keys that take whole numbers only. Refuses a range whose ends the study would refuse."""
        whole = []
        for key, span in ranges.items():
            for value in span.choices or (span.low, span.high):
                Variant.of(self.text, {key: value})
            try:
                Variant.of(self.text, {key: float(span.low)})
            except InputError:
                whole.append(key)
        return whole


def plan(text: StudyText) -> list[Variant]:
    """The study's cells."""
    cells = [Variant.of(text, changes) for changes in text.grid()]
    worlds = len({repr(cell.text.table["world"]) for cell in cells})
    for cell in cells:
        _check_memory(cell, len(cells), worlds)
        cell.whole_keys(cell.study.tune.ranges if cell.study.tune else {})
    for cell in cells:  # last, as the only check that may be slow
        cell.whole_keys(cell.stress_ranges())
    return cells


def _check_memory(cell: Variant, cells: int, worlds: int) -> None:
    study, free = cell.study, free_memory()
    run = study.world.footprint(len(study.policies)) + (worlds - 1) * study.world.footprint(0)
    results = (
        cells
        * len(study.policies)
        * (study.max_runs or study.runs)
        * (study.days + 4)
        * _BYTES_PER_RUN_AND_DAY
    )
    if run + results > free:
        mend = "the world or the number of policies" if run > results else "runs, days, policies or [vary]"
        raise InputError(
            f"{cell.text.origin}: the study needs about {(run + results) / 1e9:,.1f} GB of memory, "
            f"and {free / 1e9:,.1f} GB is free; reduce {mend}"
        )
