"""The upper tail of Beta(a, b), on the scale y = -ln(1 - x).

There the density is (1 - e^-y)^(a - 1) e^(-b y) / B(a, b), which is log-concave, so its tangent at
a threshold is an exponential envelope of everything above that threshold.
"""

import math

from slatelab.engine.kernels import kernel
from slatelab.engine.random import Key, child, gamma

_NEAR = 0.9  # standard deviations


@kernel
def draw_odds(key: Key, a: float, b: float) -> float:
    """x / (1 - x), which is e^y - 1."""
    return gamma(child(key, 0), a) / gamma(child(key, 1), b)


@kernel
def normaliser(a: float, b: float) -> tuple[float, float]:
    """1 / B(a, b) as factor * exp(exponent), to 1e-8. Stirling's series is far quicker than `lgamma`."""
    x, y, total = a + 3, b + 3, a + b + 6
    share = 1 / total
    exponent = _series(share) - _series(1 / x) - _series(1 / y)
    exponent -= (x - 0.5) * math.log(x * share) + (y - 0.5) * math.log(y * share)
    return _rising(a) * _rising(b) / (_rising(a + b) * _rising(a + b + 3)) * math.sqrt(
        total / (2 * math.pi)
    ), exponent


@kernel
def envelope_rate(a: float, b: float, odds_against: float) -> float:
    """How fast the envelope falls. `odds_against` is (1 - x) / x at the threshold."""
    return b - (a - 1) * odds_against


@kernel
def is_near(a: float, b: float, odds_against: float) -> bool:
    """Whether the mode is above the threshold, or too little under it for an envelope to pay."""
    rate = envelope_rate(a, b, odds_against)
    return rate * abs(rate) <= _NEAR**2 * (a - 1) * odds_against * (1 + odds_against)


@kernel
def under_envelope(budget: float, a: float, odds_against: float, excess: float) -> bool:
    """Whether ln(envelope / density), at `excess` above the threshold, is less than `budget`."""
    most = (a - 1) * odds_against * (1 + odds_against) * excess * excess / 2
    least = max(most * (1 - (1 + 2 * odds_against) * excess / 3), 0.0)
    if (budget > least) & (budget <= most):
        most = (a - 1) * (odds_against * excess - math.log(1 + odds_against * (1 - math.exp(-excess))))
    return budget > most


@kernel
def _rising(x: float) -> float:
    return x * (x + 1) * (x + 2)


@kernel
def _series(inverse: float) -> float:
    """What Stirling's formula lacks of ln Gamma(x), for x of 4 or more, given 1 / x."""
    square = inverse * inverse
    return inverse * (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square * (1 / 1680))))
