"""Which ranking policy deserves the A/B test, and how sure can we be?"""

from importlib import import_module
from typing import Any

# Loaded on first use, so that the command line starts quickly.
_HOMES = {
    "InputError": "slatelab.errors",
    "RunError": "slatelab.errors",
    "run": "slatelab.api.run",
    "Result": "slatelab.report.result",
    "bundled_studies": "slatelab.study.file.bundled",
    "Log": "slatelab.logs.log",
    "read_log": "slatelab.logs.read",
    "audit": "slatelab.logs.audit",
    "fit": "slatelab.api.fit",
    "evaluate": "slatelab.estimate.off_policy.evaluate",
    "evaluate_arrays": "slatelab.estimate.off_policy.arrays",
    "position_bias": "slatelab.estimate.bias",
    "learn": "slatelab.estimate.poem",
    "export_log": "slatelab.study.export",
    "sample": "slatelab.api.sample",
    "readout": "slatelab.experiment.readout",
    "judge": "slatelab.api.language",
    "embed": "slatelab.api.language",
    "check": "slatelab.checker.check",
    "LinearGreedy": "slatelab.policies.linear",
    "LinearThompson": "slatelab.policies.linear",
    "LinUCB": "slatelab.policies.linear",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'slatelab' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
