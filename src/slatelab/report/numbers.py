"""Numbers and intervals as text."""

import math
from collections.abc import Sequence

from slatelab.stats.interval import Interval

MISSING = "n/a"


def level(interval: Interval) -> str:
    """As in 1.866 ± 0.008, to one or two figures of the error."""
    mean, reach = interval.mean, interval.reach
    if not math.isfinite(mean):
        return MISSING
    if not reach > 1e-9 * abs(mean):
        return f"{mean:,.0f}" if abs(mean) >= 1000 else f"{mean:.4g}"
    places = min(max(1 - math.floor(math.log10(4 * reach)), 0), 8)
    if abs(mean) > reach:  # no more than four figures of the mean
        places = min(places, max(3 - math.floor(math.log10(abs(mean))), 0))
    if interval.low == 0 or interval.high == 1:  # cut off at what is possible
        return span(interval, f",.{places}f")
    return f"{mean:,.{places}f} ± {max(reach, 10.0**-places):,.{places}f}"


def evenly(intervals: Sequence[Interval]) -> list[str]:
    """Levels with the same decimals, which show all but a freak error to a figure or more."""
    known = [one for one in intervals if math.isfinite(one.mean)]
    size = max((abs(one.mean) for one in known), default=0.0) or 1.0
    reaches = sorted(one.reach for one in known if one.reach > 1e-9 * size)
    scale = 4 * max(reaches[0], reaches[len(reaches) // 2] / 20) if reaches else size / 100
    places = min(max(1 - math.floor(math.log10(scale)), 0), 8)

    def text(mean: float, reach: float) -> str:
        error = f" ± {reach:,.{places}f}" if math.isfinite(reach) else ""
        return f"{mean:z,.{places}f}{error}" if math.isfinite(mean) else MISSING

    return [text(one.mean, one.reach) for one in intervals]


def percent(share: float, places: int = 1) -> str:
    return f"{share:+z,.{places}%}" if math.isfinite(share) else MISSING


def lift(interval: Interval) -> str:
    """As in +8.8% (+7.9% to +9.7%)."""
    places = 2 if 0 < interval.high - interval.low < 0.005 else 1
    mean, low, high = (percent(part, places) for part in interval)
    return mean if low == MISSING else f"{mean} ({low} to {high})"


def change(interval: Interval, noun: str) -> str:
    """As in +1,200 clicks (+790 to +1,600), to two figures of the largest part."""
    size = max((abs(part) for part in interval if math.isfinite(part)), default=0.0)
    places = 1 - math.floor(math.log10(size)) if size else 0
    places += interval.high - interval.low < 10.0 ** (1 - places) / 2
    mean, low, high = (f"{round(part, places) + 0.0:+,.{max(places, 0)}f}" for part in interval)
    return f"{mean} {noun}" + f" ({low} to {high})" * math.isfinite(interval.low)


def span(interval: Interval, form: str, missing: str = MISSING) -> str:
    """As in 0.52 (0.48 to 0.57), in this format."""
    mean, low, high = Interval.of(*interval)
    if mean is None:
        return missing
    return f"{mean:{form}}" + (
        "" if None in (low, high) or low == high else f" ({low:{form}} to {high:{form}})"
    )


def days(count: int) -> str:
    return f"{count:,} day{'s' * (count != 1)}"


def setting(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def listing(names: Sequence[str]) -> str:
    """As in a, b and c."""
    return " and ".join([", ".join(names[:-1]), names[-1]]) if len(names) > 1 else "".join(names)
