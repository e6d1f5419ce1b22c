"""The one join of a side table's ids to a log's: it accounts for what did not match, and stops in time."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from slatelab.engine.tables import as_text, codes_among
from slatelab.errors import InputError
from slatelab.logs.reading import EXAMPLES

MAX_UNMATCHED = 0.05
_MOST_MISSPELT = 0.001  # unless the user has raised the limit above


class Join(NamedTuple):
    """A table that stands beside a log or a world."""

    table: str  # its name, like the next
    log: str
    max_unmatched: float = MAX_UNMATCHED

    def codes(
        self,
        key: str,
        theirs: np.ndarray,
        ours: np.ndarray,
        used: np.ndarray | None = None,
        needed: bool = True,
    ) -> np.ndarray:
        """The place of each of the table's ids among ours, or -1. `used` weighs each of ours.

        Raises InputError where some are ours but for their spelling, or none matches and one is `needed`.
        """
        codes = codes_among(as_text(ours), theirs)
        if needed and (codes < 0).all():
            example = (
                f"it has {theirs[0]!r}, and {self.log} has {str(ours[0])!r}" if len(theirs) else "it is empty"
            )
            raise InputError(f"{self.table} has no {key} of {self.log}; check the ids: {example}")
        if (codes < 0).any():
            weight = np.ones(len(ours)) if used is None else used
            lacking = _unmatched(ours, codes)
            self._refuse_near(key, theirs[codes < 0], as_text(ours[lacking]), weight[lacking] / weight.sum())
        return codes

    def refuse_strangers(self, key: str, theirs: np.ndarray, codes: np.ndarray, ours: np.ndarray) -> None:
        """Raises InputError where each side has many ids that the other lacks, as if they were renamed."""
        lacking = _unmatched(ours, codes)
        if min(strange := np.mean(codes < 0), lacking.mean()) > self.max_unmatched:
            raise InputError(
                f"{self.table}: {strange:.1%} of its rows have ids that {self.log} lacks in {key}, such as "
                f"{theirs[codes.argmin()]!r}, and it has none for {lacking.mean():.1%} of the known ones, "
                f"such as {str(ours[lacking.argmax()])!r}. Check the ids. If this is meant, {_ALLOW}"
            )

    def refuse_misspelt(self, key: str, strange: np.ndarray, ours: np.ndarray, among: int) -> None:
        """The same for events: `strange` has the id of each, of `among` in all, that matched none of ours."""
        counts = Counter(strange.tolist())
        spelled = np.array(list(counts), object), np.array(list(counts.values())) / among
        self._refuse_near(key, as_text(ours), *spelled, theirs_first=False)

    def _refuse_near(
        self, key: str, others: np.ndarray, ids: np.ndarray, shares: np.ndarray, theirs_first: bool = True
    ) -> None:
        if self.max_unmatched > MAX_UNMATCHED or shares.sum() <= _MOST_MISSPELT:
            return
        spelled = {_loosely(text): text for text in set(others)}
        near = {at: text for at, one in enumerate(ids) if one and (text := spelled.get(_loosely(one)))}
        if (share := shares[list(near)].sum()) > _MOST_MISSPELT:
            pairs = ((near[at], ids[at]) for at in sorted(near, key=lambda at: -shares[at])[:EXAMPLES])
            examples = ", ".join(
                "{!r} for {!r}".format(*(pair if theirs_first else pair[::-1])) for pair in pairs
            )
            raise InputError(
                f"{self.table}: {key} is spelled otherwise than in {self.log}, which leaves {share:.1%} "
                "unmatched: "
                f"{examples}. They are compared as text, so check the ids. If they do differ, {_ALLOW}"
            )

    def require(self, matched: np.ndarray, keys: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> None:
        """Raises InputError if too few pages are `matched`. Each key has its ids, and each page's code."""
        if (share := float(np.mean(~matched))) > self.max_unmatched:
            pages = np.flatnonzero(~matched)[:100]
            lacking = dict.fromkeys(
                " and ".join(f"{key} {str(ids[codes[page]])!r}" for key, (ids, codes) in keys.items())
                for page in pages
            )
            examples = "; ".join(list(lacking)[:EXAMPLES])
            raise InputError(
                f"{self.table} has nothing for {share:.1%} of the pages of {self.log}, and at most "
                f"{100 * self.max_unmatched:g}% may be unmatched. For example: "
                f"{examples}. "
                f"Add them. If this is meant, {_ALLOW}"
            )


_ALLOW = "raise --max-unmatched (in a study file, max_unmatched, in the table that names the file)"


def _unmatched(ours: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return np.bincount(codes[codes >= 0], minlength=len(ours)) == 0


def _loosely(text: str) -> str:
    """An id without its letter case, spaces, punctuation, leading zeros or a closing .0."""
    text = re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold().strip().removesuffix(".0"))
    return text.lstrip("0") or "0"
