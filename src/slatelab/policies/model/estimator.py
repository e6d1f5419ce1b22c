"""A scikit-learn-style classifier, regressor or ranker: found by name, checked, fitted and asked."""

import inspect
import sys
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

import numpy as np

from slatelab.engine.sources import digest
from slatelab.errors import unknown
from slatelab.plugins.inputs import version_of
from slatelab.plugins.settings import read_code
from slatelab.plugins.source import describe

Task = Literal["classifier", "regressor", "ranker"]

_PACKAGES = {"sklearn": "scikit-learn"}
_QUIET = {"lightgbm": {"verbose": -1}, "catboost": {"verbose": 0, "allow_writing_files": False}}


@dataclass(frozen=True)
class Estimator:
    """An instance that is never fitted itself. Each fit is of a copy."""

    name: str
    pickled: bytes
    stamp: str
    task: Task
    weights_go_to: str | None  # the parameter of `fit` that takes them
    groups_go_to: str | None

    @staticmethod
    def of(given: object, parameters: Mapping[str, object], folder: Path) -> "Estimator":
        """From MODULE.CLASS, FILE.py:CLASS, a class or an instance. Raises ValueError."""
        import cloudpickle

        source, stamp = _load(given, folder) if isinstance(given, str) else (given, "")
        owner = source if isinstance(source, type) else type(source)
        if not (hasattr(owner, "fit") and hasattr(owner, "predict")):
            raise ValueError(
                f"{owner.__name__} needs the methods fit and predict, as scikit-learn's models have"
            )
        library = owner.__module__.partition(".")[0]
        try:
            if isinstance(source, type):
                instance = source(**_QUIET.get(library, {}) | dict(parameters))
            else:
                instance = deepcopy(source).set_params(**parameters) if parameters else source  # type: ignore[attr-defined]
        except Exception as error:
            raise ValueError(f"{owner.__name__} cannot be built from params: {describe(error)}") from None
        step, last = (
            instance.steps[-1] if library == "sklearn" and hasattr(instance, "steps") else ("", instance)
        )
        takes, prefix = inspect.signature(last.fit).parameters, f"{step}__" * bool(step)
        groups = next((prefix + name for name in ("qid", "group_id", "group") if name in takes), None)
        classifies = hasattr(last, "predict_proba") or hasattr(last, "decision_function")
        pickled, version = cloudpickle.dumps(instance), version_of(library)
        return Estimator(
            owner.__name__,
            pickled,
            digest(stamp, version, pickled),
            "ranker" if groups else "classifier" if classifies else "regressor",
            prefix + "sample_weight" if "sample_weight" in takes else None,
            groups,
        )

    def fitted(self, x: Any, y: np.ndarray, weights: np.ndarray | None, page: np.ndarray, seed: int) -> Any:
        """`page` numbers the rows' pages in order. It runs on one thread, since runs go side by side."""
        import cloudpickle
        from threadpoolctl import threadpool_limits

        model = cloudpickle.loads(self.pickled)
        if hasattr(model, "get_params"):
            unset = [key for key, value in model.get_params().items() if value is None]
            model.set_params(**{key: seed for key in unset if key.endswith("random_state")})
            model.set_params(**{key: 1 for key in unset if key == "n_jobs" and not _is_sklearn(model)})
        extra: dict[str, np.ndarray] = {}
        if self.groups_go_to:
            extra[self.groups_go_to] = np.bincount(page) if self.groups_go_to.endswith("group") else page
        if weights is not None and self.weights_go_to:
            by_page = (self.groups_go_to or "").endswith("qid")  # XGBoost weighs a page as a whole
            extra[self.weights_go_to] = (
                (np.bincount(page, weights * y) + 1e-9) / (np.bincount(page, y) + 1e-9)
                if by_page
                else weights
            )
        with threadpool_limits(1):
            model.fit(x, y, **extra)
        return model

    def scores(self, model: Any, x: Any) -> np.ndarray:
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1):
            if self.task != "classifier":
                return np.asarray(model.predict(x), float).reshape(len(x))
            if hasattr(model, "predict_proba"):
                return np.asarray(model.predict_proba(x), float)[:, -1]
            return np.asarray(model.decision_function(x), float)


def _is_sklearn(model: object) -> bool:
    return type(model).__module__.startswith("sklearn.")


def _load(name: str, folder: Path) -> tuple[object, str]:
    """The class, and a hash of its source."""
    if ":" in name:
        code = read_code(name, folder)
        return code.load(), code.stamp
    module, _, attribute = name.rpartition(".")
    if not module or module.startswith("."):
        raise ValueError(f'give a class with its module, as in "lightgbm.LGBMClassifier", not {name!r}')
    try:
        found = import_module(module)
    except ModuleNotFoundError as error:
        library = (error.name or module).partition(".")[0]
        if library in sys.modules:
            raise ValueError(f"{library} has no module {error.name}") from None
        raise ValueError(
            f"{library} is not installed: pip install {_PACKAGES.get(library, library)}"
        ) from None
    except (ImportError, OSError) as error:
        raise ValueError(f"{module} cannot be imported: {describe(error)}") from None
    if not isinstance(owner := getattr(found, attribute, None), type):
        raise ValueError(
            unknown("class", attribute, [key for key in dir(found) if key[0].isupper()] or ["none"])
        )
    source = getattr(sys.modules[owner.__module__], "__file__", None)
    return owner, digest(Path(source)) if source else ""
