"""How the error of an A/B test falls with its days, where the same users keep coming back."""

from typing import NamedTuple

import numpy as np

from slatelab.stats.shrinkage import ShrunkRates

_FEWEST_BINS, _MOST_BINS = 8, 400


class UserNoise(NamedTuple):
    """The variance of an amount per visit over all the traffic, as a share of its mean squared.

    A user's surplus in one stretch of time goes with their surplus in another. Each lag up to half of the
    log's length has its own covariance, and all longer ones share the last.
    """

    covariances: np.ndarray  # by lag: the sum over users, for one pair of bins, over a bin's amount squared
    bin_days: float

    @staticmethod
    def of(surplus: np.ndarray, total: float, user: np.ndarray, day: np.ndarray, days: float) -> "UserNoise":
        """By visit: its amount less the mean, its user, and its time from 0 to below `days`."""
        from scipy.sparse import csr_array

        bins = int(np.clip(round(days), _FEWEST_BINS, _MOST_BINS))
        by_user = csr_array((surplus, (user, (day * bins / days).astype(int))), (user.max() + 1, bins))
        gram = (by_user.T @ by_user).toarray() / (total / bins) ** 2
        lag = np.abs(np.subtract.outer(np.arange(bins), np.arange(bins))).clip(max=bins // 2).ravel()
        covariances = np.bincount(lag, gram.ravel()) / np.bincount(lag)
        covariances[-1] = max(covariances[-1], 0)
        return UserNoise(covariances, days / bins)

    def variance(self, days: np.ndarray) -> np.ndarray:
        bins, last = days / self.bin_days, len(self.covariances) - 1
        near = 2 * np.subtract.outer(bins, np.arange(1, last)).clip(0) @ self.covariances[1:last]
        far = (bins - last).clip(0) * (bins - last + 1) * self.covariances[last]
        own = bins * self.covariances[0]
        return np.maximum(own + near + far, own / 2) / bins**2


class LogNoise(NamedTuple):
    """What a log says of a test among its users."""

    plain: UserNoise
    cuped: tuple[UserNoise, UserNoise] | None  # its later half, without and with the earlier as a covariate
    visits_per_day: float

    @staticmethod
    def of(amounts: np.ndarray, user: np.ndarray | None, day: np.ndarray, days: float) -> "LogNoise":
        """By visit, as for `UserNoise`. Without ids, each visit has its own user."""
        who, rate = np.arange(len(day)) if user is None else user, len(day) / days
        plain = UserNoise.of(amounts - amounts.mean(), amounts.sum(), who, day, days)
        later = day >= days / 2
        if user is None or later.all() or not amounts[later].sum():
            return LogNoise(plain, None, rate)
        earlier = habits(amounts[~later], user[~later], user.max() + 1)[user[later]]
        surplus = amounts[later] - amounts[later].mean()
        rest = amounts[later].sum(), user[later], day[later] - days / 2, days / 2
        adjusted = surplus - explained(surplus, earlier - earlier.mean())
        return LogNoise(plain, (UserNoise.of(surplus, *rest), UserNoise.of(adjusted, *rest)), rate)

    def cuped_share(self, days: np.ndarray) -> np.ndarray | None:
        """Of the variance, what is left once each user's earlier behaviour is allowed for."""
        if self.cuped is None:
            return None
        without, adjusted = (noise.variance(days) for noise in self.cuped)
        return np.minimum(adjusted / without, 1)


def habits(amounts: np.ndarray, user: np.ndarray, users: int) -> np.ndarray:
    """Each user's expected amount per visit: CUPED's covariate (Deng, Xu, Kohavi and Walker, 2013)."""
    return ShrunkRates.of(amounts * 1.0, np.ones(len(user)), user, users).mean


def explained(values: np.ndarray, covariate: np.ndarray) -> np.ndarray:
    """The part of the values that follows a covariate of mean 0."""
    return covariate * (values @ covariate) / max(covariate @ covariate, 1e-300)
