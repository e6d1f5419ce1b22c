"""Keyed random numbers: a draw is a pure function of its key.

`child(key, i)` gives independent keys, one for each visit, slot or item. Use a key once, either
for one draw or as a parent. Nothing is consumed, so results do not depend on the order of work.
"""

import hashlib
import math
from collections.abc import Callable

import numpy as np

from slatelab.engine.kernels import cold_kernel, kernel

type Key = np.uint64

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MIX_1 = np.uint64(0xBF58476D1CE4E5B9)
_MIX_2 = np.uint64(0x94D049BB133111EB)


def root_key(*names: int | str) -> Key:
    """The key of a stream such as `(seed, run, "clicks")`."""
    text = "/".join(map(str, names)).encode()
    return np.uint64(int.from_bytes(hashlib.blake2b(text, digest_size=8).digest(), "little"))


def generator(*names: int | str) -> np.random.Generator:
    """A NumPy generator for such a stream, for draws made outside the loop."""
    return np.random.default_rng(int(root_key(*names)))


@kernel
def child(key: Key, index: int) -> Key:
    """Output number `index` of the SplitMix64 sequence that starts at `key`."""
    bits = key + np.uint64(index + 1) * _GOLDEN
    bits = (bits ^ (bits >> np.uint64(30))) * _MIX_1
    bits = (bits ^ (bits >> np.uint64(27))) * _MIX_2
    return bits ^ (bits >> np.uint64(31))


@kernel
def uniform(key: Key) -> float:
    """Uniform on [0, 1)."""
    return float(np.int64(key >> np.uint64(11))) * 2.0**-53


@kernel
def below(key: Key, count: int) -> int:
    """A uniform integer from 0 to `count - 1`."""
    return int(uniform(key) * count)


def _ziggurat(
    density: Callable[[float], float], inverse: Callable[[float], float], edge: float, tail: float
) -> tuple[np.ndarray, np.ndarray]:
    """Widths and heights of 256 layers of equal area under a falling density (Marsaglia and Tsang, 2000)."""
    area = edge * density(edge) + tail
    widths = [area / density(edge), edge]
    while len(widths) < 256:
        widths.append(inverse(density(widths[-1]) + area / widths[-1]))
    widths.append(0.0)
    return np.array(widths), np.array([density(width) for width in widths])


_EXPONENTIAL_EDGE = 7.69711747013105
_EXPONENTIAL_WIDTH, _EXPONENTIAL_HEIGHT = _ziggurat(
    lambda x: math.exp(-x), lambda y: -math.log(y), _EXPONENTIAL_EDGE, math.exp(-_EXPONENTIAL_EDGE)
)
_NORMAL_EDGE = 3.654152885361009
_NORMAL_WIDTH, _NORMAL_HEIGHT = _ziggurat(
    lambda x: math.exp(-x * x / 2),
    lambda y: math.sqrt(-2 * math.log(y)),
    _NORMAL_EDGE,
    math.sqrt(math.pi / 2) * math.erfc(_NORMAL_EDGE / math.sqrt(2)),
)


@kernel
def exponential(key: Key) -> float:
    """Exponential with mean 1."""
    layer = np.int64(key & np.uint64(255))
    x = uniform(key) * _EXPONENTIAL_WIDTH[layer]
    return x if x < _EXPONENTIAL_WIDTH[layer + 1] else _exponential_at_edge(key, layer, x)


@cold_kernel
def _exponential_at_edge(key: Key, layer: np.int64, x: float) -> float:
    fresh = -math.log(1 - uniform(child(key, 0)))
    if layer == 0:
        return _EXPONENTIAL_EDGE + fresh
    low, high = _EXPONENTIAL_HEIGHT[layer], _EXPONENTIAL_HEIGHT[layer + 1]
    return x if low + uniform(child(key, 1)) * (high - low) < math.exp(-x) else fresh


@kernel
def normal(key: Key) -> float:
    """Standard normal."""
    layer = np.int64(key & np.uint64(255))
    x = (2 * uniform(key) - 1) * _NORMAL_WIDTH[layer]
    return x if abs(x) < _NORMAL_WIDTH[layer + 1] else _normal_at_edge(key, layer, x)


@cold_kernel
def _normal_at_edge(key: Key, layer: np.int64, x: float) -> float:
    while layer == 0:
        key = child(key, 0)
        excess = -math.log(1 - uniform(child(key, 1))) / _NORMAL_EDGE
        if -2 * math.log(1 - uniform(child(key, 2))) > excess * excess:
            return math.copysign(_NORMAL_EDGE + excess, x)
    low, high = _NORMAL_HEIGHT[layer], _NORMAL_HEIGHT[layer + 1]
    if low + uniform(child(key, 0)) * (high - low) < math.exp(-x * x / 2):
        return x
    radius = math.sqrt(-2 * math.log(1 - uniform(child(key, 1))))
    return radius * math.cos(2 * math.pi * uniform(child(key, 2)))


@kernel
def gamma(key: Key, shape: float) -> float:
    """Gamma with scale 1 and a shape of 1 or more (Marsaglia and Tsang, 2000)."""
    centre = shape - 1 / 3
    step = 1 / math.sqrt(9 * centre)
    while True:
        z = normal(child(key, 0))
        root = 1 + step * z
        cube = root * root * root
        u = 1 - uniform(child(key, 1))
        # The first test is a lower bound on the second that needs no logarithm.
        if root > 0 and (
            (1 - u) * 108 * centre * min(root, 1.0) > z * z * z * z
            or math.log(u) < z * z / 2 + centre * (1 - cube + math.log(cube))
        ):
            return centre * cube
        key = child(key, 2)


@kernel
def beta(key: Key, a: float, b: float) -> float:
    """Beta with both shapes 1 or more."""
    x = gamma(child(key, 0), a)
    return x / (x + gamma(child(key, 1), b))
