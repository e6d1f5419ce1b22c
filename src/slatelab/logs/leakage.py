"""Finds features that were recorded after the click, such as a dwell time.

An honest feature shifts the chance of a click. One that leaks has values under which a click is certain.
"""

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from slatelab.errors import InputError
from slatelab.logs.groups import repeats
from slatelab.logs.log import Log

_CERTAIN = 0.98  # the click rate where a feature is not at its default value; some clicks go unrecorded
_SURELY_CERTAIN = 0.995  # at a label, past a threshold or of pages, where honest features come closer
_HONEST = 0.8  # the evidence must rule out this click rate
_CHANCE = 1e-3
_COMMONEST = 6  # values of a feature that are tried
_MOST_ROWS = 1_000_000  # that are looked at
_FEWEST = 30


def refuse_leaks(
    log: Log, columns: Mapping[str, np.ndarray], trusted: Collection[str] = (), origin: str | None = None
) -> None:
    """`columns` have a value for each of the log's rows. `origin` is their file, if that is not the log."""
    for name, values in columns.items():
        if name not in trusted and (evidence := leak(log, values)):
            raise InputError(
                f"{origin or log.name}: the column {name!r} leaks the outcome: {evidence}. Leave it out, "
                "since no policy could know it when it ranks. If it was known before the page was shown, "
                "name it in trusted_features (for evaluate, --trusted-feature)"
            )


def leak(log: Log, values: np.ndarray) -> str | None:
    """The evidence that this column, by row, follows from the clicks."""
    if log.impressions is not None or log.rows < _FEWEST:
        return None
    if log.rows > _MOST_ROWS:
        pages = slice(0, None, -(-log.rows // _MOST_ROWS))
        log, values = log.take(pages), values[log.rows_of(pages)]
    clicked, top = log.click > 0, log.starts[:-1]
    by_page = np.add.reduceat(log.click, top)
    if values.dtype.kind in "iuf" and _is_count(values[top], by_page) and log.rows > log.pages:
        return "it equals the number of clicks on the page"
    for where, rows, certain in _regions(values, int(clicked.sum())):
        found = _contrast(clicked, rows, certain, _HONEST, "rows were clicked")
        if not found and log.rows > log.pages and (pages_in := np.logical_or.reduceat(rows, top)).any():
            usual = max(_HONEST, -np.expm1(-by_page[pages_in].mean()))  # with that many clicks a page
            found = _contrast(by_page > 0, pages_in, _SURELY_CERTAIN, usual, "pages had a click")
        if found and not _is_lasting(log, rows):
            return f"where it is {where}, {found}"
    return None


def _is_count(values: np.ndarray, clicks: np.ndarray) -> bool:
    unusual = clicks != np.bincount(clicks).argmax()
    return bool(
        unusual.sum() >= _FEWEST
        and all((values == clicks)[p].mean() >= _CERTAIN for p in (unusual, ~unusual))
    )


def _regions(values: np.ndarray, clicks: int) -> Iterator[tuple[str, np.ndarray, float]]:
    """Sets of rows that a leak would give away, each in words and with the click rate that proves it."""
    import pandas as pd

    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    counts = np.bincount(codes)
    for code in np.argsort(-counts, kind="stable")[:_COMMONEST]:
        value = distinct[code]
        word = (
            "blank"
            if pd.isna(value) or value == ""
            else repr(value)
            if isinstance(value, str)
            else f"{value:g}"
        )
        if counts[code] >= _FEWEST:
            yield f"not {word}", codes != code, _CERTAIN
            if word == "blank" or isinstance(value, str):
                yield word, codes == code, _SURELY_CERTAIN
    if values.dtype.kind in "iuf" and len(known := values[~np.isnan(values)]):
        yield "not blank", ~np.isnan(values), _CERTAIN
        yield "above 0", values > 0, _CERTAIN
        share = min(0.8 * clicks / len(known), 1)  # as many rows as most of the clicks
        low, high = np.quantile(known, [share, 1 - share])
        yield f"{high:.3g} or more", values >= high, _SURELY_CERTAIN
        yield f"{low:.3g} or less", values <= low, _SURELY_CERTAIN


def _contrast(hit: np.ndarray, inside: np.ndarray, certain: float, honest: float, what: str) -> str | None:
    from scipy.special import bdtrc

    size, hits = np.count_nonzero(inside), np.count_nonzero(hit & inside)
    if not 0 < size < len(hit) or hits < certain * size or bdtrc(hits - 1, size, honest) > _CHANCE:
        return None
    others, other_hits = len(hit) - size, np.count_nonzero(hit) - hits
    if others < _FEWEST or other_hits > _HONEST * others:
        return None
    return f"{hits:,} of {size:,} {what}, against {other_hits / others:.1%} of the others"


def _is_lasting(log: Log, rows: np.ndarray) -> bool:
    """Whether these rows are every showing of some items to a query or a user, as no outcome's are."""
    for group in repeats(log):
        peers = np.bincount(group)[group[rows]] - 1
        alike = np.bincount(group, rows)[group[rows]] - 1
        if np.count_nonzero(peers) >= _FEWEST and alike.sum() >= _SURELY_CERTAIN * peers.sum():
            return True
    return False
