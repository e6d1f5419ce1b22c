"""Hidden worlds for the back-test with real tastes: MovieLens ratings (Harper and Konstan, 2015)."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.hidden_users import Case, Users
from benchmarks.serving import by_user, ids, log_frame, serve, some_click_model, visits

FOLDER = Path(__file__).parents[2] / "shared" / "data" / "movielens"
FILMS, ON_OFFER, SLOTS = 400, 80, 8
RANK, RIDGE, SWEEPS = 6, 5.0, 8


@cache
def most_rated():
    """Ratings, (users, films) with NaN for none, and each film's genres as columns of 0 and 1."""
    if not FOLDER.is_dir():
        raise SystemExit(
            f"the movielens suite needs ratings that the project may not redistribute, in {FOLDER}"
        )
    ratings = pd.read_csv(FOLDER / "ratings.csv.gz").pivot(index="userId", columns="movieId", values="rating")
    films = ratings.count().nlargest(FILMS).index
    genres = pd.read_csv(FOLDER / "movies.csv.gz", index_col="movieId").genres[films]
    return ratings[films].to_numpy(), genres.str.get_dummies().add_prefix("genre_")


def completed(rng, ratings, share):
    """Every rating, as predicted from this share of the known ones by alternating least squares."""
    known = np.isfinite(ratings) & (rng.random(ratings.shape) < share)
    level = ratings[known].mean()
    residual = np.where(known, ratings - level, 0)
    by_film = residual.sum(axis=0) / (known.sum(axis=0) + RIDGE)
    residual -= known * by_film
    by_rater = residual.sum(axis=1, keepdims=True) / (known.sum(axis=1, keepdims=True) + RIDGE)
    residual -= known * by_rater
    films = rng.normal(0, 0.3, (ratings.shape[1], RANK))
    for _ in range(SWEEPS):
        raters = _ridge(known, residual, films)
        films = _ridge(known.T, residual.T, raters)
    return level + by_film + by_rater + raters @ films.T


def _ridge(known, residual, others):
    gram = np.tensordot(known, others[:, :, None] * others[:, None], 1) + RIDGE * np.eye(RANK)
    return np.linalg.solve(gram, (residual @ others)[..., None])[..., 0]


def movielens(seed, evidence, pages, explore):
    """Tastes are a factor model of all the ratings. Each ranker is another, fitted to a part of them."""
    rng, (ratings, genres) = np.random.default_rng([seed, 14]), most_rated()
    films, request = rng.choice(FILMS, ON_OFFER, replace=False), np.arange(pages)
    stars, own, rival = (
        completed(rng, ratings, share).take(films, axis=1) for share in (1, *rng.uniform(0.2, 0.9, 2))
    )
    user = visits(rng, np.sqrt(np.isfinite(ratings).sum(axis=1)), pages)
    appeal = np.full((1, ON_OFFER), rng.uniform(0.3, 0.6))
    users = Users(some_click_model(rng, SLOTS, ON_OFFER), appeal, expit(2.5 * (stars - 4.5)), user)

    served = serve(rng, own[user] + rng.normal(0, 0.1, (pages, ON_OFFER)), SLOTS, explore)
    catalogue = pd.DataFrame({"item_id": ids("i", np.arange(ON_OFFER))})
    files = {
        "path": log_frame(served, users.click(request, 0 * request, served.item, seed), evidence, user),
        "candidates": catalogue,
        "item_features": catalogue.join(genres.iloc[films].reset_index(drop=True)),
    }
    return Case(users, served.randomised, files, by_user(rival, user))
