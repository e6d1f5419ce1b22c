"""The table of a policy of kind "model"."""

from collections.abc import Mapping
from threading import Lock
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import Field, PrivateAttr, ValidationInfo, model_validator

from slatelab.engine.contract import Policy
from slatelab.engine.sources import current_command
from slatelab.engine.tables import Columns, Tables
from slatelab.errors import InputError
from slatelab.policies.contract import Deployment
from slatelab.policies.derived import once
from slatelab.policies.features import chosen
from slatelab.policies.model.estimator import Estimator
from slatelab.policies.wrappers.settings import WarmStartSettings, assumed_examination
from slatelab.settings import folder_of

if TYPE_CHECKING:
    from slatelab.policies.model.training import Recipe, Trained

_IDS = ("user_id", "query", "segment", "item_id")
_REMEMBERING = Lock()


class ModelSettings(WarmStartSettings):
    """Your own learner, trained on the log and then retrained on the traffic that it serves."""

    exact = True
    counts_rewards = False

    estimator: Any = "sklearn.ensemble.HistGradientBoostingClassifier"
    """A scikit-learn-style classifier, regressor or ranker: `MODULE.CLASS` or `FILE.py:CLASS`, and from
    Python a class or an instance."""
    params: dict[str, Any] = Field({})
    """The arguments of its constructor."""
    retrain_days: int = Field(1, ge=1, le=2**31 - 1)
    """It is trained afresh on the first morning, and after every so many days."""
    window_days: int | None = Field(None, ge=1, le=2**31 - 1)
    """It is trained on the pages of this many last days. Left out, on all of them."""
    correction: Literal["none", "position", "ipw"] = "position"
    """For position bias: none; the position as a feature, set to the top for scoring; or inverse propensity
    weights."""
    assumed_steepness: float | None = Field(None, ge=0)
    """It takes position p to be examined with probability p^-assumed_steepness. Left out, it is 1, or a log
    world's fitted curve."""
    features: list[str] | None = None
    """What it sees. Left out, every feature but the incumbent's score."""
    id_rates: bool = True
    """It also sees each item's past rate of reward, and each query's item's."""
    encode: bool = True
    """With false it gets a frame of your own ids and features, for a pipeline that encodes them itself."""

    _estimator: Estimator = PrivateAttr()

    @model_validator(mode="after")
    def _estimator_suits(self, info: ValidationInfo) -> Self:
        if "_estimator" not in (self.__pydantic_private__ or {}):
            folder = folder_of(info)
            try:
                self._estimator = Estimator.of(self.estimator, self.params, folder)
            except ValueError as error:
                raise ValueError(f"estimator: {error}") from None
        found, weighs = self._estimator, self.correction == "ipw" or self.reward in ("revenue", "margin")
        if weighs and found.task != "regressor" and not found.weights_go_to:
            raise ValueError(
                f"{found.name}.fit takes no sample_weight, which ipw and money need; use a regressor"
            )
        vars(self)["estimator"] = self.estimator if isinstance(self.estimator, str) else found.name
        return self

    runs_user_code = True

    def identity(self) -> object:
        return dict(self) | {"estimator": self._estimator.stamp, "params": None}

    def steepness(self) -> float | None:
        return self.assumed_steepness

    def check_features(self, tables: Tables) -> None:
        super().check_features(tables)
        if not (chosen(tables, self.features, "features") or self.id_rates):
            raise InputError("the model would see nothing; give it features, or leave id_rates on")

    @property
    def retrains(self) -> bool:
        return not self.frozen

    @property
    def python_work(self) -> str:
        return "trains in Python"

    @property
    def holds_gil(self) -> bool:
        return True

    def ranker(self, stage: Deployment) -> Policy:
        from slatelab.policies.batch import batch_policy

        past = stage.briefing.past if self.start == "log" else None
        learner = _Learner(self, self._recipe(stage), bool(past), stage.fixed_requests)
        return batch_policy(stage, learner.score, learner.fit, self.retrain_days, past, np.zeros(0, int))

    def _recipe(self, stage: Deployment) -> "Recipe":
        from slatelab.policies.model.inputs import Inputs
        from slatelab.policies.model.training import Recipe

        tables = stage.briefing.tables
        features = chosen(tables, self.features, "features")
        inputs: Inputs | list[str] = [*_IDS, *features]
        if self.encode:
            inputs = once(
                tables,
                ("inputs", self.id_rates, *features),
                lambda: Inputs.of(tables, features, self.id_rates),
            )
        examination = assumed_examination(stage.briefing, self.assumed_steepness)
        return Recipe(self._estimator, tables, inputs, self.correction, examination, self.seed % 2**31)


class _Learner:
    """One run's model. The first, which has seen only the log, is the same in every run."""

    def __init__(
        self, settings: ModelSettings, recipe: "Recipe", from_log: bool, fixed_requests: bool
    ) -> None:
        self.settings, self.recipe = settings, recipe
        self.from_log, self.fixed_requests = from_log, fixed_requests
        self.trained: Trained | None = None
        self.shared = False

    def fit(self, rows: Mapping[str, np.ndarray]) -> None:
        settings, day = self.settings, rows["day"]

        def train() -> "Trained | None":
            recent = day > day.max() - settings.window_days if settings.window_days else slice(None)
            return self.recipe.trained({name: values[recent] for name, values in rows.items()})

        self.shared = self.from_log and bool(day.max() < 0)
        own = settings.model_dump(include=set(ModelSettings.__annotations__) - {"retrain_days", "params"})
        name = "model", settings._estimator.stamp, repr(own), settings.seed, settings.reward
        self.trained = (
            once(self.recipe.tables, name, train, current_command()) if self.shared else train()
        ) or self.trained

    def score(self, rows: Columns) -> np.ndarray:
        if self.trained is None:
            return np.zeros(len(rows["candidate"]))
        if self.shared and self.fixed_requests:
            with _REMEMBERING:
                return self.trained.remembered_scores(rows)
        return self.trained.scores(rows)
