"""Statistical tests of a plug-in's draws. Each raises a false alarm with a chance below `alpha`."""

import math
import time
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, bdtrc

from slatelab.clicks.state import ClickModel, attend, browse
from slatelab.engine.contract import Page, Policy, Visit, propensities, select, with_offer
from slatelab.engine.kernels import compiled, kernel
from slatelab.engine.linking import bind
from slatelab.engine.random import Key, child

_DRAWS = 4_000
_DRAWS_AT_ONCE = 50
_SECONDS = 1.5  # a slow policy is given fewer draws
_ROUNDING = 0.01  # a stated propensity may be off by this share of itself
_TYPICAL_ATTRACTIONS = (0.2, 0.5, 0.7)


class Sample(NamedTuple):
    """By draw and slot."""

    slates: np.ndarray
    places: np.ndarray  # where each item stood among the candidates
    stated: np.ndarray  # propensities; 0 unless asked for


def sample(
    policy: Policy, visit: Visit, rng: np.random.Generator, shuffle: bool = False, state: bool = False
) -> Sample:
    """Slates for the same visit with other keys, and if `shuffle`, with its candidates in other orders."""
    parts: list[tuple[np.ndarray, ...]] = []
    start = time.perf_counter()
    offers, rows = (
        np.tile(visit.candidates.astype(np.int32), (_DRAWS_AT_ONCE, 1)),
        np.arange(_DRAWS_AT_ONCE)[:, None],
    )
    while len(parts) < _DRAWS // _DRAWS_AT_ONCE and time.perf_counter() - start < _SECONDS:
        offers = np.ascontiguousarray(rng.permuted(offers, axis=1)) if shuffle else offers
        slates, stated = np.zeros((len(offers), visit.slots), np.int32), np.zeros((len(offers), visit.slots))
        draws = _Draws(policy, visit, offers, rng.integers(2**63, dtype=np.uint64), slates, stated)
        bind(_draw, [draws], with_propensities=state)[0]()
        place_of = np.zeros((len(offers), visit.candidates.max() + 1), np.int32)
        place_of[rows, offers] = np.arange(offers.shape[1])
        parts.append((slates, place_of[rows, slates], stated))
        start = start if len(parts) > 1 else time.perf_counter()  # the first part pays for compiling
    return Sample(*map(np.concatenate, zip(*parts, strict=True)))


class _Draws(NamedTuple):
    policy: Policy
    visit: Visit
    offers: np.ndarray
    key: Key
    slates: np.ndarray
    stated: np.ndarray


@kernel
def _draw(draws: _Draws) -> None:
    policy, visit, offers, key, slates, stated = draws
    for draw in range(len(offers)):
        asked = with_offer(visit, visit.slots, offers[draw], visit.features)
        select(policy, asked, slates[draw], child(key, draw))
        propensities(policy, asked, slates[draw], stated[draw])


def draw_once(policy: Policy, visit: Visit, key: int) -> None:
    slates, offers = np.zeros((1, visit.slots), np.int32), visit.candidates[None]
    bind(_draw, [_Draws(policy, visit, offers, np.uint64(key), slates, np.zeros(slates.shape))])[0]()


def uneven(places: np.ndarray, count: int, alpha: float) -> bool:
    """Whether draws from 0 to `count - 1` are not uniform, by each value's share or the lower half's."""
    times = np.append(np.bincount(places, minlength=count), (places < count // 2).sum())
    chance = np.append(np.full(count, 1 / count), count // 2 / count)
    return bool(_tail(times, len(places), chance, chance).min() < alpha / (2 * len(times)))


def false_propensity(drawn: Sample, candidates: np.ndarray, alpha: float) -> str | None:
    """How the stated propensities differ from the slates' frequencies, if they do."""
    (draws, slots), count = drawn.slates.shape, len(candidates)
    alpha /= 2 * slots
    for slot in range(slots):
        times = np.bincount(drawn.places[:, slot], minlength=count)
        seen = np.flatnonzero(times)
        stated = np.bincount(drawn.places[:, slot], drawn.stated[:, slot])[seen] / times[seen]
        tails = _tail(times[seen], draws, stated * (1 - _ROUNDING), np.minimum(stated * (1 + _ROUNDING), 1))
        if tails[worst := tails.argmin()] < alpha / (2 * count):
            return (
                f"item {candidates[seen[worst]]} has a stated propensity of {stated[worst]:.1%} at position "
                f"{slot + 1}, but is there in {times[seen[worst]] / draws:.1%} of {draws:,} slates"
            )
        # The chance that all draws fall within some set of items this large, whose chances sum to so little.
        within = math.log(math.comb(count, len(seen)) * count) + draws * math.log(
            stated.sum() * (1 + _ROUNDING)
        )
        if stated.sum() * (1 - _ROUNDING) > 1 or within < math.log(alpha):
            return f"the propensities at position {slot + 1} sum to {stated.sum():.3f}, not to 1"
    return None


def _tail(times: np.ndarray, draws: int, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The binomial chance of so few at a rate of `low`, or of so many at a rate of `high`: the smaller."""
    return np.minimum(bdtr(times, draws, low), bdtrc(times - 1, draws, high))


def false_attention(
    model: ClickModel, slots: int, items: int, rng: np.random.Generator, alpha: float
) -> str | None:
    """How a click model's clicks differ from attention x attraction on a few pages, if they do."""
    for typical in _TYPICAL_ATTRACTIONS:
        slate, attraction = (
            rng.choice(items, slots, replace=False).astype(np.int32),
            rng.beta(1, 1 / typical - 1, slots),
        )
        page, clicks = Page(slate, np.zeros(slots), attraction, np.zeros(slots)), np.zeros(slots, np.int64)
        _browse(model, page, rng.integers(2**63, dtype=np.uint64), clicks)
        stated = page.attention * attraction
        tails = _tail(clicks, _DRAWS, stated * (1 - _ROUNDING), np.minimum(stated * (1 + _ROUNDING), 1))
        if tails[worst := tails.argmin()] < alpha / (2 * slots * len(_TYPICAL_ATTRACTIONS)):
            return (
                f"browse clicks position {worst + 1} on {clicks[worst] / _DRAWS:.1%} of pages, but "
                f"attend times the attraction there is {stated[worst]:.1%}"
            )
    return None


@compiled
def _browse(model: ClickModel, page: Page, key: Key, clicks: np.ndarray) -> None:
    attend(model, page)
    for draw in range(_DRAWS):
        browse(model, page, child(key, draw))
        for slot in range(len(clicks)):
            clicks[slot] += page.rewards[slot] > 0
