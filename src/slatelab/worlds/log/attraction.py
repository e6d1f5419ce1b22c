"""A fitted world's attraction inside the loop."""

import math
from typing import NamedTuple

import numpy as np

from slatelab.engine.briefing import LoggedPages
from slatelab.engine.contract import Page, Reals, Visit
from slatelab.engine.kernels import kernel
from slatelab.engine.marks import prefetch
from slatelab.engine.memory import prefetch_stretch
from slatelab.worlds.attraction import add_to_logits
from slatelab.worlds.log.model.offers import (
    OMITTED,
    Design,
    Effects,
    Offers,
    add_choice,
    describe,
    set_log_odds,
)
from slatelab.worlds.traffic import AHEAD, Requests, row_of


class Fitted(NamedTuple):
    design: Design
    effects: Effects
    pages: LoggedPages  # by the visit's request, like the next
    like: np.ndarray  # the request of `design` that it stands for
    scores: np.ndarray  # the incumbent's, by row of `pages`
    assumed: np.ndarray  # by candidate: a factor that the study puts on attraction
    satisfaction: np.ndarray  # by candidate, for the click model to find in the cache
    traffic: Requests
    offers: Offers

    def attract(self, visit: Visit, page: Page, offsets: Reals) -> None:
        offers, request, size = self.offers, self.like[visit.request], len(page.slate)
        first, end = self.pages.starts[visit.request], self.pages.starts[visit.request + 1]
        shown, scores = self.pages.shown[first:end], self.scores[first:end]
        _prefetch_units(self, visit, page)
        describe(self.design, request, visit.group, page.slate, offers)
        for slot in range(size):
            offers.score[slot], page.attraction[slot] = OMITTED, self.assumed[offers.pair[slot]]
        for place in range(len(shown)):
            pair, score = shown[place], scores[place]
            for slot in range(size):
                offers.score[slot] = score if page.slate[slot] == pair else offers.score[slot]
        add_choice(self.design, request, size, offers)
        set_log_odds(self.design, self.effects, request, size, offers)
        for slot in range(size):
            odds = math.exp(min(offers.log_odds[slot], 30.0))
            page.attraction[slot] = min(page.attraction[slot] * odds / (1 + odds), 1.0)
        add_to_logits(page.attraction, offsets)

    def react(self, visit: Visit, page: Page) -> None:
        """Starts loading the next visits' requests: each step of a look-up a visit before the next."""
        design, starts, listed = self.design, self.pages.starts, self.design.listed
        if not self.traffic.key:
            return
        row = row_of(self.traffic, visit.number + AHEAD)
        prefetch(self.like, row)
        prefetch(starts, row)

        row = row_of(self.traffic, visit.number + 2)
        request = self.like[row]
        prefetch_stretch(self.pages.shown, starts[row], starts[row + 1])
        prefetch_stretch(self.scores, starts[row], starts[row + 1])
        prefetch(design.cut, request)
        prefetch(design.user, request)
        prefetch(design.by_request, request)
        prefetch(self.effects.level, request)
        prefetch(listed.starts, request)

        request = self.like[row_of(self.traffic, visit.number + 1)]
        prefetch(self.effects.tastes, design.user[request])
        if len(listed.starts):
            prefetch_stretch(listed.pair, listed.starts[request], listed.starts[request + 1])
            prefetch_stretch(listed.values, listed.starts[request], listed.starts[request + 1])


@kernel
def _prefetch_units(world: Fitted, visit: Visit, page: Page) -> None:
    design = world.design
    for pair in page.slate:
        unit = pair + visit.group * design.stride
        prefetch(world.effects.unit, unit)
        prefetch(world.effects.left_out, unit)
        prefetch(design.by_pair, pair)
        prefetch(design.vectors, pair)
        prefetch(world.assumed, pair)
        prefetch(world.satisfaction, pair)
