"""A simulated run's log, with its propensities and the truth beside it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from slatelab.engine.machine import free_memory
from slatelab.engine.tables import Columns, as_text
from slatelab.errors import InputError, unknown
from slatelab.files import write_table
from slatelab.logs.log import BY_ROW, DAY, Log, number_keys
from slatelab.logs.outputs import guard, table_mark
from slatelab.logs.write import to_frame
from slatelab.policies.deploy import NamedPolicy
from slatelab.settings import files_in, parts_of
from slatelab.study.file.text import Overrides, StudySource
from slatelab.study.made_log import open_study
from slatelab.study.recorder import record
from slatelab.worlds.contract import WorldStage

DRAWS = 500
_FIRST_DAY = 1_704_067_200  # 2024-01-01


@dataclass(frozen=True)
class SimulatedLog(Log):
    """A log that also holds, by row, what no real log does."""

    truth: Columns = field(default_factory=dict)

    def take(self, pages: np.ndarray | slice) -> "SimulatedLog":
        rows = self.rows_of(pages)
        return replace(
            cast(SimulatedLog, super().take(pages)), truth={name: v[rows] for name, v in self.truth.items()}
        )


def export_log(study: StudySource, policy: str | None = None, **options: Any) -> SimulatedLog:
    """The log of one run of one of a study's policies. `options` are those of `Simulation.of`."""
    return Simulation.of(study, policy, **options).log()


@dataclass(frozen=True)
class Simulation:
    """One policy in one run of a world."""

    stage: WorldStage
    policy: NamedPolicy
    draws: int = DRAWS  # with 0, the log has propensities only if all are exact
    inputs: Sequence[object] = ()  # the files, folders and patterns that its study reads

    @staticmethod
    def of(
        study: StudySource,
        policy: str | None = None,
        *,
        run: int = 1,
        set: Overrides = (),
        draws: int = DRAWS,
    ) -> "Simulation":
        """`run` counts from 1. Unknown propensities are estimated from `draws` slates."""
        if run < 1 or not 1 <= draws <= 1_000_000:
            raise InputError(
                f"run is {run} and draws is {draws}; give 1 or more of each, and at most 1,000,000 draws"
            )
        cell = open_study(study, set, Simulation.of)
        text, chosen, policies = cell.text, cell.study, cell.study.played
        if policy is None and len(policies) > 1:
            raise InputError(f"{text.origin}: say which policy with --policy; it has {', '.join(policies)}")
        name = next(iter(policies)) if policy is None else policy
        if name not in policies:
            raise InputError(f"{text.origin}: {unknown('policy', name, policies)}")
        if chosen.world.footprint(1) > free_memory():
            raise InputError(f"{text.origin}: the world needs more memory than is free; reduce it")
        stage = chosen.world.load().stage_of(chosen.seed, run - 1, chosen.days)
        named = (text.table["world"].get(key) for key in ("path", "events"))
        sources = [text.folder / part for part in parts_of(*named) if isinstance(part, str | Path)]
        return Simulation(stage, NamedPolicy(name, policies[name]), draws, [*files_in(chosen), *sources])

    def log(self) -> SimulatedLog:
        """The whole log in memory. Its id tables hold the world's whole catalogue."""
        rows, logged, truth = (
            {name: np.concatenate([block[name] for block in part]) for name in part[0]}
            for part in zip(*self._blocks(), strict=True)
        )
        return self._as_log(rows, logged, truth)

    def write(self, path: str | PathLike[str]) -> Path:
        """Saves the log as .parquet, .csv or .csv.gz, in memory that does not grow with it."""
        guard(Path(path), table_mark(r"true_[^,\n]+"), self.inputs)
        logs = (self._as_log(*block, only_shown=True) for block in self._blocks())
        return write_table((to_frame(log, log.truth) for log in logs), path)

    def _blocks(self) -> Iterator[tuple[Columns, Columns, Columns]]:
        """What was recorded, what a log would hold besides, and the truth, all by impression."""
        return ((rows, *self.stage.exported(rows)) for rows in record(self.stage, self.policy, self.draws))

    def _as_log(
        self, rows: Columns, logged: Columns, truth: Columns, only_shown: bool = False
    ) -> SimulatedLog:
        tables, top = self.stage.briefing.tables, np.flatnonzero(rows["position"] == 1)
        item_ids, item = tables.items_of(rows["candidate"], rows["generation"])
        by_row = {name: values for name, values in logged.items() if name != "click"}
        by_row |= {"propensity": rows["propensity"]} if self.draws or not rows["estimated"].any() else {}
        fields: dict[str, object] = {name: by_row.pop(name) for name in BY_ROW if name in by_row}
        features = tables.features_of(rows)
        coded = {
            "item": (item_ids, item),
            "user": (tables.user_ids, rows["user"]),
            "segment": (tables.segment_ids, rows["group"]),
        }
        if "segment" in by_row:
            coded["segment"] = pd.factorize(by_row.pop("segment"))[::-1]
        for name, (ids, codes) in coded.items():
            if ids is None:
                continue
            shown, place = number_keys(codes.astype(np.int64), len(ids))
            if name != "segment" and (own := tables.named("item" if name == "item" else "user")):
                row = np.zeros(len(shown), np.int64)
                row[place] = np.arange(len(codes))
                index = pd.Index(as_text(ids[shown]), dtype=object, name=f"{name}_id")
                fields[f"{name}_features"] = pd.DataFrame({key: features.pop(key)[row] for key in own}, index)
            ids, codes = (ids[shown], place) if only_shown or name == "user" else (ids, codes)
            fields |= {
                f"{name}_ids": as_text(ids),
                name: codes.astype(np.int32)[slice(None) if name == "item" else top],
            }
        if tables.request_ids is not None:
            features["logged_request_id"] = tables.request_ids[rows["request"]]
        log = SimulatedLog(
            f"the log of {self.policy.name}",
            np.append(top, len(item)),
            item_ids,
            np.array([""], object) if tables.query_ids is None else as_text(tables.query_ids),
            item,
            (rows["position"] - 1).astype(np.int32),
            logged["click"].astype(np.int32),
            query=rows["query"][top].astype(np.int32),
            time=_FIRST_DAY + DAY * rows["time"][top],
            request_ids=as_text(rows["number"][top] + 1),
            actions=rows["offered"][top].astype(np.int32),
            features=features | by_row,
            truth={"propensity_is_estimated": rows["estimated"]} | truth,
        )
        return log.with_columns(fields)
