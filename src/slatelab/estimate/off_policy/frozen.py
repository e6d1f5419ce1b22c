"""A policy as a target: it learns from a log's earlier pages, and is then asked what it would show."""

from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from slatelab.clicks.state import attend
from slatelab.engine.briefing import LoggedPages
from slatelab.engine.contract import (
    FREEZING,
    Day,
    Ids,
    Page,
    Policy,
    Reals,
    Visit,
    page_for,
    select,
    update,
    wake,
    with_memo,
    with_visitor,
)
from slatelab.engine.kernels import kernel
from slatelab.engine.random import Key, child
from slatelab.errors import InputError
from slatelab.estimate.off_policy.logging_policy import LoggingPolicy, is_gapless
from slatelab.estimate.off_policy.target import Menu, Target
from slatelab.logs.log import number_keys
from slatelab.policies.deploy import NamedPolicy, deploy
from slatelab.policies.propensities import Propensities
from slatelab.worlds.attraction import Truth, attract
from slatelab.worlds.contract import Stage

_DRAWS, _LEAST_DRAWS = 100_000, 4  # slates that show what a policy does: in all, and for any one page


class Shadow(NamedTuple):
    """Serves the logged pages, with a policy behind it, for which time stands still from the cut on."""

    inner: Policy
    pages: LoggedPages  # by visit
    cut: int
    day: int  # on which it is frozen
    drawn: np.ndarray  # (visits from the cut, draws, slots): its slates, with -1 past a page's end
    truth: Truth | None
    expected: np.ndarray  # one sum: their expected clicks; empty without the truth
    page: Page  # scratch

    def wake(self, day: Day) -> None:
        if day.number < self.day:
            wake(self.inner, day)

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        if visit.number < self.cut:
            select(self.inner, visit, slate, key)  # as in a study, though its slate is not the one shown
        else:
            _draw(self, visit, key)
        first, end = self.pages.starts[visit.number], self.pages.starts[visit.number + 1]
        for slot in range(min(end - first, len(slate))):
            slate[slot] = self.pages.shown[first + slot]

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        if visit.number < self.cut:
            update(self.inner, visit, slate, rewards)


@kernel
def _draw(shadow: Shadow, visit: Visit, key: Key) -> None:
    if visit.number == shadow.cut:
        wake(shadow.inner, Day(shadow.day, FREEZING, visit.candidates[:0], visit.candidates[:0]))
    page, drawn = page_for(visit, shadow.page), shadow.drawn[visit.number - shadow.cut]
    asked = with_memo(with_visitor(visit, visit.number, shadow.day, visit.user), visit.memo, False)
    for draw in range(len(drawn)):
        select(shadow.inner, asked, page.slate, child(key, draw))
        if len(shadow.expected):
            attract(shadow.truth, visit, page, page.rewards[:0])  # type: ignore[arg-type]
            attend(shadow.truth, page)
        for slot in range(visit.slots):
            drawn[draw, slot] = page.slate[slot]
            if len(shadow.expected):
                shadow.expected[0] += page.attention[slot] * page.attraction[slot]


def frozen_target(
    stage: Stage, policy: NamedPolicy, whole: LoggingPolicy, cut: int, last_day: int, with_truth: bool = False
) -> tuple[Target, float]:
    """The target on the pages from `cut`, and if asked for, its true expected clicks on each of them.

    The stage's visits are the log's pages, and `last_day` is that of the last one before the cut.
    """
    log, later, slots = whole.log, whole.take(slice(cut, None)), stage.briefing.slots
    if cut and whole.has_slates and not is_gapless(log.take(slice(0, cut))):
        raise InputError(f"{log.name}: a policy learns from whole pages, and some skip positions")
    driver, pages = deploy(stage, policy, off_policy=cut > 0), later.log.pages
    drawn = np.full((pages, max(_DRAWS // pages, _LEAST_DRAWS), slots), -1, np.int32)
    shadow = Shadow(
        driver.run.policy,
        LoggedPages(log.starts, whole.pairs.of_row),
        cut,
        last_day + 1,
        drawn,
        cast(Truth, driver.run.world) if with_truth else None,
        np.zeros(int(with_truth)),
        Page.empty(slots),
    )
    replace(driver, run=driver.run._replace(policy=shadow)).play()
    pooled = policy.settings.is_impersonal and stage.briefing.whole_queries
    target = _tally(later, drawn, later.log.query if pooled else np.arange(pages))
    return target, shadow.expected.sum() / drawn[..., 0].size


def _tally(later: LoggingPolicy, drawn: np.ndarray, context: np.ndarray) -> Target:
    """Pages with the same context share their draws."""
    page, _, slot = np.nonzero(drawn[..., : later.slots] >= 0)
    width, slots = np.int64(len(later.pairs.item)), later.slots
    context_of = context[page].astype(np.int64)
    keys, entry = number_keys(
        context_of * width + drawn[..., :slots][drawn[..., :slots] >= 0], int(context.max() + 1) * int(width)
    )
    counts = np.bincount(entry * np.int64(slots) + slot, minlength=len(keys) * slots).reshape(-1, slots)
    totals = np.bincount(context_of * slots + slot, minlength=(context.max() + 1) * slots).reshape(-1, slots)
    menu = Menu(context, keys // width, later.pairs.item[keys % width])
    shares = counts / np.maximum(totals, 1)[menu.context]
    return Target(later.log, later.pairs, menu, Propensities(np.arange(len(keys)), shares))
