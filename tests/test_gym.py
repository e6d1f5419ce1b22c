import numpy as np
import pytest

import slatelab
from slatelab import InputError

gymnasium = pytest.importorskip("gymnasium")

from gymnasium.utils.env_checker import check_env  # noqa: E402

from slatelab.gym import make  # noqa: E402

FEED = {"kind": "feed", "users": 20, "items": 30, "slate": 5}


def episode(env, act, seed=None):
    observation, _ = env.reset(seed=seed)
    rewards, over = [], False
    while not over:
        observation, reward, _, over, info = env.step(act(observation))
        assert observation in env.observation_space
        rewards.append(reward)
    return rewards, info["metrics"]


@pytest.fixture
def log_world(tmp_path):
    rng = np.random.default_rng(0)
    rows = [
        f"{page},q{page % 2},{page % 2}-{item},{position},{int(rng.random() < 0.4 / position)}"
        for page in range(300)
        for position, item in enumerate(rng.permutation(6)[:3], 1)
    ]
    (tmp_path / "log.csv").write_text("\n".join(["request_id,query,item_id,position,click", *rows]))
    return {"kind": "log", "path": tmp_path / "log.csv", "visits_per_day": 20, "clicks": {"model": "pbm"}}


@pytest.mark.filterwarnings("error::UserWarning:gymnasium")
@pytest.mark.parametrize("actions", ["slate", "scores"])
def test_gymnasiums_checker_passes(log_world, actions):
    for world in (FEED, {"kind": "storefront", "visits_per_day": 20}, log_world):
        env = make({"days": 2, "world": world}, actions=actions)
        check_env(env.unwrapped)
        assert len(episode(env, lambda _, env=env: env.action_space.sample(), seed=1)[0]) == 40


def test_episodes_are_the_runs_of_a_study_across_blocks_of_visits():
    table = {"seed": 7, "runs": 2, "days": 3, "world": {"kind": "storefront", "visits_per_day": 1500}}
    result = slatelab.run(
        table | {"policies": {"fixed": {"kind": "template", "template": "premium"}}}, workers=1
    )
    env = make(table)
    premium = env.unwrapped.briefing.templates.index("premium")
    episodes = [episode(env, lambda _: premium, seed) for seed in (7, None)]
    expected = result.summary["cells"][0]["policies"]["fixed"]
    assert np.mean([rewards for rewards, _ in episodes]) == pytest.approx(expected["reward"]["mean"])
    assert np.mean([metrics["gmv"] for _, metrics in episodes]) == pytest.approx(expected["gmv"]["mean"])


def test_the_slate_is_the_action_as_far_as_it_can_be_shown(log_world):
    env = make({"world": FEED})
    env.reset(seed=0)
    assert env.step([9, 3, 7, 0, 29])[4]["slate"].tolist() == [9, 3, 7, 0, 29]
    slate = env.step([9, 9, 7, 9, 29])[4]["slate"]
    assert (slate[:3].tolist(), len(set(slate))) == ([9, 7, 29], 5)
    for action in ([1, 2, 3, 4, 30], [1, 2], [0.5] * 5):
        with pytest.raises(InputError, match="5 item ids from 0 to 29"):
            env.step(action)

    env = make({"world": log_world}, actions="scores")
    observation, _ = env.reset(seed=0)
    best = np.flatnonzero(observation["offered"])[::-1][:3]
    assert env.step(np.linspace(0, 1, 12))[4]["slate"].tolist() == best.tolist()


def test_under_delay_rewards_come_late_and_the_last_step_brings_the_rest():
    def rewards(**dynamics):
        env = make({"days": 3, "world": FEED | {"dynamics": dynamics}})
        return np.reshape(episode(env, lambda _: [0, 1, 2, 3, 4], seed=1)[0], (3, 20))

    prompt, late = rewards(), rewards(delay={"nightly": True})
    assert not late[:, :-1].any()
    assert late[:, -1].tolist() == prompt.sum(axis=1).tolist()
