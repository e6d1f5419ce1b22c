"""A forecast beside a test's outcome, and the forecasts that a study stored."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from slatelab.errors import InputError
from slatelab.stats.interval import Interval


class Forecast(NamedTuple):
    """Lifts over the control."""

    arm: str
    metric: str
    forecast: Interval
    outcome: Interval
    agrees: bool | None  # they differ by no more than their two errors allow

    @staticmethod
    def of(arm: str, metric: str, forecast: Interval, outcome: Interval) -> "Forecast":
        gap = outcome.mean - forecast.mean
        ours, theirs = (forecast.high, outcome.low) if gap > 0 else (forecast.low, outcome.high)
        room = np.hypot(ours - forecast.mean, theirs - outcome.mean)
        agrees = bool(abs(gap) <= room) if np.isfinite(room) else None
        return Forecast(arm, metric, Interval.of(*forecast), Interval.of(*outcome), agrees)


def studied_lifts(folder: Path, arms: list[str], control: str) -> dict[tuple[str, str], Interval]:
    """By arm and metric, from a result's folder. An arm is the policy of its name, or the only one."""
    import pandas as pd

    folder = folder.parent if folder.is_file() else folder
    try:
        cells = json.loads((folder / "result.json").read_text(encoding="utf-8"))["cells"]
        baseline, table = cells[0]["baseline"], pd.read_parquet(folder / "lifts.parquet")
    except (OSError, ValueError, KeyError, IndexError, TypeError) as error:
        raise InputError(f"against: {folder} is not the folder of a comparison's result ({error})") from None
    policies, rivals = list(table.policy.unique()), [arm for arm in arms if arm != control]
    if control in policies:
        raise InputError(f"against: the lifts in {folder} are over {baseline}, and the control is {control}")
    names = {arm: arm for arm in rivals if arm in policies}
    names = names or ({policies[0]: rivals[0]} if len(policies) == len(rivals) == 1 else {})
    if not names:
        raise InputError(
            f"against: no arm ({', '.join(rivals)}) is a policy of {folder} ({', '.join(policies)}); "
            "give the policy the arm's name, and run the study again"
        )
    rows = table[table.policy.isin(list(names))].drop_duplicates(["policy", "metric", "mean"])
    if rows.duplicated(["policy", "metric"]).any():
        raise InputError(
            f"against: the forecast in {folder} differs between its cells; run the study with the tested "
            "values"
        )
    return {
        (names[row.policy], row.metric): Interval(row.mean, row.low, row.high) for row in rows.itertuples()
    }
