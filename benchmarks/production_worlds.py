"""Hidden worlds for the back-test whose incumbent knows the visitor, learns, or ranks what was retrieved."""

import numpy as np
import pandas as pd

from benchmarks.click_logs import click_model
from benchmarks.hidden_users import Case, Users
from benchmarks.serving import (
    DAYS,
    Pages,
    by_request,
    by_user,
    ids,
    log_frame,
    serve,
    some_click_model,
    visits,
)

GENRES = 6


class Genres:
    """Each visitor splits their interest among the genres. A ranker has seen a few of their past choices."""

    def __init__(self, rng, visitors, items, concentration):
        self.rng, self.concentration, self.genre = rng, concentration, np.arange(items) % GENRES
        self.interest = rng.dirichlet(np.full(GENRES, concentration), visitors)
        self.strength = rng.uniform(0.4, 0.85)  # the part of liking that follows interest

    def liking(self, interest):
        return (1 - self.strength + self.strength * GENRES * interest).take(self.genre, axis=1)

    def guess(self):
        """(visitors, items): expected liking, after one to six choices."""
        choices = self.rng.multinomial(self.rng.integers(1, 7), self.interest) + self.concentration
        return self.liking(choices / choices.sum(axis=1, keepdims=True))


def blur(rng, values, spread):
    return values * rng.lognormal(0, spread, values.shape)


def personalised(seed, knows, evidence, layout, pages, explore):
    """The incumbent knows each user's lasting "tastes", or each visit's "intent", which no id reveals."""
    rng, items, people = np.random.default_rng([seed, 11]), 48, pages // 12
    user, request = visits(rng, rng.lognormal(0, 1, people), pages), np.arange(pages)
    lasting, appeal = knows == "tastes", rng.gamma(4, rng.uniform(0.015, 0.03), (1, items))
    genres = Genres(rng, people, items, 0.6) if lasting else Genres(rng, pages, items, 0.15)
    if layout == "grid":  # three rows of four: the eye starts each row afresh, and favours its middle
        curve = np.outer(rng.uniform(0.45, 0.75) ** np.arange(3), [0.85, 1, 0.75, 0.5]).ravel()
        slots, clicks = 12, click_model("pbm", 12, items, examination=curve.tolist())
    else:
        slots, clicks = 6, some_click_model(rng, 6, items)
    users = Users(clicks, appeal, genres.liking(genres.interest), user if lasting else request)

    own, rival = (blur(rng, appeal, rng.uniform(0.15, 0.6)) * genres.guess() for _ in range(2))
    served = serve(rng, blur(rng, own[users.visitor], 0.2), slots, explore)
    log = log_frame(served, users.click(request, 0 * request, served.item, seed), evidence, user)
    return Case(
        users, served.randomised, {"path": log}, by_user(rival, user) if lasting else by_request(rival)
    )


def learning(seed, learner, pages, explore):
    """The incumbent starts from nothing, and counts its own clicks with no regard to position.

    A "bandit" samples from its counts, which it updates eight times a day. A "nightly" ranker shows the best
    rates so far, and a "nightly personal" one weighs them by the genres that each user has clicked.
    """
    rng, queries, items, slots, people = np.random.default_rng([seed, 12]), 4, 30, 5, pages // 25
    user, query = visits(rng, rng.lognormal(0, 0.8, people), pages), rng.integers(queries, size=pages)
    appeal = blur(rng, np.tile(rng.gamma(5, rng.uniform(0.015, 0.03), items), (queries, 1)), 0.35)
    genres = Genres(rng, people, items, 0.8)
    users = Users(some_click_model(rng, slots, appeal.size), appeal, genres.liking(genres.interest), user)

    hits, shows, liked = np.ones(appeal.shape), np.full(appeal.shape, 12.0), np.ones((people, GENRES))
    batches, clicks = [], []
    for batch in np.array_split(np.arange(pages), DAYS * (8 if learner == "bandit" else 1)):
        who, asked = user[batch], query[batch]
        if learner == "bandit":
            scores = rng.beta(hits[asked], (shows - hits)[asked])
        else:
            scores = blur(rng, (hits / shows)[asked], 0.05)
        if learner == "nightly personal":
            scores *= liked[who][:, genres.genre]
        batches.append(served := serve(rng, scores, slots, explore))
        clicks.append(click := users.click(batch, asked, served.item, int(rng.integers(2**31))))
        np.add.at(hits, (asked[:, None], served.item), click)
        np.add.at(shows, (asked[:, None], served.item), 1)
        np.add.at(liked, (who[:, None], genres.genre[served.item]), click)

    served = Pages(*map(np.concatenate, zip(*batches, strict=True)))
    log = log_frame(served, np.concatenate(clicks), user=user, query=query)
    rival = blur(rng, appeal.mean(axis=0), rng.uniform(0.15, 0.6)) * genres.guess()
    return Case(users, served.randomised, {"path": log}, by_user(rival, user))


def retrieval(seed, evidence, pages, explore):
    """A shop's search. A request gets the 12 to 20 of its query's matches that are in stock.

    Shoppers like prices near their own budget, and both rankers have an estimate of that budget.
    """
    rng, queries, items, slots, people = np.random.default_rng([seed, 13]), pages // 8, 600, 8, pages // 6
    user = visits(rng, rng.lognormal(0, 1, people), pages)
    query = visits(rng, (np.arange(queries) + 3.0) ** -1.2, pages)
    brand, stars, price = (
        rng.integers(12, size=items),
        rng.uniform(2.5, 5, items),
        rng.lognormal(3, 0.7, items),
    )
    merit = blur(rng, rng.gamma(8, 1 / 8, 12)[brand] * np.where(stars > 4, 1.3, 0.8), 0.25)
    match = rng.random((queries, 1)) - rng.random(items)  # queries and items lie on a ring of topics
    match = np.exp(-30 * np.abs(match - match.round()))
    appeal = rng.uniform(0.2, 0.35) * match * merit * rng.beta(3, 2, match.shape)
    budget, width = rng.lognormal(3, 0.6, people), rng.uniform(0.5, 1)

    def liking(budget):
        return 0.3 + 1.4 / (1 + (np.log(price / budget[:, None]) / width) ** 2)

    users = Users(some_click_model(rng, slots, appeal.size), appeal, liking(budget), user)
    offers = rng.permuted(np.argsort(-match, axis=1)[query, :25], axis=1)[:, :20]
    in_stock, pair = np.arange(20) < rng.integers(12, 21, (pages, 1)), (query[:, None], offers)

    def ranker():
        personal = liking(blur(rng, budget, rng.uniform(0.2, 1)))[user[:, None], offers]
        return np.where(in_stock, blur(rng, appeal, rng.uniform(0.3, 0.9))[pair] * personal, -np.inf)

    served = serve(rng, own := ranker(), slots, explore, offers)
    candidates = by_request(own, offers).assign(match=blur(rng, match, 0.3)[pair][in_stock])
    described = {
        "item_id": ids("i", np.arange(items)),
        "brand": ids("b", brand),
        "stars": stars,
        "price": price,
    }
    files = {
        "path": log_frame(
            served, users.click(np.arange(pages), query, served.item, seed), evidence, user, query
        ),
        "candidates": candidates if evidence == "scores" else candidates.drop(columns="score"),
        "item_features": pd.DataFrame(described),
    }
    return Case(users, served.randomised, files, by_request(ranker(), offers))
