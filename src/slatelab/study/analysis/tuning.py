"""Fair tuning: the same number of trials for each policy, on runs that are never reported."""

from typing import NamedTuple

from slatelab.engine.random import root_key
from slatelab.study.analysis.comparison import Comparison
from slatelab.study.execution.requests import Setup
from slatelab.study.execution.runner import Runner
from slatelab.study.file.plan import Variant
from slatelab.study.file.ranges import spread
from slatelab.study.file.settings import Study, Tune


class Tuned(NamedTuple):
    policy: str
    chosen: dict[str, object]  # empty where the written settings did best
    trials: int
    runs: int


def tune(cell: Variant[Study], settings: Tune, runner: Runner) -> tuple[Variant[Study], list[Tuned]]:
    """The cell with each tuned policy at its best trial."""
    study, whole = cell.study, cell.whole_keys(settings.ranges)
    setup = Setup(study.world.for_tuning(), int(root_key(study.seed, "tuning")), study.days)
    scoring = Comparison(study, runner.world(study.world), {})
    results = []
    for index, policy in enumerate(study.policies):
        ranges = {key: span for key, span in settings.ranges.items() if key.startswith(f"policies.{policy}.")}
        if not ranges:
            continue
        trials = [{}, *spread(ranges, whole, settings.trials - 1, study.seed)]
        variants = [cell.changed(trial) for trial in trials]
        requests = [variant.requests(settings.runs)[index]._replace(setup=setup) for variant in variants]
        samples = runner.samples(requests, f"tuning {policy}")
        scores = [scoring.direction * one.overall[scoring.metric].mean() for one in samples]
        results.append(Tuned(policy, trials[scores.index(max(scores))], settings.trials, settings.runs))
    chosen = {key: value for result in results for key, value in result.chosen.items()}
    return cell.changed(chosen), results
