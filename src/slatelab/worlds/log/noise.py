"""How noisy an A/B test among a log's own users would be."""

import numpy as np

from slatelab.logs.log import DAY, Log
from slatelab.stats.power import LogNoise


def noise_in(log: Log, metric: str, per_day: int) -> LogNoise | None:
    """None where the log lacks the metric by page. `per_day` dates a log with no rate of its own."""
    amounts = log.by_page(metric)
    if amounts is None or not amounts.sum():
        return None
    day = np.arange(log.pages) / per_day
    if log.time is not None and np.ptp(log.time) >= DAY:
        day = (log.time - log.time[0]) / DAY
    moments = len(np.unique(day))
    days = day[-1] * moments / (moments - 1)  # each moment stands for the time up to the next
    user = log.user if log.has_users else None
    return LogNoise.of(amounts, user, day + days / moments / 2, days)
