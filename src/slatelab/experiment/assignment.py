"""Whether users were assigned to a test's arms as they should have been."""

from collections.abc import Mapping
from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from slatelab.errors import InputError, unknown
from slatelab.logs.log import DAY, Log, number_keys

ALARM = 0.001  # the chance that a sound test fails a check
_ROUND = np.array([0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5])
_FEWEST_PERIODS, _MOST_PERIODS = 6, 60
_STEADY = 0.01  # a lower p-value for the last periods' shares ends their stretch


class SampleRatio(NamedTuple):
    status: Literal["pass", "fail", "unchecked"]
    message: str
    p_value: float | None
    ramp_up: bool  # the arms' shares changed over time


class Assignment(NamedTuple):
    units: np.ndarray  # by arm: the users seen in it, or else its pages
    in_several: int  # users
    sample_ratio: SampleRatio

    @staticmethod
    def of(
        log: Log, arm: np.ndarray, arms: list[str], user: np.ndarray | None, split: Mapping[str, float] | None
    ) -> "Assignment":
        """`arm` is by page, as a place in `arms`. A user counts toward the ratio in their first arm."""
        unit, period = np.arange(log.pages) if user is None else user.astype(np.int64), _periods(log)
        shape, size = (period[-1] + 1, len(arms)), int(unit.max() + 1) * len(arms)
        seen = number_keys(unit * len(arms) + arm, size)[0]
        cell, first = period * len(arms) + arm, np.unique(unit, return_index=True)[1]
        active = number_keys(unit * np.prod(shape) + cell, size * shape[0])[0] % np.prod(shape)
        arrivals, active = (
            np.bincount(v, minlength=np.prod(shape)).reshape(shape) for v in (cell[first], active)
        )
        ramp_up = min(map(_steadiness, (arrivals, active))) < ALARM
        ratio = _sample_ratio(
            arrivals, arms, _shares(split, arms), ramp_up, "pages" if user is None else "users"
        )
        several = np.count_nonzero(np.bincount(seen // len(arms)) > 1)
        return Assignment(np.bincount(seen % len(arms)), int(several), ratio)


def _periods(log: Log) -> np.ndarray:
    """By page: its day, or a like stretch of a short or a long test."""
    if log.time is None or not (span := np.ptp(log.time)):
        return np.zeros(log.pages, np.int64)
    length = DAY * np.ceil(span / DAY / _MOST_PERIODS) if span > 3 * DAY else span / _FEWEST_PERIODS
    return np.unique(log.time // length, return_inverse=True)[1]


def _shares(split: Mapping[str, float] | None, arms: list[str]) -> np.ndarray | None:
    if split is None:
        return None
    for name in split.keys() - set(arms):
        raise InputError(f"split: {unknown('arm', name, arms)}")
    shares = np.array([split.get(name, 0) for name in arms], float)
    if not (np.isfinite(shares) & (shares > 0)).all():
        raise InputError(f"split: give a share above 0 for each of {', '.join(arms)}")
    return shares / shares.sum()


def _sample_ratio(
    arrivals: np.ndarray, arms: list[str], shares: np.ndarray | None, ramp_up: bool, unit: str
) -> SampleRatio:
    """`arrivals` is (periods, arms). After a ramp-up, those of the last steady stretch are checked."""
    from scipy.special import chdtrc

    if ramp_up and shares is None:
        advice = "The arms' shares changed during the test. State the last split with --split to check it."
        return SampleRatio("unchecked", advice, None, True)
    start = len(arrivals) - 1 if ramp_up else 0
    while start and _steadiness(arrivals[start - 1 :]) > _STEADY:
        start -= 1
    counts = arrivals[start + (ramp_up and start < len(arrivals) - 1) :].sum(axis=0)  # its first may be mixed
    if not counts.any():
        return SampleRatio("unchecked", f"No new {unit} came after the last change of shares.", None, True)

    def p_value(shares: np.ndarray) -> float:
        expected = counts.sum() * shares
        return float(chdtrc(len(arms) - 1, ((counts - expected) ** 2 / expected).sum()))

    meant = max(_round_splits(len(arms)), key=p_value) if shares is None else shares
    found, wanted = (
        " : ".join(f"{100 * share:.3g}" for share in part) for part in (counts / counts.sum(), meant)
    )
    passes, whence = (
        p_value(meant) >= ALARM,
        "the nearest round split" if shares is None else "the stated split",
    )
    message = (
        f"{counts.sum():,} {'later ' * ramp_up}{unit} were split {found} among {', '.join(arms)}, which is "
        f"{'within' if passes else 'beyond'} chance of {wanted}, {whence} (p = {p_value(meant):.2g})."
    )
    if not passes:
        message += (
            f" Find out where {unit} were lost" + ", or state the split with --split" * (shares is None) + "."
        )
    elif shares is None and np.ptp(meant):
        message += f" If another was meant, {unit} were lost: state it with --split."
    return SampleRatio("pass" if passes else "fail", message, p_value(meant), ramp_up)


def _round_splits(arms: int) -> list[np.ndarray]:
    """Equal shares, but for one arm. It is far larger, or a far smaller control, so as not to hide a loss."""
    splits = [np.full(arms, 1 / arms)]
    for odd, share in product(range(arms), (*_ROUND, *1 - _ROUND)):
        others = (1 - share) / (arms - 1)
        if share >= 2 * others or (odd == 0 and 2 * share <= others):
            splits.append(np.where(np.arange(arms) == odd, share, others))
    return splits


def _steadiness(counts: np.ndarray) -> float:
    """Pearson's p-value for the same shares in every row. Rows too thin to judge are left out."""
    from scipy.special import chdtrc

    counts = counts[:, counts.any(axis=0)]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0) / max(counts.sum(), 1))
    kept = (expected >= 2).all(axis=1)
    if not counts.size or (freedom := (kept.sum() - 1) * (counts.shape[1] - 1)) < 1:
        return 1.0
    return float(chdtrc(freedom, ((counts - expected)[kept] ** 2 / expected[kept]).sum()))
