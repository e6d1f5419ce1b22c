"""A log as the fit reads it: its requests, what each offered and showed, and its features."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from slatelab.clicks.fitting.split import Split, split_of
from slatelab.engine.tables import Tables
from slatelab.errors import InputError
from slatelab.logs.candidates import Listed
from slatelab.logs.log import DAY, Log, Pairs
from slatelab.logs.randomisation import random_pages, shuffled_pages
from slatelab.worlds.log.model.choices import Choices
from slatelab.worlds.log.model.likelihood import Observed
from slatelab.worlds.log.requests import logged_requests, logged_tables
from slatelab.worlds.log.retrieval import are_from_fewer
from slatelab.worlds.log.segments import Segments
from slatelab.worlds.offers import Described, offer_by_query, offer_by_request

_FEWEST_OWN = 0.02  # of the pages. With fewer, the random or shuffled ones are the incumbent's
_MOST_UNITS = 4_000_000  # for each segment to have its own pairs
_MOST_PERIODS, _CLICKS_TO_FORECAST = 28, 2000


@dataclass(frozen=True)
class Evidence:
    """What is by page or by row runs through `train`, and then `held_out`."""

    train: Log
    held_out: Log
    log: Log  # both
    split: Split
    segments: Segments
    tables: Tables
    choices: Choices
    on_offer: np.ndarray  # by pair
    all_random: bool  # the log has no incumbent but chance

    @staticmethod
    def of(train: Log, held_out: Log, listed: Listed | None) -> "Evidence":
        split, logs = split_of(train, held_out, listed and listed[:2]), (train, held_out)
        segments, count = Segments.of(*logs), len(split.item)
        pairs = Pairs(split.query, split.item, np.append(split.train.pair, split.held_out.pair), split.starts)
        requests, pages = logged_requests(logs, pairs, segments.group)
        lists = [Described.of_lists(listed, split.listed, count)] if listed else []
        tables = logged_tables(
            logs, pairs, requests, np.array(segments.names, object) if segments.names else None, *lists
        )
        by_request = listed is not None and listed.request is not None
        if train.impressions is not None and (tables.named("request", "offer") or by_request):
            raise InputError(f"{train.name} holds counts, so nothing can be given by request")

        if (
            tables.today is not None and not by_request
        ):  # every request may have any item, however late it came
            tables = replace(tables, today=np.full_like(tables.today, tables.today.max()))
        on_offer = ~np.isin(split.query, split.query[split.listed])  # a query with no list offers all
        on_offer[split.listed] = True
        if listed and listed.request is not None:
            offers = offer_by_request(requests, pages.shown, listed.request, split.listed)
        else:
            offers = offer_by_query(requests, split.starts, np.flatnonzero(on_offer))
        whole = train.followed_by(held_out)
        weight = np.ones(whole.pages) if whole.impressions is None else whole.impressions * 1.0
        random = random_pages(whole)
        shuffled, all_random = shuffled_pages(whole) & ~random, bool(random.mean() > 1 - _FEWEST_OWN)
        stride = count * (1 < len(segments.names) <= _MOST_UNITS // count)
        shown = split.query, split.item, whole.position, weight, random & (not all_random), shuffled
        choices = Choices(requests, offers, pages, *shown, split.train.whole, by_request, stride)
        return Evidence(train, held_out, whole, split, segments, tables, choices, on_offer, all_random)

    @cached_property
    def served(self) -> np.ndarray:
        """The requests whose page is the incumbent's own."""
        own = ~(self.choices.random | self.choices.shuffled)
        return np.flatnonzero(own if own.mean() >= _FEWEST_OWN else ~self.choices.random)

    @cached_property
    def unseen(self) -> np.ndarray:
        """By pair: no page showed it."""
        return np.bincount(self.choices.pages.shown, minlength=self.choices.pairs) == 0

    @cached_property
    def retrieval_is_hidden(self) -> bool:
        """Whether the random pages show that requests had fewer candidates than are on offer."""
        random = self.choices.random | self.all_random
        return not self.choices.by_request and are_from_fewer(
            self.log, self.choices, random, self.on_offer & ~self.unseen
        )

    @cached_property
    def period(self) -> np.ndarray:
        """By page: its day, or a like stretch of a short or long log.

        The last one holds enough clicks to forecast from, and the held-out pages have it too.
        """
        if self.train.time is None or self.log.time is None or not (span := np.ptp(self.train.time)):
            return np.zeros(self.log.pages, np.int64)
        length = DAY * np.ceil(span / DAY / _MOST_PERIODS) if span >= 4 * DAY else span / 7
        enough = min(self.held_out.pages, _CLICKS_TO_FORECAST * self.train.pages // self.train.click.sum())
        last = self.train.time[-max(min(enough, self.train.pages // 3), 1)]
        return np.unique(np.minimum(self.log.time, last) // length, return_inverse=True)[1]

    def observed(self, score: np.ndarray, columns: np.ndarray) -> Observed:
        """`score` is by row, and `columns` by page."""
        choices, request = self.choices, np.arange(self.log.pages)
        by_page = request, self.segments.group, choices.random, choices.shuffled, choices.weight, columns
        return Observed(
            choices.pages.starts, *by_page, choices.pages.shown, choices.position, self.log.click, score
        )
