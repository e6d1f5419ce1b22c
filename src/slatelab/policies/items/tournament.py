"""A kinetic tournament tree: the best of many scores `base + time * slope`, as time rises.

Node 1 is the root, node i plays the winners of nodes 2i and 2i + 1, and the second half of the tree
holds the entrants. A node knows when a result below it will turn, so moving time on replays only
those matches. A tied match is decided by lot, weighted by the entrants that tie on each side, so
the winner is uniform among the best. Taking it replays every lot that it won.
"""

import math

import numpy as np

from slatelab.engine.kernels import cold_kernel, kernel
from slatelab.engine.marks import prefetch
from slatelab.engine.random import Key, child, uniform

# `winner` and `ties` are floats because compilers choose between floats without a branch.
# They are exact to 16 million.
NODE = np.dtype([("base", "f8"), ("slope", "f8"), ("turns_at", "f8"), ("winner", "f4"), ("ties", "f4")])

_ABSENT = -1e300
_ROUNDING = 1e-9
_CACHED_NODES = 16_384
_NEXT_LOT = np.uint64(0xD1342543DE82EF95)  # a multiplicative generator is enough for one climb


@kernel
def seat(tree: np.ndarray, entrant: int, base: float, slope: float, present: bool) -> None:
    """Write an entrant's leaf, and leave the matches above it to be played."""
    leaf = tree[len(tree) // 2 + entrant]
    leaf["base"], leaf["slope"] = (base, slope) if present else (_ABSENT, 0.0)
    leaf["turns_at"], leaf["winner"], leaf["ties"] = math.inf, entrant, present


@cold_kernel
def play_all(tree: np.ndarray, time: float, key: Key) -> None:
    for node in range(len(tree) // 2 - 1, 0, -1):
        _climb(tree, 2 * node, node, time, child(key, node), False)


@kernel
def is_present(tree: np.ndarray, entrant: int) -> bool:
    return tree[len(tree) // 2 + entrant]["ties"] > 0


@kernel
def best_score(tree: np.ndarray, time: float) -> float:
    return tree[1]["base"] + time * tree[1]["slope"]


@kernel
def enter(tree: np.ndarray, entrant: int, base: float, slope: float, time: float, key: Key) -> None:
    """Add an entrant, or change its score."""
    seat(tree, entrant, base, slope, True)
    _climb(tree, len(tree) // 2 + entrant, 1, time, key, True)


@kernel
def take_best(tree: np.ndarray, time: float, key: Key) -> int:
    entrant = int(tree[1]["winner"])
    seat(tree, entrant, 0.0, 0.0, False)
    _climb(tree, len(tree) // 2 + entrant, 1, time, key, False)
    if len(tree) > _CACHED_NODES:
        _prefetch_successor(tree, len(tree) // 2 + entrant)
    return entrant


@kernel
def _prefetch_successor(tree: np.ndarray, node: int) -> None:
    """The new winner of this node's sixteenth of the tree will be taken soon, so fetch its path."""
    while node >= 32:
        node >>= 1
    node = len(tree) // 2 + int(tree[node]["winner"])
    while node > _CACHED_NODES // 16:
        prefetch(tree, node)
        node >>= 1


@kernel
def advance(tree: np.ndarray, time: float, key: Key) -> None:
    """Replay every match whose result has turned by this time."""
    while tree[1]["turns_at"] < time:
        node = 1
        while tree[node]["turns_at"] < time:
            node = 2 * node + (tree[2 * node]["turns_at"] >= time)
        _climb(tree, node, 1, time, child(key, 0), True)
        key = child(key, 1)


@kernel
def _climb(tree: np.ndarray, start: int, top: int, time: float, key: Key, until_unchanged: bool) -> None:
    """Replay the matches from that of node `start` up to that of node `top`."""
    node, one, none = np.uint64(start), np.uint64(1), np.float32(0)
    own = tree[node]
    base, slope, turns_at, winner, ties = (
        own["base"],
        own["slope"],
        own["turns_at"],
        own["winner"],
        own["ties"],
    )
    score = base + time * slope
    while node > np.uint64(top):
        rival = tree[node ^ one]
        rival_base, rival_slope = rival["base"], rival["slope"]
        rival_winner, rival_ties = rival["winner"], rival["ties"]
        rival_score = rival_base + time * rival_slope

        crossing = (base - rival_base) / (rival_slope - slope)
        crossing = max(crossing, time) if crossing > time - _ROUNDING else math.inf
        turns_at = min(turns_at, min(rival["turns_at"], crossing))

        key *= _NEXT_LOT
        theirs = rival_ties if rival_score >= score else none
        ties = theirs + (ties if score >= rival_score else none)
        loses = uniform(key) * ties < theirs
        base = rival_base if loses else base
        slope = rival_slope if loses else slope
        winner = rival_winner if loses else winner
        score = max(score, rival_score)

        node >>= one
        parent = tree[node]
        if until_unchanged and (
            (parent["winner"] == winner)
            & (parent["ties"] == ties)
            & (parent["turns_at"] == turns_at)
            & (parent["base"] == base)
            & (parent["slope"] == slope)
        ):
            return
        parent["base"], parent["slope"], parent["turns_at"] = base, slope, turns_at
        parent["winner"], parent["ties"] = winner, ties
