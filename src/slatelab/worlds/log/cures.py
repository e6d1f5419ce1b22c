"""What to log, and at what price, where a log cannot tell two policies apart."""

import math

import numpy as np

from slatelab.logs.log import DAY
from slatelab.logs.personalisation import personalisation
from slatelab.worlds.log.fitted import FittedLog
from slatelab.worlds.log.options import LogOptions

_ERROR_PER_CLICK = 1.5  # a lift's standard error is about this, over the root of the random pages' clicks
_LEAST_ERROR = 0.03  # that random pages reach
_LARGEST_ERROR = 0.05  # that rule fails for larger ones, as on a handful of pages
_VARIES = 0.2  # the spread of its scores between visits, below which they would add little
_SHARES, _MOST_DAYS = (0.01, 0.02, 0.05, 0.1, 0.2), 14
_RANDOM_RATE = 0.5  # clicks on a random page over those on the incumbent's, where the log has none


def cure(fitted: FittedLog, settings: LogOptions, error: float, wanted: float) -> str | None:
    """None unless the incumbent may have known more than the log shows."""
    if fitted.specification.knowledge in ("scores", "nothing"):
        return None
    if fitted.specification.design.spread < _VARIES:
        advice = _random_pages(fitted, error, wanted)
        return advice[0].upper() + advice[1:]
    free = (
        "add the incumbent's score to world.candidates, as a column named score"
        if settings.candidates
        else "log each request's candidates with the incumbent's score, and name the file as world.candidates"
    )
    lines = [f"Cheapest, as it costs no traffic: {free}."]
    if error > 1.5 * _LEAST_ERROR:
        reach = f" That narrows the interval to about ±{200 * _LEAST_ERROR:.0f} points." * bool(
            wanted < _LEAST_ERROR
        )
        lines.append(f"Or {_random_pages(fitted, error, max(wanted, _LEAST_ERROR))}{reach}")
    if fitted.posterior.knowledge_range[0] == 0 and personalisation(fitted.evidence.log) != "personal":
        lines.append('If the incumbent used only the query and segment, set world.incumbent_knows = "query".')
    return " ".join(lines)


def _random_pages(fitted: FittedLog, error: float, wanted: float) -> str:
    log, choices = fitted.evidence.log, fitted.evidence.choices
    clicks = np.bincount(choices.request, log.click)
    own, random = (
        clicks[pages].sum() / max(choices.visits[pages].sum(), 1)
        for pages in (~choices.random, choices.random)
    )
    measured = clicks[choices.random].sum() >= 30
    rate = random if measured else _RANDOM_RATE * own
    pages = _ERROR_PER_CLICK**2 * (min(wanted, _LARGEST_ERROR) ** -2 - error**-2) / rate
    amount = f"about {float(f'{pages:.2g}'):,.0f} pages"
    if log.time is None or np.ptp(log.time) < DAY:
        return f"serve {amount} of random candidates, and mark them in a column named randomised."
    daily = choices.visits.sum() * DAY / np.ptp(log.time)
    share = next((share for share in _SHARES if pages <= share * daily * _MOST_DAYS), _SHARES[-1])
    cost = f"about {share * max(1 - rate / own, 0):.1%}" if measured else f"at most {share:.0%}"
    days = math.ceil(pages / (share * daily))
    return (
        f"randomise {share:.0%} of pages for {days:,} day{'s' * (days > 1)} ({amount}), and mark them "
        f"in a column named randomised. That costs {cost} of those days' clicks."
    )
