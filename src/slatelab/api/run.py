"""`slatelab.run`: from a study to its result."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from slatelab.errors import InputError, unknown
from slatelab.report.result import Result
from slatelab.study.execution.runner import Runner
from slatelab.study.execution.store import Store
from slatelab.study.file.plan import plan
from slatelab.study.file.text import Overrides, StudySource, StudyText

DEVICES = ("cpu", "cuda")


def run(
    study: StudySource,
    *,
    out: str | Path | None = None,
    set: Overrides = (),
    workers: int | None = None,
    device: str = "cpu",
    scheduler: Any = None,
) -> Result:
    """Run a study, given as a file, a bundled study's name or a dict.

    Args:
        out: A folder for the report, the tables and the finished runs, from which a rerun resumes.
            Left out, nothing is written.
        set: Changes to the study, as `{"world.slate": 5}` or `["world.slate=5"]`.
        workers: How many runs go at once. Left out, one for each core.
        device: "cpu" or "cuda".
        scheduler: A Dask scheduler's address, or a client.
    """
    if workers is not None and workers < 1:
        raise InputError(f"workers is {workers}; give 1 or more")
    if device not in DEVICES:
        raise InputError(unknown("device", device, DEVICES))
    text = StudyText.read(study, set)
    if device == "cuda":
        from slatelab.study.execution.cuda import require_card

        require_card(scheduler)
    if "make_log" in text.table:
        from slatelab.study.made_log import with_made_log

        text = with_made_log(text, Path(out) if out else None)
    if "estimators" in text.table:
        from slatelab.report.estimators import estimator_study

        work = estimator_study(text)
    else:
        work = _comparison(text, device)

    from slatelab.report.progress import progress_bar

    with progress_bar() as progress:
        result = work(Runner(workers, scheduler, device, None if out is None else Store(Path(out)), progress))
    if out is not None:
        result.save(out)
    return result


def _comparison(text: StudyText, device: str) -> Callable[[Runner], Result]:
    """Validates the study, and returns the work that is left."""
    variants = plan(text)
    if device == "cuda":
        from slatelab.study.execution.cuda import require_support

        for variant in variants:
            require_support(variant.study.world, variant.study.policies)

    def work(runner: Runner) -> Result:
        from slatelab.report.brief import brief
        from slatelab.report.document import document
        from slatelab.study.analysis.findings import run_study
        from slatelab.study.analysis.summary import summary, tables

        findings = run_study(text, variants, runner)
        return Result(
            summary(findings),
            partial(tables, findings),
            partial(document, findings),
            partial(brief, findings),
        )

    return work
