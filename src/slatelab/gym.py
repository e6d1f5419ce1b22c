"""Any world as a Gymnasium environment. It steps the engine's own loop, one visit at a time."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from slatelab.engine.contract import Ids, Policy, Reals, Visit
from slatelab.engine.driver import Upcoming
from slatelab.engine.random import Key
from slatelab.errors import InputError, unknown
from slatelab.policies.contract import Deployment
from slatelab.policies.deploy import NamedPolicy, deploy
from slatelab.policies.random import RandomSettings
from slatelab.policies.top import Top, show_top
from slatelab.study.export import Simulation
from slatelab.study.file.text import Overrides, StudySource
from slatelab.study.made_log import open_study

try:
    import gymnasium
    from gymnasium import spaces
except ImportError as error:
    raise ImportError('slatelab.gym needs Gymnasium; install the extra: pip install ".[gym]"') from error

ID = "slatelab/World-v0"
ACTIONS = ("slate", "scores")
_BOUND = float(np.finfo(np.float32).max)

Observation = dict[str, np.ndarray | np.generic]
Info = dict[str, object]
_AGENT = NamedPolicy("agent", RandomSettings(kind="agent"))


class _Agent(NamedTuple):
    """The policy of a run whose slates come from outside. It shows the items with the highest scores."""

    scores: np.ndarray  # by item
    top: Top
    heard: np.ndarray  # one sum: the rewards that have reached it

    def select(self, visit: Visit, slate: Ids, key: Key) -> None:
        for place in range(len(visit.candidates)):
            self.top.scores[place] = self.scores[visit.candidates[place]]
        show_top(self.top, self.top.scores, visit, slate, key)

    def update(self, visit: Visit, slate: Ids, rewards: Reals) -> None:
        for reward in rewards:
            self.heard[0] += reward


class WorldEnv(gymnasium.Env):
    """An episode is a run, and a step is a visit. The reward is the sum of those that reach the agent.

    Args:
        study: A study file, a bundled study's name or a dict. Only `world` and `days` are read, and the
            files of `scores` policies, with which a log world is fitted.
        set: Changes to the study, as `{"world.slate": 5}`.
        actions: "slate" for an item id in each slot, or "scores" for a score for each item.
        features: In the storefront, the feature set that is observed.
    """

    def __init__(
        self,
        study: StudySource,
        set: Overrides = (),
        actions: Literal["slate", "scores"] = "slate",
        features: str = "simple",
        render_mode: None = None,
    ) -> None:
        if render_mode is not None:
            raise InputError(f"render_mode is {render_mode!r}, but a world has nothing to draw; give None")
        if actions not in ACTIONS:
            raise InputError(unknown("kind of action", actions, ACTIONS))
        common = open_study(study, set, Simulation.of, world_only=True).study
        self.world, self.days, self.actions = common.world.load(), common.days, actions
        self.briefing = briefing = self.world.stage(0, 0, 0, self.days).briefing
        if features not in (sets := briefing.feature_sets or ["simple"]):
            raise InputError(unknown("feature set", features, sets))
        self._columns, items = briefing.visible(features), briefing.candidates
        if actions == "scores":
            self.action_space = spaces.Box(-1.0, 1.0, (items,), np.float32)
        elif briefing.slots == 1:
            self.action_space = spaces.Discrete(items)
        else:
            self.action_space = spaces.MultiDiscrete([items] * briefing.slots)
        seen: dict[str, spaces.Space] = {
            "day": spaces.Discrete(self.days),
            "user": spaces.Discrete(max(briefing.users, 1)),
            "query": spaces.Discrete(len(briefing.starts) - 1),
            "slots": spaces.Discrete(briefing.slots + 1),
            "offered": spaces.MultiBinary(items),
        }
        if len(self._columns):
            seen["features"] = spaces.Box(-_BOUND, _BOUND, (len(self._columns),), np.float64)
        self.observation_space: spaces.Dict = spaces.Dict(seen)
        self._seed: int | None = None
        self._next: Upcoming | None = None
        self._episode = 0

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Observation, Info]:
        """With a seed, the first run of a study with that seed; without, the next run."""
        super().reset(seed=seed)
        if seed is None and self._seed is not None:
            self._episode += 1
        else:
            self._seed, self._episode = int(self.np_random.integers(2**63)) if seed is None else seed, 0
        self._stage = self.world.stage_of(self._seed, self._episode, self.days)
        self.briefing, self._owed = self._stage.briefing, 0.0
        self._driver = deploy(self._stage, _AGENT, build=self._build)
        self._driver.step(0)
        if self._driver.finished:
            raise InputError("the world has no visits")
        return self._observe(), {}

    def step(self, action: ArrayLike) -> tuple[Observation, float, bool, bool, Info]:
        if self._next is None:
            raise gymnasium.error.ResetNeeded("call reset() first: no episode is under way")
        driver, slots, heard = self._driver, self._next.visits["slots"][0], self._agent.heard
        self._score(np.asarray(action), self._agent.scores)
        driver.step(driver.visit + 1)
        page, over = driver.run.page, driver.finished
        info: Info = {"slate": page.slate[:slots].copy(), "rewards": page.rewards[:slots].copy()}
        self._owed += float(page.rewards[:slots].sum())
        reward, heard[0] = self._owed if over else heard.item(), 0.0  # the last step brings all that is late
        self._owed -= reward
        if over:
            info["metrics"] = {name: float(v) for name, v in self._stage.measure(driver.run).overall.items()}
        return self._observe(), reward, False, over, info

    def _build(self, stage: Deployment) -> Policy:
        assert stage.lookahead
        self._lookahead = stage.lookahead
        self._agent = _Agent(np.zeros(self.briefing.candidates), Top.over(self.briefing), np.zeros(1))
        return self._agent

    def _score(self, action: np.ndarray, scores: np.ndarray) -> None:
        """A slate becomes falling scores, so random candidates follow whatever of it can be shown."""
        if self.actions == "scores":
            if (
                action.shape != scores.shape
                or action.dtype.kind not in "biuf"
                or not np.isfinite(action).all()
            ):
                raise InputError(f"the action must be {len(scores)} finite scores, one for each item")
            scores[:] = action
            return
        ids, slots = action.ravel(), self.briefing.slots
        if len(ids) != slots or ids.dtype.kind not in "iu" or ids.min() < 0 or ids.max() >= len(scores):
            raise InputError(
                f"the action must be {slots} item ids from 0 to {len(scores) - 1}, not {action!s:.80}"
            )
        scores[:] = 0
        np.maximum.at(scores, ids, np.arange(slots, 0.0, -1))

    def _observe(self) -> Observation:
        """After the last visit, nothing is on offer."""
        seen: Observation = {
            name: np.zeros(space.shape or (), space.dtype)[()]
            for name, space in self.observation_space.items()
        }
        self._next = None if self._driver.finished else self._lookahead(1, self.briefing.widest)
        if self._next is None:
            return seen | {"day": np.int64(self.days - 1)}
        (visit,), (features,), candidates = self._next
        seen |= {name: visit[name] for name in ("day", "user", "query", "slots")}
        seen["offered"] = offered = np.zeros(self.briefing.candidates, np.int8)
        offered[candidates[: visit["offered"]]] = 1
        return seen | ({"features": np.nan_to_num(features[self._columns])} if len(self._columns) else {})


def make(study: StudySource, **options: Any) -> gymnasium.Env:
    """A WorldEnv in Gymnasium's usual wrappers."""
    return gymnasium.make(ID, study=study, **options)


gymnasium.register(ID, entry_point=f"{__name__}:WorldEnv")
