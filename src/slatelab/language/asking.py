"""Asks a model in batches, and keeps each answer, so that nothing is asked twice."""

import sqlite3
import sys
from collections.abc import Callable, Sequence
from contextlib import closing

import numpy as np

from slatelab.engine.caching import cache_folder
from slatelab.engine.sources import digest
from slatelab.errors import InputError

MAX_CALLS = 1_000_000
_KEPT_EVERY = 64  # calls

Progress = Callable[[str, int, int], None]


def check_calls(calls: int) -> None:
    if calls > MAX_CALLS:
        raise InputError(f"that would be {calls:,} calls of the model, and the limit is {MAX_CALLS:,}")


def ask(
    answer: Callable[[Sequence[str]], np.ndarray],
    identity: object,
    texts: Sequence[str],
    progress: Progress,
    dry_run: bool,
) -> np.ndarray | None:
    """A row for each text, or None from a dry run. The number of calls is printed first.

    Only a hash of each text is kept. An answer with a NaN is not, so a rerun asks for it again.
    """
    model, path = digest(identity, answer.__name__), cache_folder() / "answers-1.sqlite"
    keys = {text: digest(model, text) for text in texts}
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=60)) as cache:
            cache.execute("create table if not exists answers (key text primary key, answer blob)")
            known = {
                text: np.frombuffer(kept, "<f4")
                for text, key in keys.items()
                for (kept,) in cache.execute("select answer from answers where key = ?", [key])
            }
            missing = sorted(keys.keys() - known.keys(), key=lambda text: (len(text), text))  # less padding
            print(f"{len(missing):,} calls of the model to make; {len(known):,} are cached.", file=sys.stderr)
            if dry_run:
                return None
            for first in range(0, len(missing), _KEPT_EVERY):
                batch = missing[first : first + _KEPT_EVERY]
                known |= zip(batch, answer(batch).astype("<f4").reshape(len(batch), -1), strict=True)
                sound = [(keys[one], known[one].tobytes()) for one in batch if np.isfinite(known[one]).all()]
                with cache:
                    cache.executemany("insert or replace into answers values (?, ?)", sound)
                progress("calls", first + len(batch), len(missing))
    except sqlite3.Error as error:
        raise OSError(f"{path}: {error}. Deleting it loses only the cached answers") from error
    return np.array([known[text] for text in texts], float)
