"""A simulated run's log, with its propensities and the truth beside it."""

import gzip
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from slatelab.engine.random import root_key
from slatelab.errors import InputError, RunError, unknown
from slatelab.estimate.recorder import record
from slatelab.logs.log import Log
from slatelab.logs.sql import database, literal
from slatelab.logs.write import write_log
from slatelab.study.execution.machine import free_memory
from slatelab.study.execution.paired import NamedPolicy, draw_of, start_run
from slatelab.study.exported import outcomes_of
from slatelab.study.file.text import Overrides, StudySource
from slatelab.study.made_log import open_study
from slatelab.worlds.contract import Stage, World
from slatelab.worlds.names import as_text

DRAWS = 500
_FIRST_DAY = 1_704_067_200  # 2024-01-01
_SUFFIXES = (".parquet", ".csv", ".csv.gz")

Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class SimulatedLog(Log):
    """A log that also holds, by row, what no real log does."""

    truth: Columns = field(default_factory=dict)

    def take(self, pages: np.ndarray | slice) -> "SimulatedLog":
        part: Any = Log.take(replace(self, context=self.context | self.truth), pages)
        context, truth = (
            {name: part.context[name] for name in names} for names in (self.context, self.truth)
        )
        return replace(part, context=context, truth=truth)


def export_log(study: StudySource, policy: str | None = None, **options: Any) -> SimulatedLog:
    """The log of one run of one of a study's policies. `options` are those of `Simulation.of`."""
    return Simulation.of(study, policy, **options).log()


@dataclass(frozen=True)
class Simulation:
    """One policy in one run of a world."""

    world: World
    stage: Stage
    policy: NamedPolicy
    seed: int
    run: int  # from 0
    draws: int = DRAWS  # with 0, the log has propensities only if all are exact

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
        world = chosen.world.load()
        stage = world.stage(chosen.seed, run - 1, draw_of(world, run - 1), chosen.days)
        return Simulation(world, stage, NamedPolicy(name, policies[name]), chosen.seed, run - 1, draws)

    def log(self) -> SimulatedLog:
        """The whole log in memory. Its id tables hold the world's whole catalogue."""
        pages, rows, truth = (
            {name: np.concatenate([block[name] for block in part]) for name in part[0]}
            for part in zip(*self._blocks(), strict=True)
        )
        return self._as_log(pages, rows, truth)

    def write(self, path: str | PathLike[str]) -> Path:
        """Saves the log as .parquet, .csv or .csv.gz, in memory that does not grow with it."""
        path = Path(path)
        suffix = next((suffix for suffix in _SUFFIXES if path.name.lower().endswith(suffix)), None)
        if suffix is None:
            raise InputError(f"{path}: end the name with one of {', '.join(_SUFFIXES)}")
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent, prefix=".export-") as folder:
            parts = []
            for number, block in enumerate(self._blocks()):
                log = self._as_log(*block, only_shown=True)
                parts.append(write_log(log, Path(folder, f"{number}{suffix.removesuffix('.gz')}"), log.truth))
            whole = Path(folder, f"whole{suffix}")
            (_join_parquet if suffix == ".parquet" else _join_csv)(parts, whole)
            whole.replace(path)
        return path

    def _blocks(self) -> Iterator[tuple[Columns, Columns, Columns]]:
        """Columns by page, logged columns by row, and the truth by row."""
        run = start_run(self.stage, self.policy, self.seed, self.run)
        try:
            for block in record(self.stage, run, root_key(self.seed, self.run, "propensities"), self.draws):
                logged, truth, segment = outcomes_of(self.world, run.world, block)
                pages = {name: block.visits[name].copy() for name in block.visits.dtype.names or ()}
                shown = np.arange(block.slate.shape[1]) < pages["slots"][:, None]
                logged |= {
                    "item": block.slate,
                    "generation": block.generation,
                    "propensity": block.propensity,
                }
                estimated = {"propensity_is_estimated": np.repeat(pages["estimated"], pages["slots"])}
                yield (
                    pages | ({} if segment is None else {"segment": segment}),
                    {name: values[shown] for name, values in logged.items()}
                    | {"position": np.nonzero(shown)[1]},
                    estimated | {name: values[shown] for name, values in truth.items()},
                )
        except (InputError, RunError):
            raise
        except Exception as error:
            raise RunError(
                f"policy {self.policy.name!r} failed at visit {run.clock[0]['visit'] + 1}: {error}"
            ) from error

    def _as_log(
        self, pages: Columns, rows: Columns, truth: Columns, only_shown: bool = False
    ) -> SimulatedLog:
        names = self.stage.briefing.names
        item, item_ids = names.item[rows["item"]], names.item_ids
        if only_shown:
            codes, item = np.unique(item, return_inverse=True)
            item_ids = item_ids[codes]
        item_ids, generation = as_text(item_ids), rows.pop("generation")
        if (new := generation > 0).any():  # an item that took over another's number has an id of its own
            ids = item_ids[item[new]] + "#" + as_text(generation[new] + 1)
            ids, codes = np.unique(ids, return_inverse=True)
            item[new], item_ids = len(item_ids) + codes, np.concatenate([item_ids, ids])
        fields: dict[str, Any] = rows | {
            "item": item,
            "query": pages["query"],
            "actions": pages["candidates"],
        }
        if not self.draws and pages["estimated"].any():
            del fields["propensity"]
        if self.stage.briefing.users:
            users, fields["user"] = np.unique(pages["user"], return_inverse=True)
            fields["user_ids"] = as_text(users)
        if "segment" in pages:
            fields["segment"] = pages["segment"]
            fields["segment_ids"] = np.array(
                [name for kind, name in self.world.groups if kind == "segment"], object
            )
        for name in fields.keys() & {"item", "position", "click", "user", "segment"}:
            fields[name] = fields[name].astype(np.int32)
        return SimulatedLog(
            f"the log of {self.policy.name}",
            np.concatenate([[0], np.cumsum(pages["slots"], dtype=np.int64)]),
            item_ids,
            names.query_ids,
            time=_FIRST_DAY + 86_400 * pages["time"],
            request_ids=as_text(pages["number"] + 1),
            truth=truth,
            **fields,
        )


def _join_parquet(parts: list[Path], whole: Path) -> None:
    files = ", ".join(literal(part.resolve()) for part in parts)
    settings = "FORMAT parquet, COMPRESSION zstd, KV_METADATA {slatelab_format: '1'}"
    with database() as db:
        rows = f"FROM read_parquet([{files}], hive_partitioning = false)"
        db.execute(f"COPY ({rows}) TO {literal(whole.resolve())} ({settings})")


def _join_csv(parts: list[Path], whole: Path) -> None:
    with gzip.open(whole, "wb", compresslevel=3) if whole.suffix == ".gz" else whole.open("wb") as joined:
        for number, part in enumerate(parts):
            with part.open("rb") as text:
                if number:
                    text.readline()
                shutil.copyfileobj(text, joined)
            part.unlink()
