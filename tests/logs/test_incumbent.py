"""The audit says what a log shows of rankers whose knowledge is known."""

import numpy as np
import pandas as pd
import pytest

import slatelab
from slatelab.logs.personalisation import personalisation

PAGES, ITEMS, SLOTS, USERS, DAYS = 4000, 15, 4, 400, 4


def served(taste=0.0, jitter=0.0, drift=0.0, random=0.0, burst=1, seed=0):
    """The ranker has its own order for each query and day, and may add to it."""
    rng = np.random.default_rng(seed)
    user, query = (np.repeat(rng.integers(n, size=PAGES // burst), burst) for n in (USERS, 3))
    seconds = np.arange(PAGES) * DAYS * 86_400 // PAGES
    score = rng.normal(size=(3, DAYS, ITEMS))[query, seconds // 86_400]
    score += taste * rng.normal(size=(USERS, ITEMS))[user] + jitter * rng.normal(size=score.shape)
    score += drift * rng.normal(size=score.shape).cumsum(0)
    drawn = rng.random(PAGES) < random
    slates = np.argsort(-np.where(drawn[:, None], rng.random(score.shape), score))[:, :SLOTS]
    by_page = {
        "request_id": np.arange(PAGES),
        "user_id": user,
        "query": query,
        "timestamp": 1_704_067_200 + seconds,
        "randomised": drawn,
    }
    return pd.DataFrame({name: np.repeat(values, SLOTS) for name, values in by_page.items()}).assign(
        item_id=slates.ravel(),
        position=np.tile(np.arange(SLOTS), PAGES),
        click=(rng.random(slates.size) < 0.2).astype(int),
        score=np.take_along_axis(score, slates, 1).ravel(),
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("ranker", "found"),
    [
        ({}, "fixed"),
        ({"random": 0.2}, "fixed"),
        ({"jitter": 0.5}, "varies"),
        ({"jitter": 0.5, "burst": 4}, "varies"),
        ({"drift": 0.1, "jitter": 0.2, "burst": 4}, "varies"),  # a learner, whose users come in sessions
        ({"random": 1}, "varies"),
        ({"taste": 0.3}, "personal"),
        ({"taste": 0.5, "burst": 4}, "personal"),
        ({"taste": 0.5, "jitter": 0.5, "random": 0.1}, "personal"),
    ],
)
def test_personalisation(ranker, found, seed):
    assert personalisation(slatelab.read_log(served(**ranker, seed=seed))) == found


def test_pages_that_stop_early_are_still_fixed_and_unknown_users_are_never_personal():
    frame = served()
    assert personalisation(slatelab.read_log(frame[frame.position <= frame.request_id % 4])) == "fixed"
    assert personalisation(slatelab.read_log(served(taste=1).drop(columns="user_id"))) == "varies"


def wins(frame):
    (found,) = (q for q in slatelab.audit(frame).questions if q.question.startswith("Which policy wins"))
    return found


def test_a_log_with_no_trace_of_what_the_incumbent_knew_gets_the_cures():
    _, answer, why = wins(served(jitter=0.5).drop(columns=["randomised", "score"]))
    assert answer == "partly"
    for cure in "log the score", "log the candidates", "randomise a share", 'incumbent_knows = "query"':
        assert cure in why.lower()
    _, answer, why = wins(served(taste=1).drop(columns=["randomised", "score"]))
    assert (answer, "incumbent_knows" in why) == ("partly", False)  # the log contradicts that statement


def test_scores_and_random_pages_are_such_traces():
    frame = served(taste=1, random=0.1)
    share = frame.randomised.mean()
    unmarked = frame.assign(propensity=np.where(frame.randomised, 1 / ITEMS, 1)).drop(columns="randomised")
    assert wins(frame.drop(columns="randomised")).answer == "partly"  # for the shown items only
    for log, way in (frame, "column"), (unmarked, "propensities"):
        assert wins(log.drop(columns="score")).answer == "yes"
        audit = slatelab.audit(log)
        found = audit.to_dict()["incumbent"]
        assert (found["random_share"], found["random_found_by"]) == (pytest.approx(share), way)
        assert (found["scored_share"], found["personalisation"]) == (1, "personal")
        assert f"{100 * share:.3g}% of pages are random" in audit.incumbent.lines()[0]


def test_propensities_that_show_no_random_pages_are_no_such_trace():
    """The fitted world makes no other use of them, so the audit must not promise a narrow answer."""
    frame = served(taste=1).drop(columns=["randomised", "score"])
    frame["propensity"] = np.random.default_rng(0).uniform(0.1, 0.8, len(frame))
    assert wins(frame).answer == "partly"
