"""What a model is shown of an impression or a candidate: its features as numbers, and its ids' past rates."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from slatelab.engine.tables import Columns, Feature, Level, Tables
from slatelab.policies.features import LABELS, is_text, label_codes, standardised
from slatelab.stats.shrinkage import smoothed_rate

_FOLDS = 5
_PRIOR_REWARDS = 5.0  # a rate is drawn toward the usual one as if by this many typical rewards


class Labels(NamedTuple):
    """An id, or a feature with too many values for a column each."""

    level: Level
    codes: np.ndarray


@dataclass(frozen=True)
class Inputs:
    tables: Tables
    numbers: dict[Level, np.ndarray]  # float32 (things of that level, columns)
    labels: list[Labels]

    @staticmethod
    def of(tables: Tables, features: dict[str, Feature], ids: bool) -> "Inputs":
        labels = [Labels("item", np.arange(len(tables.item_ids)))] * ids
        labels += [Labels("candidate", np.arange(len(tables.item)))] * (ids and tables.query_ids is not None)
        columns: dict[Level, list[np.ndarray]] = {}
        for feature in features.values():
            codes = (
                np.nan_to_num(label_codes(feature.values) + 1).astype(np.int64) if is_text(feature) else None
            )
            if codes is not None and codes.max() > LABELS:
                labels.append(Labels(feature.level, codes))
            else:
                columns.setdefault(feature.level, []).extend(part.values for part in standardised(feature))
        numbers = {level: np.column_stack(part).astype(np.float32) for level, part in columns.items() if part}
        return Inputs(tables, numbers, labels)

    def for_training(self, rows: Columns, exposure: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """The matrix, and each label's rate. A row's own rates leave out its fold, and so its own reward.

        `exposure` is by row: what its reward is counted against.
        """
        codes, rewards, fold = self.tables.codes_of(rows), rows["reward"], rows["number"] % _FOLDS
        usual = rewards.sum() / exposure.sum()
        size = rewards @ rewards / max(np.abs(rewards).sum(), 1e-300) if "impressions" not in rows else 1.0
        prior = _PRIOR_REWARDS * size / max(np.abs(rewards).sum() / exposure.sum(), 1e-300)
        rates, columns = [], []
        for level, labels in self.labels:
            label, shape = labels[codes[level]], (labels.max() + 1, _FOLDS)
            cell = label * _FOLDS + fold
            sums, trials = (
                np.bincount(cell, v, shape[0] * _FOLDS).reshape(shape) for v in (rewards, exposure)
            )
            sums, trials = (part.sum(axis=1, keepdims=True) - part for part in (sums, trials))
            by_fold = smoothed_rate(sums, trials, usual, prior) / (abs(usual) or 1.0) - np.sign(usual)
            rates.append(by_fold.mean(axis=1).astype(np.float32))
            columns.append(by_fold.ravel().astype(np.float32)[cell])
        return self._matrix(codes, iter(columns)), rates

    def for_scoring(self, rows: Columns, rates: list[np.ndarray]) -> np.ndarray:
        codes = self.tables.codes_of(rows)
        found = (rate[labels[codes[level]]] for (level, labels), rate in zip(self.labels, rates, strict=True))
        return self._matrix(codes, found)

    def _matrix(self, codes: Columns, rates: Iterator[np.ndarray]) -> np.ndarray:
        """Its last column is left at 0, for the position."""
        parts = [table.take(codes[level], axis=0) for level, table in self.numbers.items()]
        return np.column_stack([*parts, *rates, np.zeros(len(codes["candidate"]), np.float32)])
