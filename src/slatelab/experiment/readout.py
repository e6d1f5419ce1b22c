"""`slatelab.readout`: each arm's lift on each metric, and whether the test can be believed."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from slatelab.display import Displayed
from slatelab.engine.tables import codes_among
from slatelab.errors import InputError, unknown
from slatelab.experiment.assignment import Assignment, SampleRatio
from slatelab.experiment.forecasts import Forecast, Studied, studied_lifts
from slatelab.experiment.lifts import Contrast, strata_of
from slatelab.files import jsonable
from slatelab.logs.log import METRICS, Log
from slatelab.logs.paths import Source
from slatelab.logs.read import read_beside_lists, read_log
from slatelab.logs.selection import refuse_clicked_pages_only
from slatelab.logs.serving import arm_code
from slatelab.logs.sources import stamped
from slatelab.settings import StudyFile, validated
from slatelab.stats.interval import Interval
from slatelab.stats.power import habits

MAX_ARMS = 100
_OF_THE_TEST = ("events", "features", "item_features", "user_features")


@dataclass(frozen=True)
class Readout(Displayed):
    """A lift of 0.05 is +5% per page. One metric's 95% intervals hold jointly over the arms."""

    control: str
    metric: str  # which decides the winner
    unit: str  # "user" or "page"
    arms: dict[str, dict[str, float]]  # users, pages, and each metric per page
    lifts: dict[str, dict[str, Interval]]  # by arm and metric
    winner: str | None
    sample_ratio: SampleRatio
    users_in_several_arms: int
    notes: list[str]
    forecasts: list[Forecast]
    backtest: list[Forecast]

    _report = "slatelab.report.readout:readout_document"

    def to_dict(self) -> dict[str, Any]:
        return jsonable(vars(self))


def readout(
    log: Source | Log,
    control: str,
    *,
    metric: str = "clicks",
    against: str | Path | Studied | None = None,
    policies: Mapping[str, str] | None = None,
    split: Mapping[str, float] | None = None,
    by_page: bool = False,
    before: Source | Log | None = None,
    backtest: bool = False,
    candidates: Source | None = None,
    **options: Any,
) -> Readout:
    """Reads the log of an A/B test, which has a column `arm`.

    Args:
        against: A study's result, or its folder. Its forecasts are set beside the outcomes.
        policies: That study's policy for each arm that has another name.
        split: Each arm's intended share. Left out, the nearest round split is checked.
        by_page: States that each page's arm was drawn for itself, so that the log needs no user ids.
        before: A log from before the test. Its users' behaviour narrows the intervals (CUPED).
        backtest: Also fit a world to the control, and forecast each other arm from its slates.
        candidates: For that fit, as in a study's `[world]`.
        options: Those of `read_log`.
    """
    whole = read_beside_lists(log, candidates, **options)
    arm_code(whole, control := str(control), "control")
    test, arm, arms = _in_test(whole, control)
    amounts = _amounts(test)
    if metric not in amounts:
        raise InputError(f"metric: in this log {unknown('metric', metric, amounts)}")
    studied = {} if against is None else studied_lifts(against, arms, control, _by_text(policies or {}))
    user = test.user if test.has_users else None
    if user is None and not by_page:
        raise InputError(
            f"{whole.name} has no user ids, and without them a test that was split by user gets intervals "
            "that are too narrow. Add them. If each page's arm was drawn for itself, say --by-page"
        )
    assignment, strata = (
        Assignment.of(test, arm, arms, user, split and _by_text(split)),
        strata_of(test.time, test.pages),
    )
    contrasts = {
        name: Contrast.of(arm == code, arm == 0, strata, user) for code, name in enumerate(arms) if code
    }
    reading = {key: value for key, value in options.items() if key not in _OF_THE_TEST and value is not None}
    earlier = {} if before is None else _habits(before, reading, test, user)
    error_rate = 1 - 0.95 ** (1 / len(contrasts))
    lifts = {
        name: {key: contrast.lift(values, error_rate, earlier.get(key)) for key, values in amounts.items()}
        for name, contrast in contrasts.items()
    }
    simulated = {}
    if backtest:
        from slatelab.experiment import backtest as fitting

        lists = validated(StudyFile | None, stamped(candidates), "candidates")
        simulated = dict(fitting.backtest(test, arm == 0, contrasts, lists, options.get("columns") or {}))
    pages = np.bincount(arm)
    sizes = {"pages": pages} | ({} if user is None else {"users": assignment.units})
    sizes |= {name: np.bincount(arm, values) / pages for name, values in amounts.items()}
    sound = assignment.sample_ratio.status != "fail"
    return Readout(
        control,
        metric,
        "page" if user is None else "user",
        {name: {key: values[code].item() for key, values in sizes.items()} for code, name in enumerate(arms)},
        {name: {key: Interval.of(*lift) for key, lift in found.items()} for name, found in lifts.items()},
        _winner({name: found[metric] for name, found in lifts.items()}, control) if sound else None,
        assignment.sample_ratio,
        assignment.in_several,
        _notes(whole, test, assignment, contrasts, list(earlier)),
        [
            Forecast.of(name, key, lift, lifts[name][key])
            for (name, key), lift in studied.items()
            if key in amounts
        ],
        [Forecast.of(name, "clicks", lift, lifts[name]["clicks"]) for name, lift in simulated.items()],
    )


def _amounts(log: Log) -> dict[str, np.ndarray]:
    """By metric and page."""
    return {name: values for name in METRICS if (values := log.by_page(name)) is not None}


def _by_text(by_arm: Mapping[str, Any]) -> dict[str, Any]:
    return {str(arm): value for arm, value in by_arm.items()}


def _in_test(log: Log, control: str) -> tuple[Log, np.ndarray, list[str]]:
    """The pages that have an arm; each one's arm; and the arms, the control first."""
    assert log.arm is not None
    assert log.arm_ids is not None
    if log.impressions is not None:
        raise InputError(f"{log.name} holds counts. A readout needs pages, with a row for each item shown")
    arms = [control, *(name for name in log.arm_ids[np.unique(log.arm)] if name not in ("", control))]
    if not 2 <= len(arms) <= MAX_ARMS:
        raise InputError(
            f"{log.name} has {len(arms):,} arm{'s' * (len(arms) > 1)}, and a test needs from 2 to {MAX_ARMS}"
        )
    for name in arms:
        if twins := [other for other in arms if other != name and other.casefold() == name.casefold()]:
            raise InputError(
                f"{log.name}: the arms {name!r} and {twins[0]!r} differ only in letter case; rename one"
            )
    refuse_clicked_pages_only(log)
    arm = codes_among(np.array(arms, object), log.arm_ids)[log.arm]
    return log if arm.min() >= 0 else log.take(arm >= 0), arm[arm >= 0], arms


def _habits(
    before: Source | Log, reading: dict[str, Any], test: Log, user: np.ndarray | None
) -> dict[str, np.ndarray]:
    """By metric and page of the test: what its user used to bring."""
    columns = {
        ours: theirs for ours, theirs in reading.pop("columns", {}).items() if ours not in ("arm", "score")
    }
    log = read_log(before, columns, **reading)
    if user is None or log.user is None:
        raise InputError("before: both logs need user ids")
    if log.time is not None and test.time is not None:
        log = log.take(log.time < test.time[0])
    if not log.pages:
        raise InputError(f"before: {log.name} has no page from before the test began")
    log = log.aligned_to(test)
    assert log.user is not None
    assert log.user_ids is not None
    if not np.isin(user, log.user).any():
        raise InputError(f"before: {log.name} has no user of {test.name}; check the ids")
    return {name: habits(values, log.user, len(log.user_ids))[user] for name, values in _amounts(log).items()}


def _winner(lifts: dict[str, Interval], control: str) -> str | None:
    """The best of the arms that beat the control, or the control where it beats them all."""
    if ahead := [name for name, lift in lifts.items() if lift.low > 0]:
        return max(ahead, key=lambda name: lifts[name].mean)
    return control if all(lift.high < 0 for lift in lifts.values()) else None


def _notes(
    whole: Log, test: Log, assignment: Assignment, contrasts: dict[str, Contrast], adjusted: list[str]
) -> list[str]:
    lines = [
        assignment.in_several
        and f"{assignment.in_several:,} users were seen in more than one arm. Each page counts for the arm "
        "that served it, so any lasting effect on those users is understated.",
        assignment.sample_ratio.ramp_up
        and "The arms' shares changed over time. Lifts compare pages of the same time, so they differ from "
        "the levels' ratio.",
        test.time is None and "The log has no times, so a ramp-up would go unseen.",
        whole.pages - test.pages and f"{whole.pages - test.pages:,} pages have no arm, and are left out.",
        adjusted and f"Each user's earlier {', '.join(adjusted)} are allowed for (CUPED).",
        *(
            f"{name} never ran at the same time as the control, so it has no lift."
            for name, c in contrasts.items()
            if not len(c.pages)
        ),
    ]
    return [str(line) for line in lines if line]
