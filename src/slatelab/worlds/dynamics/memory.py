"""Each user's last few clicks, on which satiation and social influence draw."""

from typing import NamedTuple

import numpy as np

from slatelab.engine.kernels import kernel

CLICK = np.dtype([("item", "u4"), ("day", "i4")])


class Memory(NamedTuple):
    clicks: np.ndarray  # CLICK records: `size` for each seat, or for each user of a model's requests
    size: int
    cursor: np.ndarray  # by seat: where the next click goes
    held: np.ndarray  # by seat: how many clicks it holds

    @staticmethod
    def empty(seats: int, size: int) -> "Memory":
        return Memory(np.zeros(seats * size, CLICK), size, *np.zeros((2, seats), np.uint16))


@kernel
def remember(memory: Memory, seat: int, item: int, day: int) -> None:
    """The oldest click makes room."""
    size, cursor = memory.size, memory.cursor[seat]
    if size:
        click = memory.clicks[seat * size + cursor]
        click["item"], click["day"] = item, day
        memory.cursor[seat] = cursor + 1 if cursor + 1 < size else 0
        memory.held[seat] = min(memory.held[seat] + 1, size)


def fading(half_life_days: float, days: int) -> np.ndarray:
    """What is left of a click, by its age in days."""
    return 0.5 ** (np.arange(days + 1) / half_life_days)
