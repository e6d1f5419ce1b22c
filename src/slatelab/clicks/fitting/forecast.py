"""The clicks that a fitted model expects on given pages, and how well those match what happened."""

import math
from typing import NamedTuple

import numpy as np

from slatelab.clicks.fitting.pages import Arrays, Pages
from slatelab.clicks.fitting.posterior import Parameters
from slatelab.clicks.state import attend, follow
from slatelab.engine.contract import Page
from slatelab.engine.kernels import compiled

LEAST_CHANCE = 1e-6  # what a score charges for an outcome that the model rules out


class Forecast(NamedTuple):
    """By row."""

    chance: np.ndarray  # of a click
    given_above: np.ndarray  # of a click, given the clicks above it


class Score(NamedTuple):
    log_likelihood: float  # the mean over pages of the mean over positions, given the clicks above
    perplexity: float  # the mean over positions, not given any click


def forecast(parameters: Parameters, pages: Pages) -> Forecast:
    result = Forecast(*np.empty((2, len(pages.pair))))
    _forecast(parameters, pages.arrays, _blank_page(pages.slots), result)
    return result


def examination_curve(parameters: Parameters, pages: Pages) -> np.ndarray:
    """Each position's mean chance of being examined, on a sample of these pages and at every position."""
    chosen = np.unique(np.linspace(0, len(pages) - 1, 2000).astype(np.int64))
    total = np.zeros(pages.slots)
    _add_attention(parameters, pages.arrays, chosen, _blank_page(pages.slots), total)
    return total / len(chosen)


def page_log_likelihoods(given_above: np.ndarray, pages: Pages) -> np.ndarray:
    """By page, per impression."""
    totals = np.add.reduceat(_log_likelihoods(given_above, pages), pages.starts[:-1])
    return totals / (np.maximum(pages.impressions, 1) if len(pages.impressions) else np.diff(pages.starts))


def score(chance: np.ndarray, given_above: np.ndarray, pages: Pages) -> Score:
    weights = pages.impressions if len(pages.impressions) else None
    shown = np.bincount(pages.position, weights)
    by_position = np.bincount(pages.position, _log_likelihoods(chance, pages))[shown > 0] / shown[shown > 0]
    mean = np.average(page_log_likelihoods(given_above, pages), weights=weights)
    return Score(float(mean), float(np.exp(-by_position).mean()))


def _blank_page(slots: int) -> Page:
    return Page(np.zeros(slots, np.int32), *np.zeros((3, slots)))


def _log_likelihoods(chance: np.ndarray, pages: Pages) -> np.ndarray:
    result = np.empty(len(chance))
    _fill_log_likelihoods(chance, pages.arrays, result)
    return result


@compiled
def _fill_log_likelihoods(chance: np.ndarray, pages: Arrays, result: np.ndarray) -> None:
    click, impressions = pages.click, pages.impressions
    for row in range(len(chance)):
        skips = (impressions[row] if len(impressions) else 1) - click[row]
        result[row] = skips * math.log(max(1 - chance[row], LEAST_CHANCE))
        if click[row]:
            result[row] += click[row] * math.log(max(chance[row], LEAST_CHANCE))


@compiled
def _forecast(parameters: Parameters, pages: Arrays, whole: Page, result: Forecast) -> None:
    (model, attraction), (starts, _, pair, position, click, _) = parameters, pages
    for number in range(len(starts) - 1):
        rows, slots = range(starts[number], starts[number + 1]), position[starts[number + 1] - 1] + 1
        page = Page(
            whole.slate[:slots], whole.rewards[:slots], whole.attraction[:slots], whole.attention[:slots]
        )
        for row in rows:
            slot = position[row]
            page.slate[slot], page.rewards[slot] = pair[row], click[row]
            page.attraction[slot] = attraction[pair[row]]
        attend(model, page)
        for row in rows:
            slot = position[row]
            result.chance[row] = min(page.attention[slot] * page.attraction[slot], 1.0)
            page.attraction[slot] = attraction[pair[row]]
        follow(model, page)
        for row in rows:
            slot = position[row]
            result.given_above[row] = min(page.attention[slot] * page.attraction[slot], 1.0)
            page.attraction[slot] = page.rewards[slot] = 0.0  # as a position that is not logged stays


@compiled
def _add_attention(
    parameters: Parameters, pages: Arrays, chosen: np.ndarray, page: Page, total: np.ndarray
) -> None:
    """A position that a page lacks keeps the item of the last page that had it."""
    (model, attraction), (starts, _, pair, position, _, _) = parameters, pages
    for number in chosen:
        for row in range(starts[number], starts[number + 1]):
            page.slate[position[row]], page.attraction[position[row]] = pair[row], attraction[pair[row]]
        attend(model, page)
        for slot in range(len(total)):
            total[slot] += page.attention[slot]
