"""A forecast beside a test's outcome, and the forecasts that a study stored."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from slatelab.errors import InputError, unknown
from slatelab.stats.interval import Interval

if TYPE_CHECKING:
    import pandas as pd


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


class Studied(Protocol):
    """What `slatelab.run` returns."""

    summary: dict[str, Any]

    @property
    def tables(self) -> Mapping[str, "pd.DataFrame"]: ...


def studied_lifts(
    study: str | Path | Studied, arms: list[str], control: str, policy_of: Mapping[str, str]
) -> dict[tuple[str, str], Interval]:
    """By arm and metric. An arm is the policy that is stated, or that of its name, or the only one."""
    import pandas as pd

    folder = Path(study) if isinstance(study, str | Path) else "the result"
    try:
        if isinstance(study, str | Path):
            folder = Path(study).parent if Path(study).is_file() else Path(study)
            summary = json.loads((folder / "result.json").read_text(encoding="utf-8"))
            table = pd.read_parquet(folder / "lifts.parquet")
        else:
            summary, table = study.summary, study.tables["lifts"]
        baseline = summary["cells"][0]["baseline"]
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"against: {folder} is not a comparison's result, or its folder ({error})") from None
    policies, rivals = list(table.policy.unique()), [arm for arm in arms if arm != control]
    if control in policies:
        raise InputError(f"against: the lifts in {folder} are over {baseline}, and the control is {control}")
    for arm, policy in policy_of.items():
        if arm not in rivals or policy not in policies:
            raise InputError(
                unknown("arm", arm, rivals) if arm not in rivals else unknown("policy", policy, policies)
            )
    names = {policy: arm for arm in rivals if (policy := policy_of.get(arm, arm)) in policies}
    names = names or ({policies[0]: rivals[0]} if len(policies) == len(rivals) == 1 else {})
    if not names:
        raise InputError(
            f"against: no arm ({', '.join(rivals)}) is a policy of {folder} ({', '.join(policies)}); "
            f"say which is which, as in --policy {rivals[0]}={policies[0]}"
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
