"""The classic shop against its published check values, each a mean over 16 worlds with its standard error."""

import numpy as np
import pytest

from slatelab.policies import linear_thompson, linucb, template
from slatelab.worlds.storefront import SETTINGS
from tests.playing import play_run

pytestmark = pytest.mark.slow

WORLDS, REPEATS = 32, 3
STATIC = {  # GMV and its error; reward, CM2, orders; GMV of pl_lover, premium and litter_heavy
    "neutral": (4.93, 0.03, 5.36, 0.49, 0.43, 4.6, 18.5, 3.9),
    "positive_cm2": (4.75, 0.03, 5.12, 0.59, 0.40, 4.4, 18.9, 3.2),
    "private_label": (6.48, 0.04, 7.07, 0.60, 0.57, 11.5, 13.4, 6.4),
    "popular": (4.52, 0.10, 4.78, 0.51, 0.35, 4.2, 18.7, 2.6),
    "premium": (7.22, 0.03, 7.68, 0.76, 0.36, 5.5, 31.0, 4.8),
    "budget": (2.89, 0.02, 3.28, 0.27, 0.46, 3.4, 8.3, 3.1),
    "discount": (4.62, 0.08, 5.02, 0.45, 0.39, 4.2, 18.2, 3.3),
    "strategic": (3.98, 0.03, 4.85, -0.12, 0.43, 4.9, 11.2, 4.2),
}
LAB = {
    ("linucb", "simple"): (6.19, 0.09),
    ("linear_thompson", "simple"): (6.17, 0.08),
    ("linucb", "oracle"): (7.87, 0.05),
    ("linear_thompson", "oracle"): (7.86, 0.06),
    ("linucb", "estimated"): (7.73, 0.06),
    ("linear_thompson", "estimated"): (7.79, 0.09),
}
BANDITS = {"linucb": linucb.SETTINGS, "linear_thompson": linear_thompson.SETTINGS}


@pytest.fixture(scope="module")
def runs():
    policies = {name: template.SETTINGS(kind="template", template=name) for name in STATIC}
    policies |= {kind: settings(kind=kind) for kind, settings in BANDITS.items()}
    for kind, features in LAB:
        for seed in range(REPEATS):
            policies[kind, features, seed] = BANDITS[kind](
                kind=kind, features=features, preset="lab", seed=seed
            )
    world = SETTINGS().load()
    return [play_run(world, policies, seed=1, run=run, draw=run, days=20) for run in range(WORLDS)]


def agrees(values, expected, its_error=None, rounding=0.005):
    """Within 3 standard errors of the difference. An unpublished error is that of 16 such worlds."""
    spread = np.std(values, ddof=1)
    error = np.hypot(spread / np.sqrt(len(values)), its_error or spread / 4)
    return abs(np.mean(values) - expected) <= 3 * error + rounding


@pytest.mark.parametrize("name", STATIC)
def test_static_templates(runs, name):
    gmv, error, *others = STATIC[name]
    overall = {metric: [run[name].overall[metric] for run in runs] for metric in runs[0][name].overall}
    by_segment = np.array([run[name].grouped["gmv"][:4] for run in runs]).T
    assert agrees(overall["gmv"], gmv, error)
    assert not agrees(1.12 * np.array(overall["gmv"]), gmv, error)
    for metric, expected in zip(("reward", "cm2", "orders"), others[:3], strict=True):
        assert agrees(overall[metric], expected), metric
    for values, expected in zip(by_segment[1:], others[3:], strict=True):
        assert agrees(values, expected, rounding=0.05)
    assert by_segment[0].mean() < 0.01


@pytest.mark.parametrize(("kind", "features"), LAB)
def test_lab_presets(runs, kind, features):
    gmv = [np.mean([run[kind, features, seed].overall["gmv"] for seed in range(REPEATS)]) for run in runs]
    assert agrees(gmv, *LAB[kind, features])


@pytest.mark.parametrize(("kind", "least"), [("linear_thompson", 8.7), ("linucb", 8.5)])
def test_untuned_bandits_come_near_the_ceiling(runs, kind, least):
    assert np.mean([run[kind].overall["gmv"] for run in runs]) >= least
    final = np.sum([run[kind].details["final_choices"][1:4] for run in runs], axis=0)
    assert [list(STATIC)[best] for best in final.argmax(axis=1)] == [
        "private_label",
        "premium",
        "private_label",
    ]


def test_regret_is_the_reward_lost_to_the_best_template_of_each_segment(runs):
    run = runs[0]
    visits = run["premium"].grouped["visits"][:4]
    best = np.max([run[name].grouped["reward"][:4] for name in STATIC], axis=0) @ visits / visits.sum()
    for name in STATIC:
        assert run[name].overall["regret"] == pytest.approx(best - run[name].overall["reward"])
        assert run[name].details["window_regret"].sum() == pytest.approx(20_000 * run[name].overall["regret"])


def test_final_figures_cover_the_last_fifth(runs):
    measures = runs[0]["linucb"]
    assert measures.overall["final_gmv"] == pytest.approx(measures.daily["gmv"][16:].mean())
    assert measures.overall["final_reward"] == pytest.approx(measures.details["window_reward"][40:].mean())
