"""Fits the models in which users read from the top. Only what follows a page's last click is hidden."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from slatelab.clicks.chain import DULL, KEEN, SKIP, Chain
from slatelab.clicks.fitting.family import Expectation, Family, expit
from slatelab.clicks.fitting.marginals import EVIDENCE, Moments, Normal, posterior_moments, without_skip
from slatelab.clicks.fitting.pages import Pages
from slatelab.engine.kernels import compiled, kernel


class Readings(NamedTuple):
    """Pages from the top. A position that was not logged holds a pair that never attracts."""

    starts: np.ndarray
    pair: np.ndarray  # by row
    click: np.ndarray  # by row
    last: np.ndarray  # by page: the row of the last click that the model explains, or the row before the page


class Sums(NamedTuple):
    attraction: np.ndarray  # EVIDENCE records, by pair
    unsatisfied: np.ndarray  # the same
    slope: np.ndarray  # (slots, 3): the derivative of the log-likelihood in each entry of `Chain.go_on`
    information: np.ndarray  # (slots, 3): its squares, summed over pages
    quiet: np.ndarray  # scratch, by slot: the chance of no click from here on, if examined


class ChainFamily(Family):
    """The shared parameters are the logits of the named probabilities, from which `build` makes a chain."""

    coupled = True

    def __init__(
        self, pages: Pages, names: list[str], build: Callable[[np.ndarray], Chain], satisfies: bool = False
    ) -> None:
        pages.require_whole()
        self.pages, self.names, self.build, self.blocks = pages, names, build, 1 + satisfies
        fixed = build(np.zeros(len(names))).go_on
        uses = [(build(alone).go_on - fixed).ravel() for alone in np.eye(len(names))]
        self.uses = np.reshape(uses, (len(names), fixed.size))
        self.prior_precision = np.eye(len(names)) / 20
        one_click = not build(np.ones(len(names))).go_on[:, DULL:].any()
        starts, pair, click = _without_gaps(pages)
        self.readings = Readings(starts, pair, click, np.empty(len(pages), np.int64))
        self.contradicting_pages = _find_last_clicks(self.readings, one_click)

    def start(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        counts = self.pages.by_position
        clicks, shown = counts.by_cell(self.pages.slots)
        rate = (clicks + 0.5) / (shown + 1)
        hits, trials = counts.by_pair(np.minimum(rate / rate[np.argmax(clicks)], 1))
        after_skip = self.uses.reshape(len(self.names), self.pages.slots, 3)[:, :, SKIP].any(axis=1)
        hits, trials = (np.concatenate([values, 0 * values][: self.blocks]) for values in (hits, trials))
        return np.where(after_skip, 2.0, 0.0), hits, trials

    def evidence(self, shared: np.ndarray, point: np.ndarray) -> np.ndarray:
        return self._read(shared, point)[0]

    def expect(self, shared: np.ndarray, point: np.ndarray, prior: Normal, moves: np.ndarray) -> Expectation:
        go_on, (evidence, sums) = expit(shared), self._read(shared, point)
        moments = posterior_moments(evidence, point, prior)
        moved = np.empty(len(point))
        _leave_out_a_skip(evidence, point, moments, moved)
        scale, slope = go_on * (1 - go_on), self.uses @ sums.slope.ravel()
        gradient = scale * slope + 1 - 2 * go_on  # each probability has a uniform prior
        bend = scale * abs((1 - 2 * go_on) * slope + 2)  # of the logit itself
        information = np.diag(scale**2 * (self.uses @ sums.information.ravel()) + np.maximum(bend, 2 * scale))
        precision = np.maximum(1 / moments.logit_variance - 1 / prior.spread**2, 0)
        coupling = np.zeros((len(shared), moves.shape[1]))
        return Expectation(moments, moved, gradient, information, coupling, precision)

    def state(self, shared: np.ndarray, units: np.ndarray) -> Chain:
        return self.build(expit(shared))._replace(unsatisfied=units[self.pages.pairs :])

    def named(self, shared: np.ndarray) -> dict[str, float]:
        return dict(zip(self.names, expit(shared).tolist(), strict=True))

    def displace(self, shared: np.ndarray, shift: np.ndarray, error: np.ndarray) -> np.ndarray:
        """Through the Beta of the same peak and curvature, since a logit is far from normal near 0 and 1."""
        from scipy.special import betaincinv, logit, ndtr

        go_on = expit(shared)
        drawn = betaincinv(1 / (error**2 * (1 - go_on)), 1 / (error**2 * go_on), ndtr(shift / error))
        return logit(np.clip(drawn, 1e-6, 1 - 1e-9))

    def _read(self, shared: np.ndarray, point: np.ndarray) -> tuple[np.ndarray, Sums]:
        pairs, chain = self.pages.pairs, self.state(shared, point)
        padded = np.zeros((2, pairs + 1), EVIDENCE)
        sums = Sums(padded[0], padded[1], 0 * chain.go_on, 0 * chain.go_on, np.empty(self.pages.slots + 1))
        _read_pages(self.readings, chain, np.append(point[:pairs], 0), sums)
        return padded[: self.blocks, :pairs].ravel(), sums


def _without_gaps(pages: Pages) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    starts = np.append(0, np.cumsum(pages.position[pages.starts[1:] - 1] + 1, dtype=np.int64))
    if starts[-1] == len(pages.pair):
        return pages.starts, pages.pair, pages.click
    rows = np.repeat(starts[:-1], np.diff(pages.starts)) + pages.position
    pair, click = np.full(starts[-1], pages.pairs, np.int32), np.zeros(starts[-1], np.int32)
    pair[rows], click[rows] = pages.pair, pages.click
    return starts, pair, click


@compiled
def _find_last_clicks(readings: Readings, one_click: bool) -> int:
    """Returns the number of pages with a click that the model cannot explain."""
    contradicting = 0
    for page in range(len(readings.last)):
        last, clicks = readings.starts[page] - 1, 0
        for row in range(readings.starts[page], readings.starts[page + 1]):
            clicks += readings.click[row]
            last = row if readings.click[row] and (clicks == 1 or not one_click) else last
        readings.last[page] = last
        contradicting += one_click and clicks > 1
    return contradicting


@kernel
def _weigh(evidence: np.ndarray, unit: np.uint32, at: float, slope: float) -> None:
    """Add a factor that is linear in the unit, by the slope of its log. A rising one is part of a hit."""
    if slope > 0:
        evidence[unit]["hits"] += at * slope
    else:
        evidence[unit]["slope"] -= slope
        evidence[unit]["curvature"] += slope * slope


@kernel
def _after_click(
    chain: Chain, sums: Sums, pair: np.uint32, slot: int, attraction: float, quiet: float
) -> float:
    """Weigh a click and what followed. Returns the chance of going on, over that of what was seen.

    `quiet` is the chance of no further click if the user went on, or negative where there was one.
    """
    dull, keen = chain.go_on[slot, DULL], chain.go_on[slot, KEEN]
    patient = dull + (keen - dull) * attraction
    unsatisfied = chain.unsatisfied[pair] if len(chain.unsatisfied) else 1.0
    went_on = patient * unsatisfied
    over_seen = 1 / (went_on if quiet < 0 else 1 - went_on * (1 - quiet))
    slope = over_seen if quiet < 0 else (quiet - 1) * over_seen
    sums.attraction[pair]["hits"] += 1
    _weigh(sums.attraction, pair, attraction, slope * unsatisfied * (keen - dull))
    _weigh(sums.unsatisfied, pair, unsatisfied, slope * patient)
    slope *= unsatisfied
    for kind, share in ((DULL, 1 - attraction), (KEEN, attraction)):
        sums.slope[slot, kind] += share * slope
        sums.information[slot, kind] += share * slope * slope
    return went_on * over_seen


@compiled
def _read_pages(readings: Readings, chain: Chain, attractions: np.ndarray, sums: Sums) -> None:
    after_skip = chain.go_on[0, SKIP]  # no model lets it vary by position
    for page in range(len(readings.last)):
        first, last = readings.starts[page], readings.last[page]
        slots, hidden = readings.starts[page + 1] - first, last + 1 - first
        skips = 0.0
        for row in range(first, last):
            pair = np.uint32(readings.pair[row])
            if readings.click[row]:
                _after_click(chain, sums, pair, row - first, attractions[pair], -1.0)
            else:
                skips += 1
                _weigh(sums.attraction, pair, 0.0, -1 / (1 - attractions[pair]))
        quiet = sums.quiet[slots] = 1.0
        for slot in range(slots - 1, hidden - 1, -1):
            skipped = 1 - attractions[np.uint32(readings.pair[first + slot])]
            quiet = sums.quiet[slot] = skipped * (1 - after_skip) + skipped * after_skip * quiet
        if hidden:
            pair = np.uint32(readings.pair[last])
            reach = _after_click(chain, sums, pair, hidden - 1, attractions[pair], quiet)
        else:
            reach = 1 / max(quiet, 1e-300)
        slope = skips / after_skip
        for slot in range(hidden, slots):
            pair, below = np.uint32(readings.pair[first + slot]), sums.quiet[slot + 1]
            pull, skipped = reach * (1 - after_skip + after_skip * below), 1 - attractions[pair]
            sums.attraction[pair]["slope"] += pull
            sums.attraction[pair]["curvature"] += pull * pull
            slope -= reach * skipped * (1 - below)
            reach *= skipped * after_skip
        sums.slope[0, SKIP] += slope
        sums.information[0, SKIP] += slope * slope


@compiled
def _leave_out_a_skip(evidence: np.ndarray, point: np.ndarray, moments: Moments, moved: np.ndarray) -> None:
    for unit in range(len(point)):
        slope, curvature = evidence[unit]["slope"], evidence[unit]["curvature"]
        examined = min((1 - point[unit]) * curvature / slope, 1.0) if slope > 0 else 0.0
        moved[unit] = without_skip(moments.mean[unit], moments.variance[unit], examined)
