"""Fit a click model to a log, and score it on pages that it has not seen."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from slatelab.clicks.fitting.choice import fit_model, models
from slatelab.clicks.fitting.forecast import Score, examination_curve, forecast, score
from slatelab.clicks.fitting.posterior import Posterior
from slatelab.clicks.fitting.split import Split, hold_out, split_of
from slatelab.display import Displayed
from slatelab.errors import InputError, unknown
from slatelab.logs.confounding import knowledge
from slatelab.logs.holdout import Holdout
from slatelab.logs.log import Log
from slatelab.logs.paths import Source
from slatelab.logs.positions import Separation
from slatelab.logs.read import read_log
from slatelab.logs.selection import refuse_clicked_pages_only
from slatelab.stats.shrinkage import smoothed_rate

if TYPE_CHECKING:
    import pandas as pd

_DRAWS = 100


@dataclass(frozen=True)
class Fit(Displayed):
    """A fitted click model. Scores are on the held-out pages, or on the fitted ones if there are none."""

    posterior: Posterior
    split: Split
    train: Log
    held_out: Log
    log_likelihood: float
    perplexity: float
    predicted_clicks: float  # per page, as is the next
    observed_clicks: float
    separation: Separation

    _report = "slatelab.report.fit:fit_document"

    @property
    def model(self) -> str:
        return self.posterior.model

    @property
    def converged(self) -> bool:
        return self.posterior.solution.converged

    @property
    def contradicting_pages(self) -> int:
        """Fitted pages that the model says cannot happen. They are read as far as it can explain them."""
        return self.posterior.objective.family.contradicting_pages

    @cached_property
    def baselines(self) -> dict[str, Score]:
        """Click rates with no model behind them, each drawn toward the overall rate by one click."""
        train, scored = self.split.train, self.split.held_out if self.held_out.pages else self.split.train
        clicks, shown = train.by_position.by_cell(train.slots)
        pair_clicks, pair_shown = train.by_position.by_pair(np.ones(train.slots))
        usual = clicks.sum() / shown.sum()
        rates = {
            "one click rate": np.full(len(scored.pair), usual),
            "click rate by position": smoothed_rate(clicks, shown, usual, 1 / usual)[scored.position],
            "click rate by item": smoothed_rate(pair_clicks, pair_shown, usual, 1 / usual)[scored.pair],
        }
        return {name: score(rate, rate, scored) for name, rate in rates.items()}

    @cached_property
    def objection(self) -> str | None:
        """Why the fitted curve is not the users' examination."""
        if self.separation.confounded:
            return self.separation.message
        return (cause := knowledge(self.train)) and (
            f"No examination curve is given, since {cause}. This model would take that for position; "
            "`slatelab bias` and a study allow for it."
        )

    @cached_property
    def examination(self) -> np.ndarray:
        """By position, over that of the top one. NaN where no fitted page has it, or given an `objection`."""
        return self._relative(examination_curve(self.posterior.best, self.split.train))

    @cached_property
    def examination_interval(self) -> np.ndarray:
        """(2, positions): the ends of its 95% interval."""
        draws = (self.posterior.draw("interval", number, pairs=False) for number in range(_DRAWS))
        curves = [self._relative(examination_curve(parameters, self.split.train)) for parameters in draws]
        error = np.log(np.maximum(curves, 1e-300)).std(axis=0, ddof=1)
        return self.examination * np.exp(np.outer([-1.96, 1.96], error))

    @property
    def pairs(self) -> "pd.DataFrame":
        """Each (query, item): its attraction, that estimate's error, and the counts that it rests on."""
        import pandas as pd

        split, moments, count = self.split, self.posterior.moments, self.split.train.pairs
        clicks, shown = split.train.by_position.by_pair(np.ones(split.train.slots))
        table = pd.DataFrame({
            "query": self.held_out.query_ids[split.query],
            "item_id": self.held_out.item_ids[split.item],
            "attraction": moments.mean[:count],
            "attraction_sd": np.sqrt(moments.variance[:count]),
            "clicks": clicks.astype(np.int64),
            "impressions": shown.astype(np.int64),
        })  # fmt: skip
        return table.assign(satisfaction=1 - moments.mean[count:]) if len(moments.mean) > count else table

    @property
    def notes(self) -> list[str]:
        lines = [*self.posterior.notes, *dict.fromkeys([self.separation.message, self.objection])]
        if not self.held_out.pages:
            lines.append("No pages were held out, so the scores flatter the model.")
        return [line for line in lines if line]

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": 1,
            "model": self.model,
            "log_likelihood": self.log_likelihood,
            "perplexity": self.perplexity,
            "examination": [None if np.isnan(value) else value for value in self.examination.tolist()],
            "parameters": self.posterior.named,
            "baselines": {name: result._asdict() for name, result in self.baselines.items()},
            "clicks_per_page": {"predicted": self.predicted_clicks, "observed": self.observed_clicks},
            "pages": {"fitted": self.train.pages, "held_out": self.held_out.pages},
            "converged": self.converged,
            "iterations": self.posterior.solution.iterations,
            "contradicting_pages": self.contradicting_pages,
            "confounded": self.separation.confounded,
            "pages_to_shuffle": self.separation.pages_to_shuffle,
            "notes": self.notes,
        }

    def _relative(self, curve: np.ndarray) -> np.ndarray:
        logged = self._logged
        return np.where(logged & (not self.objection), curve / curve[np.argmax(logged)], np.nan)

    @cached_property
    def _logged(self) -> np.ndarray:
        return self.split.train.by_position.by_cell(self.split.train.slots)[1] > 0


def fit(
    log: Source | Log,
    model: str = "pbm",
    test: Source | Log | None = None,
    holdout: Holdout = 0.2,
    **options: Any,
) -> Fit:
    """Fit `model` ("auto" chooses one), and score it on `test` or else on the last `holdout` of `log`.

    A log is whatever `read_log` takes with these options.
    """
    if model not in ("auto", *models()):
        raise InputError(unknown("click model", model, [*models(), "auto"]))
    train = read_log(log, **options)
    refuse_clicked_pages_only(train)
    train, held_out = (
        hold_out(train, holdout) if test is None else (train, read_log(test, **options).aligned_to(train))
    )
    split = split_of(train, held_out)
    posterior = fit_model(model, split)
    scored = split.held_out if held_out.pages else split.train
    expected = forecast(posterior.best, scored)
    weights = scored.impressions if len(scored.impressions) else 1
    visits = float(np.sum(weights)) if len(scored.impressions) else len(scored)
    return Fit(
        posterior,
        split,
        train,
        held_out,
        *score(*expected, scored),
        predicted_clicks=float((expected.chance * weights).sum() / visits),
        observed_clicks=float(scored.click.sum() / visits),
        separation=split.separation(whole=test is None),
    )
