"""Late feedback in the storefront."""

import numpy as np
import pytest

from slatelab.policies import linucb, neural_linear
from slatelab.policies.deploy import NamedPolicy, deploy
from slatelab.worlds.storefront import SETTINGS
from slatelab.worlds.storefront.shoppers import REWARD

DAYS, VISITS = 4, 200


def stage_with(**delay):
    world = SETTINGS(products=300, visits_per_day=VISITS, dynamics={"delay": delay})
    return world.load().stage(1, 0, 0, DAYS)


def choices_of(driver):
    """The template of each visit."""
    shown = []
    while not driver.finished:
        driver.step(driver.visit + 1)
        shown.append(driver.run.page.slate[0])
    return np.array(shown)


def textbook_scores(features, rewards, shown, known):
    """LinUCB's scores at each visit, when it has heard of the first `known(visit)` visits."""
    arms, size = rewards.shape[1], features.shape[1]
    grams, moments, heard = np.tile(np.eye(size), (arms, 1, 1)), np.zeros((arms, size)), 0
    for number, x in enumerate(features):
        for past in range(heard, heard := max(known(number), 0)):
            grams[shown[past]] += np.outer(features[past], features[past])
            moments[shown[past]] += rewards[past, shown[past]] * features[past]
        gains = np.linalg.inv(grams) @ x
        yield (gains * moments).sum(axis=1) + 20 * np.sqrt(np.log(2 + heard) * gains @ x)


@pytest.mark.parametrize(
    ("delay", "known"),
    [
        ({}, lambda n: n),
        ({"nightly": True}, lambda n: n // VISITS * VISITS),
        ({"every_visits": 7, "lag_days": 0.25}, lambda n: n // 7 * 7 - VISITS // 4),
    ],
    ids=["at once", "nightly", "batches with a lag"],
)
def test_linucb_chooses_as_a_plain_loop_does_that_learns_late_from_money(delay, known):
    stage = stage_with(**delay)
    settings = linucb.SETTINGS(kind="linucb", features="estimated", ridge=1, alpha=20)
    driver = deploy(stage, NamedPolicy("ours", settings))
    shown, block, visits = choices_of(driver), stage.build(stage.key, DAYS * VISITS), np.arange(DAYS * VISITS)
    features, rewards = (
        block.features[:, stage.briefing.feature_sets["estimated"]],
        block.outcomes[..., REWARD],
    )

    def always_a_best_template(rewards, known):
        scores = np.array(list(textbook_scores(features, rewards, shown, known)))
        return np.allclose(scores[visits, shown], scores.max(axis=1), rtol=0, atol=1e-6)

    assert always_a_best_template(rewards, known)
    assert not always_a_best_template(rewards > 0, known)
    assert not always_a_best_template(rewards, lambda n: known(n) - 1)
    assert driver.run.tally.outcomes[..., REWARD].sum() == pytest.approx(rewards[visits, shown].sum())


def test_the_network_steers_nothing_until_the_logged_visits_have_been_heard():
    """It is trained ahead on rewards that have yet to arrive, so two networks must choose alike till then."""
    ours, other = (
        choices_of(deploy(stage_with(lag_days=1), NamedPolicy("ours", settings)))
        for settings in (
            neural_linear.SETTINGS(kind="neural_linear", logging_visits=300, epochs=2, layers=layers)
            for layers in ([8, 4], [16, 6])
        )
    )
    heard = 300 + VISITS
    assert np.array_equal(ours[:heard], other[:heard])
    assert np.bincount(ours[300:heard]) == pytest.approx(np.full(8, VISITS / 8), abs=4 * 4.7)
    assert not np.array_equal(ours[heard : heard + 10], other[heard : heard + 10])
