"""Trust bias, against its closed form and a planted value."""

import json

import numpy as np
import pytest

import slatelab
from benchmarks.click_logs import click_model, clicked_log, shuffled_log
from slatelab.clicks.fit import fit
from slatelab.clicks.fitting.forecast import forecast
from slatelab.logs.write import write_log
from slatelab.worlds.feed import FeedSettings


@pytest.mark.parametrize(
    ("settings", "rates"),
    [
        ({"trust": 0.6}, [0.6, (0.5 + 0.5 * 0.3) / 2, 1 / 3]),
        ({"examination": [0.5, 1, 1], "eps_plus": [1, 0.9, 0.7], "eps_minus": 0.1}, [0.05, 0.5, 0.7]),
    ],
)
def test_click_rates_have_their_closed_form(settings, rates):
    model, slates = click_model("trust", 3, 3, **settings), np.tile(np.arange(3), (100_000, 1))
    log = clicked_log(model, np.array([[0, 0.5, 1]]), np.zeros(len(slates), int), slates)
    assert log.click.reshape(-1, 3).mean(axis=0) == pytest.approx(rates, abs=0.005)


def test_a_feeds_clicks_and_regret_have_their_closed_form():
    world = {"kind": "feed", "users": 300, "items": 12, "slate": 3, "seed": 1}
    world["clicks"] = {"model": "trust", "trust": 0.5}
    tastes = FeedSettings.model_validate(world).load().stage(1, 0, 0, 1).start()[0].attraction
    means, position = tastes.attractions(np.arange(12), 300).mean(axis=1), np.arange(1, 4)

    def clicks(attraction):
        return np.sum((attraction + (1 - attraction) * 0.5 / position) / position)

    result = slatelab.run({"runs": 20, "world": world, "policies": {"r": {"kind": "random"}}}, workers=1)
    found = result.summary["cells"][0]["policies"]["r"]
    assert found["clicks"]["mean"] == pytest.approx(clicks(means.mean()), abs=0.005)
    best = clicks(np.sort(means)[:-4:-1])
    assert found["regret"]["mean"] == pytest.approx(best - clicks(means.mean()), abs=0.002)


@pytest.mark.parametrize("queries", [1, 200])
@pytest.mark.parametrize("trust", [0.0, 0.15, 0.65])
def test_the_fit_recovers_a_planted_trust(trust, queries):
    log, truth, _ = shuffled_log("trust", pages=80_000, queries=queries, trust=trust)
    result = fit(log, "trust")
    assert result.converged
    assert result.posterior.named["trust"] == pytest.approx(trust, abs=0.03)
    assert result.examination == pytest.approx(truth.examination, abs=0.02)
    assert result.predicted_clicks == pytest.approx(result.observed_clicks, rel=0.02)
    gain = result.log_likelihood - fit(log, "pbm").log_likelihood
    assert gain > (5e-4 if trust > 0.5 else -1e-4)


def test_draws_spread_as_widely_as_the_fit_errs():
    errors, pair_errors = [], []
    for seed in range(40):
        log, _, attraction = shuffled_log("trust", seed=seed, trust=0.3)
        posterior = fit(log, "trust", holdout=0).posterior
        draws = [posterior.draw(seed, number) for number in range(20)]
        trusts, pairs = [draw.clicks.eps_minus[0] for draw in draws], [draw.attraction for draw in draws]
        errors.append((np.mean(trusts) - 0.3) / np.std(trusts, ddof=1))
        pair_errors.append((np.mean(pairs, axis=0) - attraction[0]) / np.std(pairs, axis=0, ddof=1))
    assert np.mean(np.square(errors)) ** 0.5 == pytest.approx(1.05, abs=0.3)
    assert np.mean(np.square(pair_errors)) ** 0.5 == pytest.approx(1.05, abs=0.2)


def test_clicks_above_change_no_forecast():
    result = fit(shuffled_log("trust")[0], "trust")
    chance, given_above = forecast(result.posterior.best, result.split.held_out)
    assert given_above == pytest.approx(chance)


def test_the_command_fits_it(cli, tmp_path):
    path = write_log(shuffled_log("trust", pages=20_000, trust=0.4)[0], tmp_path / "log.parquet")
    found = json.loads(cli("fit", path, "--model", "trust", "--json").out)
    assert found["parameters"] == pytest.approx({"trust": 0.4}, abs=0.04)
