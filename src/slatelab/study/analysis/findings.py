"""Runs a study from its plan to its findings."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from slatelab.errors import InputError, unknown
from slatelab.stats.interval import Interval
from slatelab.study.analysis.ab_test import AbPlan, plan_ab_test
from slatelab.study.analysis.comparison import Comparison
from slatelab.study.analysis.cross_check import CrossCheck, cross_check, objection
from slatelab.study.analysis.decision import Decision, decide
from slatelab.study.analysis.stress import StressResult, stress
from slatelab.study.analysis.summary import CellResult
from slatelab.study.analysis.tuning import Tuned, tune
from slatelab.study.execution.runner import Runner
from slatelab.study.file.plan import Variant
from slatelab.study.file.settings import AbTest, Study
from slatelab.study.file.text import StudyText
from slatelab.worlds.contract import World

_WITH_RETRAINING = {"runs": 16, "stress.scenarios": 4, "stress.steps": 2, "stress.runs": 2, "tune.runs": 2}


@dataclass
class Cell(CellResult):
    study: Study
    comparison: Comparison
    decision: Decision
    tuned: list[Tuned]
    off_policy: list[CrossCheck]
    stress: StressResult | None = None
    ab_test: list[AbPlan] = field(default_factory=list)

    def summary(self) -> dict[str, object]:
        comparison, check = self.comparison, self.world.calibration
        optional = {
            "calibration": check and check.status,
            "random_pages": self.world.random_pages,
            "guardrails": comparison.guardrails,
            "groups": comparison.group_lifts,
            "tuned": self.tuned,
            "stress": self.stress,
            "ab_test": self.ab_test,
            "off_policy": [check.summary() for check in self.off_policy],
        }
        return {
            "metric": comparison.metric,
            "baseline": comparison.baseline,
            "runs": comparison.runs,
            "policies": {
                n: {m: comparison.level(n, m) for m in self.world.metrics} for n in comparison.samples
            },
            "lifts": {name: comparison.lift(name) for name in comparison.candidates},
            "winner": comparison.winner,
            "leaders": [] if comparison.withheld else comparison.leaders,
            "decision": self.decision,
        } | {key: value for key, value in optional.items() if value}

    def columns(self) -> Iterator[tuple[str, Mapping[str, object]]]:
        comparison, metrics, groups = self.comparison, list(self.world.metrics), self.world.groups

        def by_metric(policy: str, found: dict[str, Interval], **index: np.ndarray) -> dict[str, object]:
            """A row for each metric, or for each metric and entry of the index."""
            stack = Interval.stacked(list(found.values()))
            keys = {key: np.tile(values, len(found)) for key, values in index.items()}
            names = np.repeat(list(found), len(stack.mean) // len(found))
            return {"policy": policy, "metric": names, **keys, **stack._asdict()}

        for name, samples in comparison.samples.items():
            yield "policies", by_metric(name, {m: comparison.level(name, m) for m in metrics})
            if name != comparison.baseline:
                yield "lifts", by_metric(name, {m: comparison.lift(name, metric=m) for m in metrics})
            yield "runs", {"policy": name, "run": np.arange(1, comparison.runs + 1), **samples.overall}
            daily = {metric: comparison.sampling.mean(values) for metric, values in samples.daily.items()}
            yield "days", by_metric(name, daily, day=np.arange(1, self.study.days + 1))
            if name in comparison.regret_curves:
                steps, curve = comparison.regret_curves[name]
                yield "regret", {"policy": name, "visits": steps, **curve._asdict()}
            if groups and (grouped := [metric for metric in samples.grouped if metric != "visits"]):
                dimensions, names = np.array(groups).T
                levels = {metric: comparison.group_levels(name, metric) for metric in grouped}
                yield "groups", by_metric(name, levels, dimension=dimensions, group=names)


@dataclass
class Findings:
    text: StudyText
    cells: list[Cell]

    @property
    def study(self) -> Study:
        """The first cell's."""
        return self.cells[0].study


def run_study(text: StudyText, variants: list[Variant[Study]], runner: Runner) -> Findings:
    for variant in variants:
        _check_names(variant)
    for variant in variants:
        _check_world(variant, runner.world(variant.study.world))
    variants = [_with_runs(variant, runner.world(variant.study.world)) for variant in variants]
    tuned = [tune(v, v.study.tune, runner) if v.study.tune else (v, []) for v in variants]
    samples = iter(
        runner.samples([request for v, _ in tuned for request in v.requests(v.study.runs)], "runs")
    )
    cells = []
    for variant, tuning in tuned:
        study, world = variant.study, runner.world(variant.study.world)
        analyses = len(study.run_counts)
        comparison = Comparison.of(study, world, [next(samples) for _ in study.policies], analyses)
        for runs in study.run_counts[1:]:
            if _is_settled(comparison):
                break
            comparison = Comparison.of(
                study, world, runner.samples(variant.requests(runs), "more runs"), analyses
            )
        checks = cross_check(comparison, runner) if study.off_policy else []
        comparison = replace(comparison, objection=objection(checks))
        cell = Cell(variant.changes, study, world, comparison, decide(comparison), tuning, checks)
        if (policy := cell.decision.policy) and comparison.has_lift(policy):
            if study.stress:
                cell.stress = stress(variant, comparison, policy, study.stress, runner)
            action, asked = cell.decision.action, study.ab_test and not comparison.withheld
            if (asked and action != "keep") or (world.uncertain and action == "test"):
                cell.ab_test = plan_ab_test(comparison, policy, study.ab_test or AbTest(), runner)
        cells.append(cell)
    return Findings(text, cells)


def _with_runs(cell: Variant[Study], world: World) -> Variant[Study]:
    """Fills in what the study leaves out. A run that retrains a model takes hundreds of times as long."""
    study = cell.study
    is_slow = any(policy.retrains for policy in study.policies.values())
    tables = {"": study, "stress": study.stress, "tune": study.tune}
    changes = {}
    for path, value in (_WITH_RETRAINING if is_slow else {"runs": world.usual_runs(study.days)}).items():
        name, _, key = path.rpartition(".")
        if (table := tables[name]) and key not in table.model_fields_set and dict(table)[key] != value:
            changes[path] = value
    return cell.changed(changes) if changes else cell


def _check_names(cell: Variant[Study]) -> None:
    """Before a log is fitted."""
    if names := cell.study.world.metric_names():
        _check_metrics(cell, names)
    if tables := cell.study.world.tables():
        for name, policy in cell.study.policies.items():
            try:
                policy.check_features(tables)
            except InputError as error:
                raise InputError(f"{cell.text.origin}: policies.{name}: {error}") from error


def _check_metrics(cell: Variant[Study], names: Collection[str]) -> None:
    for key, metric in [("metric", cell.study.metric), *(("guardrails", n) for n in cell.study.guardrails)]:
        if metric is not None and metric not in names:
            raise InputError(f"{cell.text.origin}: {key}: {unknown('metric', metric, names)}")


def _check_world(cell: Variant[Study], world: World) -> None:
    """What can be checked only once the world is loaded, for the cell and the ends of each of its ranges."""
    study, origin = cell.study, cell.text.origin
    _check_metrics(cell, world.metrics)
    verdict = study.metric or next(iter(world.metrics))
    if study.ab_test and study.ab_test.shares and world.metrics[verdict].is_state:
        raise InputError(f"{origin}: ab_test: {verdict} does not add up over visits; choose another metric")
    provided = {"": world.stage_of(study.seed, 0, study.days).provides()}  # by what a refusal says first
    policy_sets = [study.policies]
    for key, span in [*cell.stress_ranges().items(), *(study.tune.ranges.items() if study.tune else ())]:
        for value in span.choices or (span.low, span.high):
            if key.startswith("policies."):
                policy_sets.append(cell.changed({key: value}).study.policies)
            elif not key.startswith("world.clicks."):  # a click model takes nothing away, and is slow to fit
                other, where = cell.changed({key: value}).study.world.load(), f"stress: with {key} = {value}"
                if study.metric is not None and study.metric not in other.metrics:
                    raise InputError(f"{origin}: {where} there is no metric {study.metric!r}")
                provided[f"{where}, "] = other.stage_of(study.seed, 0, study.days).provides()
    for (where, has), policies in product(provided.items(), policy_sets):  # a scenario moves every key
        cell.require(has, policies, f"{where}policies.")


def _is_settled(comparison: Comparison) -> bool:
    """There is a winner, or none is allowed, or the leaders differ by less than would be useful."""
    leaders, useful = comparison.leaders, comparison.study.useful_lift
    return bool(comparison.withheld) or all(comparison.lead(leaders[0], n).high < useful for n in leaders[1:])
