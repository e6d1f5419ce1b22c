"""Any world as a Gymnasium environment. It steps the engine's own loop, one visit at a time."""

from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from slatelab.engine.contract import Visit, select
from slatelab.engine.kernels import compiled
from slatelab.engine.loop import Run, serve
from slatelab.engine.random import child, root_key
from slatelab.errors import InputError, unknown
from slatelab.plugins.frames import Frame, arrive_into, next_visit, visit_in
from slatelab.policies.plugin.settings import visible_columns
from slatelab.policies.plugin.state import Top
from slatelab.study.execution.paired import draw_of
from slatelab.study.file.settings import Common
from slatelab.study.file.text import Overrides, StudySource, StudyText

try:
    import gymnasium
    from gymnasium import spaces
except ImportError as error:
    raise ImportError('slatelab.gym needs Gymnasium; install the extra: pip install ".[gym]"') from error

ID = "slatelab/World-v0"
ACTIONS = ("slate", "scores")
_BOUND = float(np.finfo(np.float32).max)

Observation = dict[str, Any]


class _Agent(NamedTuple):
    """The policy of a run whose slates come from outside. It shows the items with the highest scores."""

    scores: np.ndarray  # by item
    top: Top

    def select(self, visit: Visit, slate: np.ndarray, key: Any) -> None:
        for place in range(len(visit.candidates)):
            self.top.scores[place] = self.scores[visit.candidates[place]]
        select(self.top, visit, slate, key)


@compiled
def _answer(run: Run, frame: Frame, until: int, words: np.ndarray) -> bool:
    """Serve this visit, and let the next arrive if it is in the same block."""
    visit = visit_in(frame)
    select(run.policy, visit, run.page.slate[: visit.slots], child(run.key, visit.number))
    serve(run, visit)
    return run.clock[0]["visit"] < until and arrive_into(run, words)


class WorldEnv(gymnasium.Env):
    """An episode is a run, and a step is a visit. The reward is the sum of the slate's rewards.

    Args:
        study: A study file, a bundled study's name or a dict. Only `world` and `days` are read.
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
    ) -> None:
        if actions not in ACTIONS:
            raise InputError(unknown("kind of action", actions, ACTIONS))
        text = StudyText.read(study, set)
        table: dict[str, Any] = {key: text.table[key] for key in ("world", "days") if key in text.table}
        common = replace(text, table=table).validate(Common)
        self.world, self.days, self.actions = common.world.load(), common.days, actions
        self.briefing = briefing = self.world.stage(0, 0, 0, self.days).briefing
        if features not in (sets := briefing.columns or ["simple"]):
            raise InputError(unknown("feature set", features, sets))
        self._columns, items = visible_columns(briefing, features), briefing.candidates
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
        self._frame: Frame | None = None
        self._episode = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """With a seed, the first run of a study with that seed; without, the next run."""
        super().reset(seed=seed)
        if seed is None and self._seed is not None:
            self._episode += 1
        else:
            self._seed, self._episode = int(self.np_random.integers(2**63)) if seed is None else seed, 0
        stream = self._seed, self._episode
        self._stage = stage = self.world.stage(*stream, draw_of(self.world, self._episode), self.days)
        self.briefing = stage.briefing
        self._agent = _Agent(np.zeros(self.briefing.candidates), Top.over(self.briefing))
        self._run = stage.start(self._agent, root_key(*stream, "policy", 0))
        self._blocks, self._until = stage.blocks(), 0
        self._frame = self._advance()
        if self._frame is None:
            raise InputError("the world has no visits")
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if self._frame is None:
            raise gymnasium.error.ResetNeeded("call reset() first: no episode is under way")
        run, slots = self._run, self._frame.slots
        self._score(np.asarray(action), self._agent.scores)
        words = np.zeros(len(Frame._fields), np.int64)
        arrived = _answer(run, self._frame, self._until, words)
        info: dict[str, Any] = {
            "slate": run.page.slate[:slots].copy(),
            "rewards": run.page.rewards[:slots].copy(),
        }
        self._frame = Frame._make(words.tolist()) if arrived else self._advance()
        if over := self._frame is None:
            info["metrics"] = {name: float(value) for name, value in self._stage.measure(run).overall.items()}
        return self._observe(), float(info["rewards"].sum()), False, over, info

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

    def _advance(self) -> Frame | None:
        if self._run.clock[0]["visit"] >= self._until:
            self._until = next(self._blocks, self._until)
        return next_visit(self._run)

    def _observe(self) -> Observation:
        """After the last visit, nothing is on offer."""
        seen: Observation = {
            name: np.zeros(space.shape or (), space.dtype)[()]
            for name, space in self.observation_space.items()
        }
        if self._frame is None:
            return seen | {"day": np.int64(self.days - 1)}
        visit = visit_in(self._frame)
        seen |= {name: np.int64(getattr(visit, name)) for name in ("day", "user", "query", "slots")}
        seen["offered"][visit.candidates] = 1
        return seen | ({"features": visit.features[self._columns]} if len(self._columns) else {})


def make(study: StudySource, **options: Any) -> gymnasium.Env:
    """A WorldEnv in Gymnasium's usual wrappers."""
    return gymnasium.make(ID, study=study, **options)


gymnasium.register(ID, entry_point=f"{__name__}:WorldEnv")
