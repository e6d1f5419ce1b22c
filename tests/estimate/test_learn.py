import json

import numpy as np
import pytest
from scipy.optimize import check_grad

from slatelab.errors import InputError
from slatelab.estimate.off_policy.evaluate import evaluate
from slatelab.estimate.off_policy.logging_policy import LoggingPolicy
from slatelab.estimate.off_policy.options import LogOptions
from slatelab.estimate.poem import Objective, learn
from slatelab.logs.write import write_log

ATTRACTION, EXAMINATION = np.linspace(0.05, 0.75, 8), np.array([1, 0.5, 0.25])


@pytest.fixture(scope="module")
def log(make_log):
    rng = np.random.default_rng(0)
    slates = rng.random((12_000, 8)).argsort(axis=1)[:, :3]
    return make_log(
        slates,
        rng.random(slates.shape) < ATTRACTION[slates] * EXAMINATION,
        1 / 8,
        rng.integers(900, size=12_000),
    )


@pytest.mark.parametrize("candidates", ["query", "page"])
def test_the_gradient_is_that_of_the_bound(log, candidates):
    objective = Objective(LoggingPolicy.of(log.take(slice(0, 300)), candidates), LogOptions(clip=2.5))
    logits = np.random.default_rng(0).normal(size=8)
    error = check_grad(lambda x: objective.bound(x, 2.0)[0], lambda x: objective.bound(x, 2.0)[1], logits)
    assert error < 1e-3 * np.linalg.norm(objective.bound(logits, 2.0)[1])


def test_it_learns_the_best_slate_and_is_scored_only_on_other_pages(log, cli, tmp_path):
    path, out = write_log(log, tmp_path / "log.csv"), tmp_path / "policy.csv"
    held_out = json.loads(cli("learn", path, "--out", out, "--json").out)["held_out"]
    assert held_out["winner"] == "target"
    assert held_out["estimates"]["dr"]["mean"] == pytest.approx(ATTRACTION[::-1][:3] @ EXAMINATION, abs=0.1)
    again = evaluate(path, out)
    assert (again.pages, again.estimates["dr"].mean) == (
        3000,
        pytest.approx(held_out["estimates"]["dr"]["mean"]),
    )
    with pytest.raises(InputError, match="learned from all of"):
        evaluate(log.take(slice(0, 9000)), out)


def test_caution_resists_a_lucky_rare_row(make_log):
    """Item 2 was shown once, and clicked. Its weight alone would make it the best."""
    item = np.r_[2, np.arange(3999) % 2][:, None]
    clicks = np.r_[1, np.random.default_rng(0).random(3999) < np.array([0.1, 0.3])[item[1:, 0]]]
    log = make_log(item, clicks, np.where(item == 2, 1 / 4000, 0.5))
    reckless, careful = (
        learn(log, caution=caution, clip=1e6).probabilities.probability for caution in (0.0, 2.0)
    )
    assert (reckless.argmax(), careful.argmax()) == (2, 1)
    assert careful[1] > 0.9


def test_a_query_may_first_come_after_the_pages_that_are_learned_from(log):
    few = log.take(slice(0, 400))
    is_late = np.arange(400) >= 390
    item = np.where(is_late[few.page_of_row], few.item + 8, few.item).astype(np.int32)
    ids = {"item_ids": np.arange(16).astype(str).astype(object), "query_ids": np.array(["a", "b"], object)}
    learned = learn(few.with_columns({"query": is_late.astype(np.int32), "item": item} | ids), caution=1)
    assert learned.probabilities.groupby("query").probability.sum().tolist() == pytest.approx([1, 1])
