"""Which of a log's pages are held out: the last share of them, or those from a date on."""

from contextlib import suppress
from datetime import UTC, date, datetime
from numbers import Real
from typing import Annotated

import numpy as np
from pydantic import PlainValidator

from slatelab.errors import InputError

type Holdout = float | date | str
_ADVICE = "give a share from 0 to below 1, such as 0.2, or a date, such as 2024-03-05"


def share_or_moment(holdout: object) -> float | datetime:
    """A date stands for its start. A time without a zone is UTC, as in a log."""
    with suppress(ValueError):
        return _parsed(holdout)
    raise InputError(f"holdout is {holdout}; {_ADVICE}")


def _parsed(holdout: object) -> float | datetime:
    if isinstance(holdout, str | date):
        with suppress(ValueError):
            moment = datetime.fromisoformat(str(holdout).strip())
            return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    if isinstance(holdout, str | Real) and not isinstance(holdout, bool):
        with suppress(ValueError):
            if 0 <= float(holdout) < 1:
                return float(holdout)
    raise ValueError(f"{_ADVICE}, not {holdout!r:.60}")


def first_page_from(moment: datetime, time: np.ndarray | None, name: str) -> int:
    """Refuses a moment that leaves either part of the log empty."""
    if time is None:
        raise InputError(
            f"holdout is a date, but {name} has no times; add a timestamp column, or give a share"
        )
    cut = int(np.searchsorted(time, moment.timestamp()))
    if not 0 < cut < len(time):
        given, first, last = (
            f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S}".removesuffix(" 00:00:00")
            for seconds in (moment.timestamp(), time[0], time[-1])
        )
        lack = "from then on to hold out" if cut else "before then to fit"
        raise InputError(
            f"holdout is {given}, but {name} has no page {lack}; it runs from {first} to {last}, UTC"
        )
    return cut


StudyHoldout = Annotated[float | datetime, PlainValidator(_parsed)]
