"""One run's shop. Visits are built a block at a time, and every policy serves the same block."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from slatelab.engine.briefing import Briefing, Sample, Trials
from slatelab.engine.contract import Day, Page, Reals, Visit
from slatelab.engine.kernels import compiled
from slatelab.engine.loop import Run, Tally
from slatelab.engine.random import Key, child, root_key
from slatelab.engine.tables import Columns
from slatelab.worlds.contract import Measures, Preparation, WorldStage
from slatelab.worlds.storefront import shoppers
from slatelab.worlds.storefront.diagnostics import Choices
from slatelab.worlds.storefront.options import ShopOptions
from slatelab.worlds.storefront.shoppers import OUTCOMES, REWARD
from slatelab.worlds.storefront.visits import Block, Scratch, Shop, build_block, build_visit

ROWS = 4096  # visits in a block
_LANES = 256  # visits of a block that a card builds at once
_REGRET_VISITS = 5000  # a shorter run's mean rewards are topped up with earlier visits

_COLUMNS = {
    "gmv": shoppers.GMV,
    "cm2": shoppers.CM2,
    "orders": shoppers.ORDERS,
    "reward": REWARD,
    "clicks": shoppers.CLICKS,
}


class Counter(NamedTuple):
    """The engine's world: it hands out the block's visits, and looks up what a template earns."""

    block: Block
    templates: np.ndarray  # int32: 0, 1, 2, ...
    visits_per_day: int

    def open_day(self, day: int) -> Day:
        return Day(day, self.visits_per_day, self.templates[:0], self.templates[:0])

    def arrive(self, number: int, day: int, turn: int) -> Visit:
        group, features = int(self.block.groups[number % ROWS]), self.block.features[number % ROWS]
        return Visit(number, day, 0, 0, group, 1, self.templates, features, -1, features[:0], True)

    def respond(self, visit: Visit, page: Page, outcomes: Reals) -> int:
        earned = self.block.outcomes[visit.number % ROWS, page.slate[0]]
        for outcome in range(OUTCOMES):
            outcomes[outcome] += earned[outcome]
        page.rewards[0] = earned[REWARD]
        return 1


class Builder(NamedTuple):
    """All that a card needs to build a run's blocks."""

    shop: Shop
    key: Key
    visits: int
    block: Block
    scratch: Scratch
    groups_per_audience: int
    rewards: np.ndarray


class ShopStage(WorldStage):
    def __init__(self, settings: ShopOptions, shop: Shop, briefing: Briefing) -> None:
        self.settings, self.shop, self.visits = settings, shop, briefing.days * settings.visits_per_day
        self.key, self._earlier_key = (
            root_key(*briefing.stream, name) for name in ("visits", "earlier visits")
        )
        self.cells = (
            len(settings.segments),
            len(settings.intents),
            len(settings.query_types),
            len(shop.overlap),
        )
        self.briefing = replace(briefing, trials=Trials(self.visits, self._earlier, self._first))
        if delay := settings.dynamics.delay:
            self.delay = delay.schedule(settings.visits_per_day, briefing.days)
        self._block, self._scratch = Block.empty(shop, min(ROWS, self.visits)), Scratch.empty(shop)
        self._built, self._tallied = -1, 0  # the block's first visit; the visits that are in `_rewards`
        self._earlier_blocks: dict[int, Block] = {}
        audiences = self.cells[0] * self.cells[1]
        self._rewards = np.zeros((audiences, briefing.candidates + 1))  # sums, then visits

    def start(self) -> tuple[Counter, Choices, Tally]:
        templates, groups = np.arange(self.briefing.candidates, dtype=np.int32), int(np.prod(self.cells))
        choices = Choices.empty(
            self._block, self.visits, self.settings.final_share, len(self._rewards), groups
        )
        world = Counter(self._block, templates, self.settings.visits_per_day)
        return world, choices, Tally.empty(self.briefing.days, groups, OUTCOMES)

    def prepare(self, visit: int) -> int:
        first = min(visit, self.visits - 1) // ROWS * ROWS
        count = min(ROWS, self.visits - first)
        if first != self._built:
            build_block(self.shop, self.key, first, count, self._block, self._scratch)
            self._built = first
        if first == self._tallied:
            _add_rewards(self._block, count, self.cells[2] * self.cells[3], self._rewards)
            self._tallied += count
        return first + count

    def exported(self, rows: Columns) -> tuple[Columns, Columns]:
        """A row is a visit, and its item the template. The truth is what each template would earn there."""
        briefing, row = self.briefing, rows["number"] % ROWS
        earned, names = self._block.outcomes[row, rows["candidate"]], briefing.feature_names
        columns = {
            "purchase": shoppers.ORDERS,
            "revenue": shoppers.GMV,
            "margin": shoppers.CM2,
            "reward": REWARD,
        }
        logged = {name: earned[:, column] for name, column in columns.items()} | {
            "click": earned[:, shoppers.CLICKS] > 0,
            "segment": np.array(list(self.settings.segments), object)[
                rows["group"] // np.prod(self.cells[1:])
            ],
            **{
                names[column]: self._block.features[row, column]
                for column in briefing.feature_sets["estimated"][:-1]
            },
        }
        rewards = self._block.outcomes[row, :, REWARD].T
        return logged, {
            f"true_reward_{name}": one for name, one in zip(briefing.templates, rewards, strict=True)
        }

    def preparation(self) -> Preparation:
        visits, audience = self.visits, self.cells[2] * self.cells[3]
        lanes = min(_LANES, visits)
        scratch = self._scratch.interleaved(lanes)
        builder = Builder(self.shop, self.key, visits, self._block, scratch, audience, self._rewards)
        steps = (_build_lane, lanes), (_add_block_rewards, 1)
        return Preparation(ROWS, builder, steps, scratch=(self._block, scratch), results=self._rewards)

    def measure(self, run: Run) -> Measures:
        choices, gaps, tally = run.observer, self._gaps, run.tally
        assert isinstance(choices, Choices)
        columns = _COLUMNS | ({"entropy": shoppers.ENTROPY} if self.shop.depth else {})
        visits, by_day = tally.visits.sum(axis=0), tally.outcomes.sum(axis=1)
        regret = (choices.by_window * gaps).sum(axis=1)
        chosen = choices.by_group.sum(axis=0)
        sums = {name: tally.outcomes[..., column].sum(axis=0) for name, column in columns.items()}
        sums["regret"] = (chosen * gaps.repeat(choices.groups_per_audience, axis=0)).sum(axis=1)
        windows, final = choices.totals[:-1], choices.totals[-1]
        return Measures(
            overall={name: _per(total.sum(), visits.sum()) for name, total in sums.items()}
            | {f"final_{name}": _per(final[name], final["visits"]) for name in ("gmv", "reward")},
            daily={
                name: _per(by_day[:, column], tally.visits.sum(axis=1)) for name, column in columns.items()
            }
            | {"visits": tally.visits.sum(axis=1)},
            grouped={name: _per(self._margins(total), self._margins(visits)) for name, total in sums.items()}
            | {"visits": self._margins(visits)},
            details={
                "window_choices": choices.by_window.sum(axis=1),
                "window_reward": _per(windows["reward"], windows["visits"]),
                "window_regret": regret,
                "covariance_trace": choices.traces,
                "group_choices": self._margins(chosen),
                "final_choices": self._margins(choices.by_group[1]),
            },
        )

    def build(self, key: Key, count: int) -> Block:
        """The first visits of a stream, in a block of their own."""
        block = Block.empty(self.shop, count)
        build_block(self.shop, key, 0, count, block, self._scratch)
        return block

    @cached_property
    def _gaps(self) -> np.ndarray:
        """How far each template's mean reward is below the best one's, by audience."""
        rewards, lacking = self._rewards.copy(), _REGRET_VISITS - self.visits
        if lacking > 0:
            _add_rewards(
                self.build(self._earlier_key, lacking), lacking, self.cells[2] * self.cells[3], rewards
            )
        means = _per(rewards[:, :-1], rewards[:, -1:])
        return means.max(axis=1, keepdims=True) - means

    def _margins(self, by_group: np.ndarray) -> np.ndarray:
        """Sums by segment, then by shopping intent if there are several, by query type and by category."""
        cube, axes = by_group.reshape(*self.cells, *by_group.shape[1:]), {0, 1, 2, 3}
        kept = sorted(axes if self.settings.shopping_intent else axes - {1})
        return np.concatenate([cube.sum(axis=tuple(axes - {axis})) for axis in kept])

    def _earlier(self, count: int) -> Sample:
        if count not in self._earlier_blocks:
            self._earlier_blocks[count] = self.build(self._earlier_key, count)
        block = self._earlier_blocks[count]
        return block.features, block.outcomes[..., REWARD]

    def _first(self, shown: np.ndarray) -> Sample:
        block = self.build(self.key, len(shown))
        return block.features, block.outcomes[np.arange(len(shown)), shown, REWARD]


@compiled
def _add_rewards(block: Block, count: int, groups_per_audience: int, sums: np.ndarray) -> None:
    for row in range(count):
        audience = block.groups[row] // groups_per_audience
        sums[audience, -1] += 1
        for template in range(block.outcomes.shape[1]):
            sums[audience, template] += block.outcomes[row, template, REWARD]


@compiled
def _build_lane(builder: Builder, until: int, lane: int) -> None:
    first, scratch = until - ROWS, builder.scratch
    for row in range(lane, min(ROWS, builder.visits - first), len(scratch.by_category)):
        build_visit(builder.shop, child(builder.key, first + row), builder.block, row, scratch, lane)


@compiled
def _add_block_rewards(builder: Builder, until: int, lane: int) -> None:
    count = min(ROWS, builder.visits - (until - ROWS))
    _add_rewards(builder.block, count, builder.groups_per_audience, builder.rewards)


def _per(total: np.ndarray, visits: np.ndarray) -> Any:
    return total / np.maximum(visits, 1)
