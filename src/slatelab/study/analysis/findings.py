"""Runs a study from its plan to its findings."""

from dataclasses import dataclass, field, replace
from typing import Any

from slatelab.errors import InputError, unknown
from slatelab.study.analysis.ab_test import AbPlan, plan_ab_test
from slatelab.study.analysis.comparison import Comparison
from slatelab.study.analysis.cross_check import CrossCheck, cross_check, objection
from slatelab.study.analysis.decision import Decision, decide
from slatelab.study.analysis.stress import StressResult, check_stress, stress
from slatelab.study.analysis.tuning import Tuned, tune
from slatelab.study.execution.runner import Runner
from slatelab.study.file.plan import Variant
from slatelab.study.file.settings import AbTest, Study
from slatelab.study.file.text import StudyText


@dataclass
class Cell:
    """All that was found for one combination of `[vary]` values."""

    settings: dict[str, Any]
    comparison: Comparison
    decision: Decision
    tuned: list[Tuned]
    stress: StressResult | None = None
    ab_test: list[AbPlan] = field(default_factory=list)
    off_policy: list[CrossCheck] = field(default_factory=list)

    @property
    def label(self) -> str:
        return ", ".join(f"{key} = {value}" for key, value in self.settings.items())


@dataclass
class Findings:
    text: StudyText
    cells: list[Cell]
    reused: int  # runs of one policy that came from the store

    @property
    def study(self) -> Study:
        """The first cell's."""
        return self.cells[0].comparison.study


def run_study(text: StudyText, variants: list[Variant], runner: Runner) -> Findings:
    for variant in variants:
        _check_world(variant, runner)
        check_stress(variant)
    tuned = [tune(v, v.study.tune, runner) if v.study.tune else (v, []) for v in variants]
    samples = iter(
        runner.samples([request for v, _ in tuned for request in v.requests(v.study.runs)], "runs")
    )
    cells = []
    for variant, tuning in tuned:
        study, world = variant.study, runner.world(variant.study.world)
        looks = _looks(study)
        comparison = Comparison.of(study, world, [next(samples) for _ in study.policies], len(looks))
        for runs in looks[1:]:
            if _is_settled(comparison):
                break
            comparison = Comparison.of(
                study, world, runner.samples(variant.requests(runs), "more runs"), len(looks)
            )
        checks = cross_check(comparison, runner) if study.off_policy else []
        comparison = replace(comparison, objection=objection(checks))
        cell = Cell(variant.changes, comparison, decide(comparison), tuning, off_policy=checks)
        if policy := cell.decision.policy:
            if study.stress:
                cell.stress = stress(variant, comparison, policy, study.stress, runner)
            if study.ab_test or (world.uncertain and cell.decision.action == "test"):
                cell.ab_test = plan_ab_test(comparison, policy, study.ab_test or AbTest(), runner)
        cells.append(cell)
    return Findings(text, cells, runner.reused)


def _check_world(variant: Variant, runner: Runner) -> None:
    """What can be checked only once the world is loaded."""
    study = variant.study
    metrics = runner.world(study.world).metrics
    for key, metric in [("metric", study.metric), *(("guardrails", name) for name in study.guardrails)]:
        if metric is not None and metric not in metrics:
            raise InputError(f"{variant.text.origin}: {key}: {unknown('metric', metric, metrics)}")


def _looks(study: Study) -> list[int]:
    """The numbers of runs at which the study may stop."""
    looks = [study.runs]
    while looks[-1] < (study.max_runs or 0):
        looks.append(min(2 * looks[-1], study.max_runs or 0))
    return looks


def _is_settled(comparison: Comparison) -> bool:
    """There is a winner, or none is allowed, or the leaders differ by less than would be useful."""
    leaders, useful = comparison.leaders, comparison.study.useful_lift
    return bool(comparison.withheld) or all(comparison.lead(leaders[0], n).high < useful for n in leaders[1:])
