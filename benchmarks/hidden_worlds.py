"""Hidden worlds for the back-test whose incumbent is fixed, and ignores the visitor."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from benchmarks.click_logs import click_model, clicked_log, ranked_pages
from benchmarks.hidden_users import Case, Users
from slatelab.clicks.state import attend, browse
from slatelab.engine.random import child, uniform
from slatelab.logs.write import to_frame

MODELS = ("pbm", "cascade", "dcm", "dbn", "ubm", "ccm")
MISFITS = ("trust", "two tastes", "rivalry", "drift")
SLOTS = 5


class Misfit(NamedTuple):
    """Users whom no fitted model describes. At most one of the three is on."""

    inner: Any
    trust: float  # of a click on anything that is examined, at the top; it falls with position
    tastes: np.ndarray  # by pair: half the users add this share of attraction, and half take it away
    rivalry: float  # each item loses attraction to the others on its page

    def browse(self, page, key):
        total, sign = 0.0, 1.0 if uniform(child(key, 0)) < 0.5 else -1.0
        for slot in range(len(page.slate)):
            total += page.attraction[slot]
        for slot in range(len(page.slate)):
            own = page.attraction[slot]
            own *= (1 + sign * self.tastes[page.slate[slot]]) / (1 + self.rivalry * (total - own))
            page.attraction[slot] = min(own + (1 - own) * self.trust / (1 + slot), 1.0)
        browse(self.inner, page, child(key, 1))

    def attend(self, page):
        attend(self.inner, page)


@dataclass
class Hidden:
    kind: str  # a click model, or a misfit
    explore: float
    clicks: Any
    attraction: np.ndarray  # (queries, items), from the end of the log on
    log: Any

    @staticmethod
    def draw(seed, kind, pages, explore):
        """The incumbent ranks by a noisy view of the truth, and a page is random with chance `explore`."""
        rng = np.random.default_rng([seed, 7])
        queries, items = ((1, 100), (5, 30), (20, 15))[rng.integers(3)]
        quality = rng.normal(rng.uniform(-2.5, -1), rng.uniform(0.4, 0.9), (queries, items))
        view = quality + rng.normal(0, quality.std() * rng.uniform(0.4, 1.5), quality.shape)
        query = rng.integers(queries, size=pages)
        slates, randomised = ranked_pages(rng, view, query, SLOTS, explore, jitter=0.15)

        model = kind if kind in MODELS else "cascade" if kind == "two tastes" else "pbm"
        settings = {"steepness": rng.uniform(0.4, 1.4)} if model == "pbm" else {}
        clicks = click_model(model, SLOTS, quality.size, seed, **settings)
        if kind in MISFITS:
            tastes = rng.choice([-0.9, 0.9], quality.size) * (kind == "two tastes")
            clicks = Misfit(clicks, 0.15 * (kind == "trust"), tastes, 1.0 * (kind == "rivalry"))
        log = clicked_log(clicks, expit(quality), query, slates, seed, randomised=randomised)
        if kind == "drift":  # qualities move two thirds of the way through the log
            quality = (
                quality.mean()
                + 0.7 * (quality - quality.mean())
                + 0.71 * rng.normal(0, quality.std(), quality.shape)
            )
            late = 2 * log.rows // 3
            log.click[late:] = clicked_log(clicks, expit(quality), query, slates, seed).click[late:]
        return Hidden(kind, explore, clicks, expit(quality), log)


def impersonal(seed, kind, pages, explore):
    hidden = Hidden.draw(seed, kind, pages, explore)
    log, alike = hidden.log, np.ones((1, hidden.attraction.shape[1]))
    users = Users(hidden.clicks, hidden.attraction, alike, np.zeros(pages, int))
    return Case(users, log.randomised, {"path": to_frame(log).assign(request_id=log.page_of_row)})
