"""What a log holds, what was rejected and why, and which questions it can answer."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np

from slatelab.display import Displayed
from slatelab.logs.incumbent import Incumbent
from slatelab.logs.log import MONEY, Log
from slatelab.logs.paths import Source
from slatelab.logs.positions import Cells
from slatelab.logs.questions import Question, questions
from slatelab.logs.read import read_log
from slatelab.logs.reading import Reading
from slatelab.stats.interval import Interval


class Position(NamedTuple):
    position: int  # from 1
    impressions: int
    clicks: int
    click_rate: float
    low: float  # 95%, by user where there are users
    high: float


@dataclass(frozen=True)
class Audit(Displayed):
    log: Log
    reading: Reading
    pages: int | None  # None for a log of counts
    impressions: int  # those that were seen, where the log says
    served: int
    clicks: int
    totals: dict[str, float | str]  # items, and whichever of queries, users, times and money the log has
    positions: list[Position]
    questions: list[Question]
    incumbent: Incumbent

    _report = "slatelab.report.commands:audit_document"

    @property
    def rejected(self) -> dict[str, int]:
        """Reason -> count."""
        return self.reading.rejected

    def to_dict(self) -> dict[str, Any]:
        """What `slatelab audit --json` prints."""
        reading = self.reading
        return {
            "format": 1,
            "pages": self.pages,
            "impressions": self.impressions,
            "served": self.served,
            "clicks": self.clicks,
            "rejected": self.rejected,
            "examples": reading.examples,
            "ledgers": {
                unit: {"read": ledger.read, "used": ledger.used, "rejected": dict(ledger.rejected)}
                for unit, ledger in reading.ledgers.items()
            },
            **self.totals,
            "layout": reading.layout,
            "columns": reading.columns,
            "unused_columns": reading.unused,
            "first_position": reading.first_position,
            "notes": reading.notes,
            "positions": [position._asdict() for position in self.positions],
            "incumbent": self.incumbent._asdict(),
            "questions": [question._asdict() for question in self.questions],
        }


def audit(source: Source | Log, columns: Mapping[str, str] | None = None, **options: Any) -> Audit:
    """Reads a log as `read_log` does, and accounts for it."""
    log = read_log(source, columns, **options)
    counted = log.impressions is not None
    positions, incumbent = list(_click_rates(log)), Incumbent.of(log)
    served = sum(position.impressions for position in positions)
    return Audit(
        log,
        log.reading or Reading(),
        pages=None if counted else log.pages,
        impressions=served if log.seen is None or counted else int(log.seen.sum()),
        served=served,
        clicks=int(log.click.sum()),
        totals=dict(_totals(log)),
        positions=positions,
        questions=list(questions(log, incumbent)),
        incumbent=incumbent,
    )


def _totals(log: Log) -> Iterator[tuple[str, float | str]]:
    plurals = {"item": "items", "query": "queries", "user": "users", "segment": "segments"}
    for name, codes in log.present(*plurals).items():
        if name != "query" or log.has_queries:
            yield plurals[name], int(np.count_nonzero(np.bincount(codes)))
    for name, amounts in log.present(*MONEY, "reward").items():
        yield name.replace("purchase", "purchases"), float(amounts.sum())
    if log.time is not None:
        for name, moment in ("first_time", log.time[0]), ("last_time", log.time[-1]):
            yield name, f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%dT%H:%M:%SZ}"


def _click_rates(log: Log) -> Iterator[Position]:
    """Wilson's intervals, on the number of independent impressions that the users' differences leave."""
    shown, clicks = np.bincount(log.position, log.impressions), np.bincount(log.position, log.click)
    rate = clicks / np.maximum(shown, 1)
    worth = shown.astype(float)
    if log.user is not None:
        cells = Cells.of(log, log.user[log.page_of_row])
        surplus = cells.clicks - rate[cells.position] * cells.shown
        by_user, by_row = np.bincount(cells.position, surplus**2), shown * rate * (1 - rate)
        worth *= np.divide(by_row, by_user, out=np.ones(len(shown)), where=by_user > by_row)
    for p in np.flatnonzero(shown):
        _, low, high = Interval.of_share(rate[p] * worth[p], worth[p])
        yield Position(int(p) + 1, int(shown[p]), int(clicks[p]), float(rate[p]), float(low), float(high))
