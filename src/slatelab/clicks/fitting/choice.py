"""Fits a model by name, or the one that predicts the end of the training pages best."""

import numpy as np

from slatelab.clicks.fitting.features import logger_features
from slatelab.clicks.fitting.forecast import forecast, page_log_likelihoods
from slatelab.clicks.fitting.pages import Pages
from slatelab.clicks.fitting.posterior import Posterior
from slatelab.clicks.fitting.split import Split
from slatelab.settings import kinds

_DEFAULT = "pbm"
_ONLY_BY_NAME = {"trust"}  # slow to fit
_VALIDATION = 0.2
_ROWS_TO_CHOOSE_ON = 1_000_000


def models() -> list[str]:
    return list(kinds("slatelab.clicks"))


def fit_model(model: str, split: Split) -> Posterior:
    model = choose(split.train) if model == "auto" else model
    return Posterior(model, split.train, logger_features(split.train, split.held_out))


def choose(pages: Pages) -> str:
    """The model that best forecasts the last fifth of these pages.

    The position-based model stays unless it loses by two standard errors. Otherwise, of the models within
    one of the best, the smallest is taken.
    """
    pages = pages.part(int(np.searchsorted(pages.starts, len(pages.pair) - _ROWS_TO_CHOOSE_ON)), len(pages))
    cut = int(len(pages) * (1 - _VALIDATION))
    early, late = pages.part(0, cut), pages.part(cut, len(pages))
    if not early.whole or len(late) < 20 or not early.click.any():
        return _DEFAULT
    features = logger_features(early, late)
    scores, sizes = {}, {}
    for model in (model for model in models() if model not in _ONLY_BY_NAME):
        fitted = Posterior(model, early, features)
        scores[model] = page_log_likelihoods(forecast(fitted.best, late).given_above, late)
        sizes[model] = len(fitted.solution.parameters) + len(fitted.solution.point)
    best = max(scores.values(), key=np.mean)

    def is_close(model: str, errors: int) -> bool:
        losses = best - scores[model]
        return bool(losses.mean() <= errors * losses.std() / len(losses) ** 0.5)

    if is_close(_DEFAULT, errors=2):
        return _DEFAULT
    return min((model for model in scores if is_close(model, errors=1)), key=sizes.__getitem__)
