"""PBM-TS (Lagrée, Vernade and Cappé, 2016, section 5): Thompson sampling from the exact posterior."""

import math
from typing import NamedTuple

import numpy as np

from slatelab.engine.contract import Day, Ids, Reals, Visit
from slatelab.engine.kernels import cold_kernel, kernel
from slatelab.engine.ordering import put_best_first
from slatelab.engine.random import Key, child, exponential, uniform
from slatelab.policies.bandits.curve import CurveSettings
from slatelab.policies.bandits.observations import BanditSettings
from slatelab.policies.contract import Deployment

_ENVELOPE = np.dtype(
    [(name, "f8") for name in ("clicks", "mode", "peak", "corner", "left_share")]
    + [(f"{name}_{side}", "f8") for name in ("slope", "span") for side in ("left", "right")]
)


class Posteriors(NamedTuple):
    """An attraction a has the density a^clicks x the product of (1 - a x examination)^skips over positions.

    Its logarithm is concave, so two tangents bound it, and rejection sampling under them is exact.
    """

    examination: np.ndarray  # by position
    skips: np.ndarray  # (candidates, positions)
    items: np.ndarray  # _ENVELOPE records; a mode of 0 marks one that is out of date
    draws: Reals  # scratch

    def wake(self, day: Day) -> None:
        for candidate in day.arrived:
            self.items[candidate]["clicks"] = self.items[candidate]["mode"] = 0.0
            for slot in range(len(self.examination)):
                self.skips[candidate, slot] = 0.0

    def score_all(self, visit: Visit, out: Reals, key: Key) -> None:
        _draw_all(self, visit, out, key)

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        _draw_all(self, visit, self.draws, key)
        put_best_first(visit.candidates, self.draws, len(visit.candidates), slate)

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        for slot in range(len(slate)):
            item = self.items[np.uint32(slate[slot])]
            item["clicks"] += rewards[slot]
            item["mode"] = 0.0
            self.skips[slate[slot], slot] += max(1 - rewards[slot], 0.0)


@kernel
def _draw_all(policy: Posteriors, visit: Visit, out: Reals, key: Key) -> None:
    for place in range(len(visit.candidates)):
        candidate = np.uint32(visit.candidates[place])
        item, skips = policy.items[candidate], policy.skips[candidate]
        if not item["mode"]:
            _enclose(item, skips, policy.examination)
        out[place] = _draw(item, skips, policy.examination, child(key, place))


@kernel
def _draw(item: np.void, skips: Reals, examination: Reals, key: Key) -> float:
    while True:
        is_left = uniform(child(key, 0)) < item["left_share"]
        slope = item["slope_left"] if is_left else item["slope_right"]
        fall = math.log1p(uniform(child(key, 1)) * (item["span_left"] if is_left else item["span_right"]))
        value = min(max(item["corner"] + fall / slope, 1e-300), 1 - 1e-16)
        if (
            _log_density(item["clicks"], skips, examination, value) + exponential(child(key, 2))
            >= item["peak"] + fall
        ):
            return value
        key = child(key, 3)


@kernel
def _log_density(clicks: float, skips: Reals, examination: Reals, value: float) -> float:
    total = clicks * math.log(value)
    for slot in range(len(skips)):
        if skips[slot]:
            total += skips[slot] * math.log(1 - examination[slot] * value)
    return total


@kernel
def _derivatives(clicks: float, skips: Reals, examination: Reals, value: float) -> tuple[float, float]:
    """The log density's slope, and how fast that falls."""
    slope, bend = clicks / value, clicks / (value * value)
    for slot in range(len(skips)):
        rate = examination[slot] / (1 - examination[slot] * value)
        slope, bend = slope - skips[slot] * rate, bend + skips[slot] * rate * rate
    return slope, bend


@cold_kernel
def _enclose(item: np.void, skips: Reals, examination: Reals) -> None:
    """Tangents about a standard deviation to either side of the mode of the density times a(1 - a)."""
    clicks, examined, low, high, spread = item["clicks"], 0.0, 0.0, 1.0, 1.0
    for slot in range(len(skips)):
        examined += skips[slot] * examination[slot]
    mode = (clicks + 1) / (clicks + examined + 2)
    for _ in range(60):
        slope, bend = _derivatives(clicks + 1, skips, examination, mode)
        slope, bend = slope - 1 / (1 - mode), bend + 1 / (1 - mode) ** 2
        spread, guess = 1 / math.sqrt(bend), mode + slope / bend
        if abs(guess - mode) < 0.2 * spread:
            break
        low, high = (mode, high) if slope > 0 else (low, mode)
        mode = guess if low < guess < high else (low + high) / 2
    left, right = mode - 0.9 * spread, mode + 0.9 * spread
    rise, fall = (
        _derivatives(clicks, skips, examination, left)[0],
        _derivatives(clicks, skips, examination, right)[0],
    )
    at_left, at_right = (
        _log_density(clicks, skips, examination, left),
        _log_density(clicks, skips, examination, right),
    )
    corner = (at_right - at_left + rise * left - fall * right) / (rise - fall) if rise > fall else mode
    corner, rise, fall = min(max(corner, left), right), rise or 1e-9, fall or 1e-9
    item["peak"] = max(at_left + rise * (corner - left), at_right + fall * (corner - right))
    item["span_left"], item["span_right"] = math.expm1(-rise * corner), math.expm1(fall * (1 - corner))
    below, above = -item["span_left"] / rise, item["span_right"] / fall
    item["mode"], item["corner"], item["left_share"] = mode, corner, below / (below + above)
    item["slope_left"], item["slope_right"] = rise, fall


class PbmThompsonSettings(BanditSettings, CurveSettings):
    """The top items by a fresh draw from each one's posterior under the position-based model."""

    def ranker(self, stage: Deployment) -> Posteriors:
        briefing, curve = stage.briefing, self.curve(stage.briefing)
        items, skips = np.zeros(briefing.candidates, _ENVELOPE), np.zeros((briefing.candidates, len(curve)))
        if briefing.past and self.start == "log":
            rows = briefing.past.impressions()
            items["clicks"] = np.bincount(rows["candidate"], rows["reward"], len(items))
            skipped = np.maximum(rows.get("impressions", 1) - rows["reward"], 0)
            np.add.at(skips, (rows["candidate"], rows["position"] - 1), skipped)
        return Posteriors(curve, skips, items, np.zeros(briefing.widest))


SETTINGS = PbmThompsonSettings
