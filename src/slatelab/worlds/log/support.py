"""What a log can bear: reasons to give no lift, and what its random pages cost and check."""

from pathlib import Path

import numpy as np

from slatelab.stats.interval import Interval
from slatelab.worlds.contract import Calibration
from slatelab.worlds.log.calibration import FEWEST_CLICKS
from slatelab.worlds.log.evidence import Evidence
from slatelab.worlds.log.fitted import FittedLog
from slatelab.worlds.log.model.memorising import LUCKY
from slatelab.worlds.log.options import LogOptions

_SIMPLER = "Name a click model in world.clicks.model."


def unsound(fitted: FittedLog, calibration: Calibration, settings: LogOptions) -> str | None:
    if not fitted.posterior.peak.converged:
        return f"The fit had not converged after {fitted.posterior.peak.iterations} iterations. {_SIMPLER}"
    if calibration.status == "fail":
        return f"The fitted world does not reproduce the held-out period. {calibration.message}"
    if not settings.reorder_only and fitted.evidence.retrieval_is_hidden:
        return (
            "The random pages are not even draws from the items on offer here, so the real system chose "
            "among fewer. Give each request's own as world.candidates, or set world.reorder_only."
        )
    return None


def distrusted(fitted: FittedLog) -> dict[Path, str]:
    unfinished = {
        path: f"The scores in {path.name} reorder the incumbent's first few, but do not say what fills "
        "the rest of the page. List those items too, with lower scores in the order that you mean."
        for path in fitted.unfinished
    }
    return unfinished | {
        path: f"The scores in {path.name} seem to be trained on this log's clicks: {sign}. Train them on "
        "earlier data. If they were, name the file in world.trusted_features."
        + " Or they cover only what was retrieved: give that as world.candidates."
        * (sign == LUCKY)
        for path, sign in fitted.memorised.items()
    }


def extrapolates(fitted: FittedLog) -> bool:
    """Whether neither logged scores nor random pages speak for the items that the log barely knows."""
    evidence, choices = fitted.evidence, fitted.evidence.choices
    checked = (choices.random | evidence.all_random)[choices.request] & fitted.unsupported[
        choices.pages.shown
    ]
    clicks = evidence.train.click[checked[: evidence.train.rows]].sum()
    return fitted.specification.knowledge != "scores" and clicks < FEWEST_CLICKS


def cost_of_random_pages(evidence: Evidence) -> Interval | None:
    """Clicks on all of the log's pages, as a lift over those on the incumbent's own. It needs no model."""
    log, own = evidence.log, np.zeros(evidence.log.pages, bool)
    own[evidence.served] = True
    if log.impressions is not None or min(own.sum(), (~own).sum()) < 2:
        return None
    clicks = np.bincount(log.page_of_row, log.click)
    ours, others = clicks[own], clicks[~own]
    if not ours.any():
        return None
    ratio = others.mean() / ours.mean()
    variance = others.var(ddof=1) / len(others) + ratio**2 * ours.var(ddof=1) / len(ours)
    reach = 1.96 * np.sqrt(variance) / ours.mean()
    return Interval(ratio - 1, ratio - 1 - reach, ratio - 1 + reach).times(1 - own.mean())
