"""The held-out check: would the fitted world have forecast the clicks on the log's last pages?"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from slatelab.engine.machine import usable_cores
from slatelab.engine.random import generator
from slatelab.logs.log import DAY, number_keys
from slatelab.stats.shrinkage import smoothed_rate
from slatelab.worlds.contract import Calibration
from slatelab.worlds.log.drift import Drift
from slatelab.worlds.log.evidence import Evidence
from slatelab.worlds.log.model.likelihood import Observed
from slatelab.worlds.log.model.posterior import Posterior

FALSE_ALARMS = 0.01  # the most that a right model fails by chance, over all slices
FEWEST_CLICKS = 30  # for a slice to fail
_DRAWS = 12
_MOST_DAYS = 60


class Slice(NamedTuple):
    """Some of the held-out rows. Forecasts and observations are numbers of clicks."""

    dimension: str
    name: str
    impressions: float
    observed: float
    predicted: float
    error: float  # the standard error of their difference: the rows' noise and the fit's uncertainty
    naive: float  # from the fitted pages' click rate by position


class Forecasts(NamedTuple):
    """Of the held-out pages."""

    slices: list[Slice]
    wander: float  # how far the level of clicks may move in that time, as a share, going by the fitted days
    drift: Drift

    @staticmethod
    def of(posterior: Posterior, pages: Observed, evidence: Evidence) -> "Forecasts":
        if not evidence.held_out.pages:
            return Forecasts([], 0.0, Drift())
        chance, attraction = posterior.forecast(pages)

        def forecast_of_draw(number: int) -> np.ndarray:
            return posterior.forecast(pages, posterior.draw(generator("check", number)))[0].astype(np.float32)

        with ThreadPoolExecutor(usable_cores()) as threads:
            drawn = list(threads.map(forecast_of_draw, range(_DRAWS)))
        levels = posterior.unknowns.shared[posterior.unknowns.parameters.periods]
        ahead = len(levels) * evidence.held_out.pages / evidence.train.pages
        wander = np.sqrt((np.diff(levels) ** 2).sum() / len(levels) * (1 + ahead) / 2)
        drift = Drift.of(pages, chance, attraction, drawn)
        return Forecasts(list(_measure(evidence, chance, attraction, drawn)), float(wander), drift)


def check(forecasts: Forecasts, evidence: Evidence, tolerance: float) -> Calibration:
    """A slice fails where its gap is beyond both chance and the tolerance, which is doubled for a part."""
    slices, wander, _ = forecasts
    if not slices:
        return Calibration("too_little_data", "No pages were held out, so the fit is unchecked.", [])
    overall, normal = slices[0], NormalDist()
    rows = [_row(overall, tolerance, wander, -normal.inv_cdf(FALSE_ALARMS / 4))]
    rows += [
        _row(part, 2 * tolerance, wander, -normal.inv_cdf(FALSE_ALARMS / 4 / len(slices)))
        for part in slices[1:]
    ]

    counts = evidence.held_out.impressions is not None
    visits, unit = (overall.impressions, "impression") if counts else (evidence.held_out.pages, "page")
    message = (
        f"On {visits:,.0f} held-out {unit}s the world predicted {overall.predicted / visits:.4g} clicks per "
        f"{unit}, and {overall.observed / visits:.4g} ± {1.96 * overall.error / visits:.2g} were observed "
        f"(a naive forecast gave {overall.naive / visits:.4g}). "
    )
    misses = sorted((row for row in rows if row["status"] == "fail"), key=lambda row: -abs(row["gap"]))
    status = (misses or rows)[0]["status"]
    if misses:
        worst = "; ".join(f"{row['gap']:+.0%} {_where(row['dimension'], row['name'])}" for row in misses[:4])
        more = f"; and {len(misses) - 4} more" if len(misses) > 4 else ""
        message += (
            f"Clicks may miss the forecast by {tolerance:.0%} in all and by twice that in a slice, but they "
            f"missed by {worst}{more}."
        )
    elif status == "pass":
        message += (
            f"That is within the tolerance of {tolerance:.0%}, and no slice clearly misses by twice that."
        )
    else:
        message += (
            f"These {overall.observed:,.0f} clicks cannot confirm the forecast to within {tolerance:.0%}."
        )
    return Calibration(status, message, rows)


def _where(dimension: str, name: str) -> str:
    phrases = {"overall": "overall", "attraction": f"on items of {name} attraction"}
    phrases |= {"items": f"on {name} items", "pages": f"on {name} pages"}
    return phrases.get(dimension, f"in {dimension} {name}")


def _row(part: Slice, tolerance: float, wander: float, sure: float) -> dict[str, Any]:
    gap, allowed = abs(part.observed - part.predicted), tolerance * part.predicted
    enough = max(part.observed, part.predicted) >= FEWEST_CLICKS
    status = "too_little_data"
    if enough and gap > max(allowed, sure * np.hypot(part.error, wander * part.predicted)):
        status = "fail"
    elif enough and max(gap, 1.96 * part.error) <= allowed:
        status = "pass"
    low, high = max(part.predicted - 1.96 * part.error, 0), part.predicted + 1.96 * part.error
    clicks = {"observed": part.observed, "predicted": part.predicted, "low": low, "high": high}
    clicks["naive"] = part.naive
    return {
        "dimension": part.dimension,
        "name": part.name,
        "impressions": int(part.impressions),
        **{name: value / part.impressions for name, value in clicks.items()},
        "gap": part.observed / max(part.predicted, 1e-9) - 1,
        "status": status,
    }


def _measure(
    evidence: Evidence, chance: np.ndarray, attraction: np.ndarray, drawn: list[np.ndarray]
) -> Iterator[Slice]:
    log, train = evidence.held_out, evidence.split.train
    shown = np.ones(log.rows) if log.impressions is None else log.impressions
    clicks, impressions = train.by_position.by_cell(train.slots)
    usual = clicks.sum() / impressions.sum()
    naive = smoothed_rate(clicks, impressions, usual, 1 / usual)[log.position]
    cluster = log.page_of_row.astype(np.int64)
    if log.user is not None and np.bincount(log.user).max() < 0.1 * log.pages:  # not one blank id for most
        cluster = log.user[cluster].astype(np.int64)
    for dimension, names, level in _dimensions(evidence, attraction):
        totals = [np.bincount(level, shown * chances, len(names)) for chances in drawn]
        size, observed, predicted, binomial, plain = (
            np.bincount(level, values, len(names))
            for values in (shown, log.click, shown * chance, shown * chance * (1 - chance), shown * naive)
        )
        residual = log.click - shown * chance * (observed / np.maximum(predicted, 1e-9))[level]
        keys, key_of_row = number_keys(cluster * len(names) + level, int(cluster.max() + 1) * len(names))
        clustered = np.bincount(keys % len(names), np.bincount(key_of_row, residual) ** 2, len(names))
        error = np.sqrt(np.maximum(clustered, binomial) + np.var(totals, axis=0, ddof=1))
        for name, *values in zip(names, size, observed, predicted, error, plain, strict=True):
            if values[0]:
                yield Slice(dimension, name, *map(float, values))


def _dimensions(evidence: Evidence, attraction: np.ndarray) -> Iterator[tuple[str, list[str], np.ndarray]]:
    """Each way to slice the held-out rows: its name, the names of its slices, and each row's slice."""
    log, split = evidence.held_out, evidence.split
    yield "overall", ["all"], np.zeros(log.rows, np.int32)
    yield "position", [str(position + 1) for position in range(split.train.slots)], log.position
    if log.time is not None:
        days, day = np.unique(log.time // DAY, return_inverse=True)
        step = -(-len(days) // _MOST_DAYS)
        dates = [str(date) for date in days[::step].astype("datetime64[D]")]
        yield "day", dates, (day // step)[log.page_of_row]
    page = evidence.train.pages + log.page_of_row
    if evidence.segments.names:
        yield "segment", list(evidence.segments.names), evidence.segments.group[page]
    if (kind := (evidence.choices.random + 2 * evidence.choices.shuffled)[page]).any():
        yield "pages", ["own", "random", "shuffled"], kind
    impressions = split.train.by_position.by_pair(np.ones(split.train.slots))[1]
    ordered = np.sort(impressions)
    middle = ordered[np.searchsorted(np.cumsum(ordered), ordered.sum() / 2)]
    popularity = np.where(impressions >= middle, 0, np.where(impressions > 0, 1, 2))
    yield "items", ["head", "tail", "new"], popularity[split.held_out.pair]
    pair = split.held_out.pair
    attraction = np.bincount(pair, attraction)[pair] / np.bincount(pair)[pair]
    thirds = np.quantile(attraction, [1 / 3, 2 / 3])
    yield "attraction", ["low", "middle", "high"], np.searchsorted(thirds, attraction)
