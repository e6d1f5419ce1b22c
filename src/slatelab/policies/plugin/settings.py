"""The table that names a user's own policy."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field, ValidationInfo

from slatelab.engine.briefing import Briefing, read_only
from slatelab.engine.contract import Policy
from slatelab.engine.tables import Columns
from slatelab.errors import InputError
from slatelab.plugins.contract import BATCH_POLICY, POLICY, present_in
from slatelab.plugins.settings import PluginSettings, code_in
from slatelab.policies.contract import Deployment
from slatelab.policies.wrappers.settings import RankerSettings
from slatelab.worlds.contract import Need
from slatelab.worlds.storefront.offered import FeatureSet

_last_trial: dict[tuple[str, int], Briefing] = {}  # so that a sweep over arguments loads its world once


class _OwnPolicy(PluginSettings, RankerSettings):
    """What a policy of your own takes."""

    actions: ClassVar[Literal["any"]] = "any"
    counts_rewards = False

    features: FeatureSet = "simple"
    """In the storefront, what it sees of a visit: simple, oracle, estimated, blended or raw."""

    def as_seen(self, briefing: Briefing) -> Briefing:
        """Without the storefront's hidden truth, and with the policy's own random stream."""
        return replace(
            briefing,
            examination=read_only(briefing.examination),
            trials=None,
            feature_names=tuple(briefing.feature_names[column] for column in briefing.visible(self.features)),
            feature_sets={},
            stream=(*briefing.stream, "plug-in", self.seed),
        )

    def trial(self) -> Briefing:
        from slatelab.worlds.feed.world import FeedSettings

        beside = self.plugin.beside
        world = beside.get("world") or FeedSettings(kind="feed")
        case = repr(world), beside.get("days", 1)
        if case not in _last_trial:
            _last_trial.clear()
            _last_trial[case] = world.load().stage(0, 0, 0, case[1]).briefing
        return self.as_seen(_last_trial[case])

    @property
    def python_work(self) -> str:
        return "is a plug-in"


class PolicyPluginSettings(_OwnPolicy):
    """A class with `score` or `select`."""

    role = POLICY
    leaves_traces = True

    @classmethod
    def from_table(cls, table: Mapping[str, object], tag: str, info: ValidationInfo) -> PluginSettings:  # type: ignore[override]
        owner = code_in(table, tag, info).load()
        is_per_visit = any(name in POLICY.needs for name in present_in(owner, POLICY))
        if "score_batch" in present_in(owner, BATCH_POLICY) and not is_per_visit:
            return BatchPluginSettings.from_table(table, tag, info)
        return super().from_table(table, tag, info)

    def ranker(self, stage: Deployment) -> Policy:
        return self.adapt(self.plugin.instance(self.as_seen(stage.briefing)), stage)

    def adapt(self, instance: object, stage: Deployment) -> Policy:
        """The state that serves this instance in the loop."""
        from slatelab.policies.plugin.state import PolicyPlugin

        late = stage.late and bool(self._kept) and not self.frozen
        if late and self.compiled and not stage.sampled:
            raise InputError(
                f"with late feedback, self.{min(self._kept)} needs plain Python; keep it in visit.memo"
            )
        memo = self._memo_size + bool(self._kept or self._memo_size)
        return PolicyPlugin.of(
            self.methods(instance, late), stage, stage.briefing.visible(self.features), memo
        )

    def needs(self) -> dict[Need, str]:
        if self.frozen or not (self._kept or self._memo_size):
            return super().needs()
        kept = f"self.{min(self._kept)}" if self._kept else "visit.memo"
        return super().needs() | {Need.OWN_PAGES: f"a policy that keeps {kept} for its update"}

    @property
    def has_scores(self) -> bool:  # type: ignore[override]
        return "score" in self.plugin.methods

    @property
    def exact(self) -> bool:  # type: ignore[override]
        return "propensities" in self.plugin.methods

    @property
    def holds_gil(self) -> bool:
        return self.is_python

    def notes(self) -> list[str]:
        kept = [
            f"self.{name} travels with each page, in plain Python if it is late."
            for name in sorted(self._kept)
        ]
        return [self.path_taken(), *kept]

    @property
    def _kept(self) -> set[str]:
        from slatelab.plugins.kept import kept_for_update

        return set(kept_for_update(self.plugin.code.load()))

    @property
    def _memo_size(self) -> int:
        size = getattr(self.plugin.code.load(), "memo_size", 0)
        if not isinstance(size, int) or not 0 <= size <= 1_000_000:
            raise InputError(
                f"{self.plugin.code.name}.memo_size is {size!r}; give a whole number up to 1,000,000"
            )
        return size


class BatchPluginSettings(_OwnPolicy):
    """A class with `score_batch`, and perhaps `fit`."""

    role = BATCH_POLICY
    exact = True

    retrain_days: int = Field(1, ge=1, le=2**31 - 1)
    """`fit` is given all the pages so far, on the first morning and after every so many days."""

    def ranker(self, stage: Deployment) -> Policy:
        from slatelab.plugins.batch import BatchModel
        from slatelab.policies.batch import batch_policy

        briefing, learns = stage.briefing, "fit" in self.plugin.methods
        if self.compiled:
            raise InputError(
                f"{self.plugin.code.name} takes data frames, so it cannot be compiled; leave out compiled"
            )
        model = BatchModel(self.plugin.instance(self.as_seen(briefing)), learns and not self.frozen)
        context = briefing.feature_sets.get(self.features, np.zeros(0, int))

        def score(rows: Columns) -> np.ndarray:
            return model.score(briefing.tables.frame(rows))

        def fit(rows: Columns) -> None:
            """`page` tells pages apart, since one request may come many times."""
            if not briefing.templates and self.reward == "clicks":
                rows["click"] = (rows["reward"] if "impressions" in rows else rows["reward"] > 0).astype(int)
            model.fit(briefing.tables.frame(rows | {"page": rows["number"] + 1}))

        return batch_policy(stage, score, fit if learns else None, self.retrain_days, briefing.past, context)

    @property
    def fixed(self) -> bool:  # type: ignore[override]
        return "fit" not in self.plugin.methods

    def as_taught_by_log(self) -> "BatchPluginSettings":
        return self.at_rest()

    @property
    def is_python(self) -> bool:
        return True

    @property
    def holds_gil(self) -> bool:
        return True

    def path_taken(self) -> str:
        return f"{self.plugin.code.name} scores many requests in each Python call."
