"""The keys that put rules on a ranker."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from slatelab.engine.briefing import Briefing
from slatelab.engine.contract import Policy
from slatelab.engine.formula import Formula
from slatelab.engine.tables import Feature, Tables
from slatelab.errors import InputError
from slatelab.policies.contract import Deployment, PolicySettings
from slatelab.policies.derived import once
from slatelab.policies.features import FeatureRows, chosen, is_text, label_codes
from slatelab.policies.rules.program import FEATURES, SCORE, Program
from slatelab.policies.rules.state import Ruled, Rules
from slatelab.worlds.contract import Need

_SOME_NEGATIVE = 0.2  # a regression may put so many hopeless candidates just below 0


class RuleSettings(PolicySettings):
    """The rules that any ranker takes."""

    rerank: str | None = None
    """Rank by this formula over the ranker's `score`, its `rank` from 1, and features."""
    strength: float | None = None
    """The value of `strength` in that formula, so that `[vary]`, `[stress]` and `[tune]` can move it."""
    at_most: dict[str, Annotated[int, Field(ge=1, le=2**31 - 1)]] = Field({})
    """By feature, as in `{ brand = 2 }`: further items with the same value move behind all others."""
    diversity: float = Field(0.0, ge=0, le=1)
    """Maximal marginal relevance: the weight on being unlike the items above. The rest is on the score."""
    diversity_by: list[str] | None = Field(None, min_length=1)
    """The features that make items alike. Left out, all those of items."""

    has_scores: ClassVar[bool] = True  # else its `score_all` gives just an order

    @model_validator(mode="after")
    def _rules_agree(self) -> Self:
        try:
            formula = self._formula()
        except InputError as error:
            raise ValueError(str(error)) from None
        if formula and "strength" in formula.names:
            raise ValueError("rerank uses strength; give it a value, as in strength = 0.2")
        if self.strength is not None and not (formula and formula.uses_constants):
            raise ValueError('strength stands for a number in rerank, as in "score + strength * margin"')
        return self

    @property
    def has_rules(self) -> bool:
        return bool(self.rerank is not None or self.at_most or self.diversity)

    @property
    def reads_score(self) -> bool:
        return bool((formula := self._formula()) and "score" in formula.names)

    @property
    def features_named(self) -> set[str]:
        return {
            *(formula.names if (formula := self._formula()) else ()),
            *self.at_most,
            *(self.diversity_by or ()),
        }

    def needs(self) -> dict[Need, str]:
        return ({Need.ITEMS: "a rule"} if self.has_rules else {}) | super().needs()

    def check_features(self, tables: Tables) -> None:
        if self.has_rules:
            self._rules(tables)

    def ruled(self, build: Callable[[Deployment], Policy], stage: Deployment) -> Policy:
        """A ranker is told that visits bring their own candidates, so that it scores each of them."""
        if not self.has_rules:
            return build(stage)
        if self.reads_score and not self.has_scores:
            raise InputError("rerank: this policy gives an order, and no score; write the formula with rank")
        self._refuse_to_scale_negatives(stage.briefing)
        inner = replace(stage, briefing=replace(stage.briefing, whole_queries=False))
        rules, ranker = self._rules(stage.briefing.tables), build(inner)
        stage.memo = inner.memo
        return Ruled.around(ranker, rules, self.stand_ins(stage.briefing), stage.briefing.widest)  # type: ignore[arg-type]

    def stand_ins(self, briefing: Briefing) -> np.ndarray:
        """By candidate: of those that it does not rank, the higher goes first. Empty where they are alike."""
        return np.zeros(0)

    def known_scores(self, briefing: Briefing) -> np.ndarray:
        """Those that the ranker will give, where they are fixed beforehand."""
        return np.zeros(0)

    def _refuse_to_scale_negatives(self, briefing: Briefing) -> None:
        if (formula := self._formula()) and formula.scales("score"):
            scores = self.known_scores(briefing)
            scores = scores[:: 1 + len(scores) // 10_000]
            if (below := np.sum(scores < 0)) > _SOME_NEGATIVE * (known := np.isfinite(scores).sum()):
                raise formula.error(
                    f"{below / known:.0%} of the scores are below 0, where a larger factor moves an item "
                    "down. Add to score, or multiply exp(score)"
                )

    def _formula(self) -> Formula | None:
        constants = {} if self.strength is None else {"strength": self.strength}
        return None if self.rerank is None else Formula("rerank", self.rerank, constants)

    def _rules(self, tables: Tables) -> Rules:
        name = "rules", self.rerank, self.strength, *map(repr, (self.at_most, self.diversity_by))
        rules = once(tables, (*name, bool(self.diversity)), lambda: self._worked_out(tables))
        return rules._replace(diversity=self.diversity)

    def _worked_out(self, tables: Tables) -> Rules:
        program, formula = Program(tables), self._formula()
        value = program.add_formula(formula) if formula else SCORE
        capped = [
            program.add_feature(Feature(level, label_codes(values)))
            for level, values in _of_items(tables, list(self.at_most), "at_most")
        ]
        alike = _of_items(tables, self.diversity_by, "diversity_by") if self.diversity else []
        if self.diversity and not alike:
            raise InputError("diversity needs features that say which items are alike, such as item_features")
        compared = [program.add_feature(_in_gaps(feature)) for feature in alike]
        return Rules(
            FeatureRows.of(tables, program.features, FEATURES),
            program.records(),
            program.width,
            program.finished(value),
            bool(formula and "rank" in formula.names),
            np.array(capped, np.int64),
            np.array(list(self.at_most.values()), np.int64),
            np.array(compared, np.int64),
            self.diversity,
        )


def _of_items(tables: Tables, names: list[str] | None, setting: str) -> list[Feature]:
    features = chosen(tables, names, setting)
    for name in names or ():
        if (level := features[name].level) in ("user", "request"):
            raise InputError(f"{setting}: {name} describes the {level}, so all items of a page share it")
    return [feature for feature in features.values() if names is not None or feature.level == "item"]


def _in_gaps(feature: Feature) -> Feature:
    """Two labels are a gap apart, and so are numbers that differ by two standard deviations."""
    if is_text(feature):
        return feature._replace(values=label_codes(feature.values))
    spread = np.ma.masked_invalid(feature.values).std()
    return feature._replace(values=feature.values / (2 * spread or 1.0))
