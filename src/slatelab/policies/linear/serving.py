"""The linear policies on their own, for any arrays of contexts and rewards. They run the simulator's code."""

import json
import threading
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from slatelab.engine.contract import Page
from slatelab.engine.driver import Driver
from slatelab.engine.loop import Run, Share, Tally
from slatelab.engine.random import root_key
from slatelab.errors import InputError
from slatelab.files import replacing
from slatelab.policies.linear.bandit import Bandit, solve_all
from slatelab.policies.linear.policy import Linear
from slatelab.policies.linear.settings import Greedy, Model, Optimistic, Sampling
from slatelab.policies.linear.table import KnownRewards, predict_rows, select_rows, update_rows
from slatelab.settings import validated

FORMAT = 1
_LARGEST = 1e60  # the fourth power of an error must stay finite


class LinearPolicy:
    """Chooses among arms numbered from 0. Methods take one context, or an array with one in each row.

    Threads may share one. Processes that serve copies of one file should each `load` it with their own seed.
    """

    kind: ClassVar[str]  # as a study file names it
    model: ClassVar[type[Model]]

    def __init__(self, arms: int, features: int, *, seed: int = 0, **settings: float | None) -> None:
        for name, count in (("arms", arms), ("features", features)):
            if not isinstance(count, int | np.integer) or count < 1:
                raise InputError(f"{name} is {count!r}; give their number, 1 or more")
        self.settings = validated(self.model, settings)
        self.arms, self.features, self.seed = int(arms), int(features), int(seed)
        self._draws, self._lock = 0, threading.Lock()
        try:
            self._adopt(self.settings.bandit(self.arms, self.features))
        except MemoryError:
            raise InputError(f"{arms:,} arms with {features:,} features do not fit in free memory") from None

    def select(self, contexts: ArrayLike) -> Any:
        """The arm to show for a context, or one for each row. Nothing is learned."""
        rows = self._rows(contexts)
        chosen = np.empty((len(rows), 1), np.int64)
        with self._lock:
            select_rows(self._policy, rows, root_key(self.seed, "select"), self._draws, chosen)
            self._draws += len(rows)
        return chosen[:, 0] if np.ndim(contexts) == 2 else int(chosen[0, 0])

    def update(self, contexts: ArrayLike, arms: ArrayLike, rewards: ArrayLike) -> None:
        """Learn what the arms that were shown earned, row after row. A refused batch teaches nothing."""
        rows = self._rows(contexts)
        shown, earned = _numbers("arms", arms, len(rows)), _numbers("rewards", rewards, len(rows))
        wrong = (shown < 0) | (shown >= self.arms) | (shown % 1 != 0)
        if wrong.any():
            raise InputError(f"there is no arm {shown[wrong][0]:g}; arms run from 0 to {self.arms - 1}")
        with self._lock:
            update_rows(self._policy, rows, shown.astype(np.int32), earned)

    def predict(self, contexts: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Each arm's expected reward, and the posterior standard deviation of that expectation."""
        rows = self._rows(contexts)
        means, errors = np.empty((2, len(rows), self.arms))
        with self._lock:
            predict_rows(self._policy, rows, means, errors)
        return (means, errors) if np.ndim(contexts) == 2 else (means[0], errors[0])

    def replay(self, contexts: ArrayLike, rewards: ArrayLike) -> np.ndarray:
        """Select and learn row by row, given every arm's reward (rows, arms). Returns the arms chosen."""
        rows = self._rows(contexts)
        earned = _numbers("rewards", rewards, len(rows), self.arms)
        table = KnownRewards(rows, earned, self._policy.arms, np.empty(len(rows), np.int64))
        with self._lock:
            key = root_key(self.seed, "replay", self._draws)
            run = Run(
                table, self._policy, None, Tally.empty(1, 1, 0), Share(), key, Page.empty(1), np.zeros(0)
            )
            Driver(table, run, self.kind).play()
            self._draws += len(rows)
        return table.chosen

    def add_arm(self) -> int:
        """Add an arm that holds the prior, and return its number."""
        with self._lock:
            old, grown = self._policy.bandit, self.settings.bandit(self.arms + 1, self.features)
            for (_, source), (_, target) in zip(_arrays(old), _arrays(grown), strict=True):
                target[: len(source)] = source
            solve_all(grown.ridge)
            self.arms += 1
            self._adopt(grown)
            return self.arms - 1

    def save(self, path: str | Path) -> None:
        """Write everything to one NumPy archive, replacing the file in one step."""
        with self._lock:
            shape = {"arms": self.arms, "features": self.features, "seed": self.seed}
            header = {"format": FORMAT, "policy": self.kind, "draws": self._draws}
            header["arguments"] = shape | self.settings.model_dump()
            with replacing(path) as draft, draft.open("wb") as file:
                arrays: dict[str, Any] = dict(_arrays(self._policy.bandit))
                np.savez(file, header=json.dumps(header), **arrays)

    def _adopt(self, bandit: Bandit) -> None:
        self._policy = Linear.over(bandit, np.arange(self.features), np.arange(self.arms), self.arms)

    def _rows(self, contexts: ArrayLike) -> np.ndarray:
        return _numbers("contexts", contexts, None, self.features)


class LinUCB(LinearPolicy):
    """The arm with the highest upper bound. Settings: `alpha`, `ridge`, `half_life`."""

    kind, model = "linucb", Optimistic


class LinearThompson(LinearPolicy):
    """The arm with the highest posterior draw. Settings: `spread`, `ridge`, `noise`, `half_life`."""

    kind, model = "linear_thompson", Sampling


class LinearGreedy(LinearPolicy):
    """The arm with the highest mean, or a random one. Settings: `epsilon`, `ridge`, `half_life`."""

    kind, model = "linear_greedy", Greedy


def load(path: str | Path, *, seed: int | None = None) -> LinearPolicy:
    """A saved policy. It goes on exactly as the original would, unless it is given a new seed."""
    kinds = {policy.kind: policy for policy in (LinUCB, LinearThompson, LinearGreedy)}
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as archive:
            header = json.loads(str(archive["header"]))
            if header["format"] != FORMAT:
                raise ValueError(f"it has format {header['format']}, and this version reads {FORMAT}")
            policy = kinds[header["policy"]](**header["arguments"] | ({} if seed is None else {"seed": seed}))
            policy._draws = int(header["draws"])
            for name, array in _arrays(policy._policy.bandit):
                array[...] = archive[name].reshape(array.shape)
    except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a policy that `save` wrote: {error}") from None
    return policy


def _arrays(state: Any, prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, part in state._asdict().items():
        if isinstance(part, tuple):
            yield from _arrays(part, f"{prefix}{name}.")
        elif isinstance(part, np.ndarray):
            yield prefix + name, part


def _numbers(name: str, values: ArrayLike, rows: int | None, *columns: int) -> np.ndarray:
    """Finite floats of shape (rows, *columns). A single row may leave out the first axis."""
    try:
        array = np.array(values, np.float64, order="C", copy=None, ndmin=1 + len(columns))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers: {error}") from None
    expected = (len(array) if rows is None else rows, *columns)
    if array.shape != expected:
        raise InputError(f"{name} have shape {array.shape}; expected {expected}")
    if array.size and not -_LARGEST < array.min() <= array.max() < _LARGEST:
        where = tuple(np.argwhere(~(abs(array) < _LARGEST))[0].tolist())
        raise InputError(f"{name}{list(where)} is {array[where]}; give finite numbers below {_LARGEST:g}")
    return array if array.flags.writeable else array.copy()
