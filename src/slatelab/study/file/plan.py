"""A study, checked as far as it can be before any work starts."""

from collections.abc import Mapping
from dataclasses import dataclass

from slatelab.engine.machine import free_memory
from slatelab.errors import InputError
from slatelab.policies.contract import PolicySettings
from slatelab.policies.deploy import NamedPolicy
from slatelab.study.execution.requests import Request, Setup
from slatelab.study.file.estimators import EstimatorStudy
from slatelab.study.file.ranges import Range
from slatelab.study.file.settings import Common, Study
from slatelab.study.file.text import StudyText
from slatelab.worlds.contract import Need

_BYTES_PER_RUN_AND_DAY = 64


@dataclass(frozen=True)
class Variant[S: Common]:
    """The study with some keys changed: a cell, a stress scenario or a tuning trial."""

    changes: dict[str, object]
    text: StudyText
    study: S

    def changed(self, changes: Mapping[str, object]) -> "Variant[S]":
        """The same cell, with further keys set."""
        text = self.text.changed(changes)
        return Variant(self.changes, text, text.validate(type(self.study)))

    def requests(self, runs: int) -> list[Request]:
        """One for each policy, in order."""
        study = self.study
        setup = Setup(
            study.world, study.seed, study.days, study if isinstance(study, EstimatorStudy) else None
        )
        return [Request(setup, NamedPolicy(*entry), runs) for entry in study.played.items()]

    def require(self, provided: set[Need], policies: Mapping[str, PolicySettings], table: str) -> None:
        """Refuses a policy that needs more than this. `table` is what messages put before its name."""
        for name, settings in policies.items():
            try:
                settings.require(provided)
            except InputError as error:
                raise InputError(f"{self.text.origin}: {table}{name}: {error}") from error

    def stress_ranges(self: "Variant[Study]") -> dict[str, Range]:
        if self.study.stress is None:
            return {}
        if self.study.stress.ranges:
            return self.study.stress.ranges
        usual = self.study.world.stress_ranges()  # a log world is fitted for these
        if not (ranges := {f"world.{key}": Range.model_validate(span) for key, span in usual.items()}):
            raise InputError(f'{self.text.origin}: stress: give a range, such as "world.KEY" = [0, 1]')
        return ranges

    def whole_keys(self, ranges: Mapping[str, Range]) -> list[str]:
        """The keys that take whole numbers only. Refuses a range whose ends the study would refuse."""
        whole = []
        for key, span in ranges.items():
            for value in span.choices or (span.low, span.high):
                self.changed({key: value})
            try:
                self.changed({key: float(span.low)})
            except InputError:
                whole.append(key)
        return whole


def cells_of[S: Common](text: StudyText, model: type[S]) -> list[Variant[S]]:
    """Each combination of `[vary]` values, validated and known to fit in memory."""
    texts = [(changes, text.changed(changes)) for changes in text.grid()]
    cells = [Variant(changes, cell, cell.validate(model)) for changes, cell in texts]
    worlds = len({repr(cell.text.table["world"]) for cell in cells})
    for cell in cells:
        _check_memory(cell, len(cells), worlds)
    return cells


def plan(text: StudyText) -> list[Variant[Study]]:
    """The cells of a comparison, with their ranges checked too."""
    cells = cells_of(text, Study)
    for cell in cells:
        tuned = cell.study.tune.ranges if cell.study.tune else {}
        for key in sorted(tuned.keys() & cell.changes.keys()):
            raise InputError(f"{text.origin}: {key} is in both [vary] and [tune]; keep one of the two")
        cell.whole_keys(tuned)
    for cell in cells:  # last, as the only check that may be slow
        cell.whole_keys(cell.stress_ranges())
    return cells


def _check_memory(cell: Variant[Common], cells: int, worlds: int) -> None:
    study, free = cell.study, free_memory()
    run = study.world.footprint(len(study.played)) + (worlds - 1) * study.world.footprint(0)
    results = cells * len(study.played) * study.run_counts[-1] * (study.days + 4) * _BYTES_PER_RUN_AND_DAY
    if run + results > free:
        hint = "the world or the number of policies" if run > results else "runs, days, policies or [vary]"
        raise InputError(
            f"{cell.text.origin}: the study needs about {(run + results) / 1e9:,.1f} GB of memory, "
            f"and {free / 1e9:,.1f} GB is free; reduce {hint}"
        )
