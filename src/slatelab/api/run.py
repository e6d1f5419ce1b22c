"""`slatelab.run`: from a study to its result."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from slatelab.errors import InputError, unknown
from slatelab.report.result import Result
from slatelab.study.execution.runner import Runner
from slatelab.study.execution.store import Store, guard_result
from slatelab.study.file.estimators import EstimatorStudy
from slatelab.study.file.plan import Variant, cells_of, plan
from slatelab.study.file.settings import Study
from slatelab.study.file.text import Overrides, StudySource, StudyText
from slatelab.study.made_log import with_made_log

if TYPE_CHECKING:
    from distributed import Client

DEVICES = ("cpu", "cuda")


def run(
    study: StudySource,
    *,
    out: str | Path | None = None,
    set: Overrides = (),
    workers: int | None = None,
    device: str = "cpu",
    scheduler: "str | Client | None" = None,
    fresh: bool = False,
) -> Result:
    """Run a study, given as a file, a bundled study's name or a dict.

    Args:
        out: A folder for the report, the tables and the finished runs, from which a rerun resumes.
            Left out, nothing is written.
        set: Changes to the study, as `{"world.slate": 5}` or `["world.slate=5"]`.
        workers: How many runs go at once. Left out, one for each core.
        device: "cpu" or "cuda".
        scheduler: A Dask scheduler's address, or a client.
        fresh: Play every run, whatever `out` holds.
    """
    if workers is not None and workers < 1:
        raise InputError(f"workers is {workers}; give 1 or more")
    if device not in DEVICES:
        raise InputError(unknown("device", device, DEVICES))
    text, folder = StudyText.read(study, set), None if out is None else Path(out)
    if device == "cuda":
        from slatelab.study.execution.cuda import require_card

        if text.about_estimators:
            raise InputError("a study about estimators runs on the CPU; leave out --device")
        require_card(scheduler)
    if store := None if folder is None else Store(folder):
        guard_result(store.path.parent)
    if "make_log" in text.table:
        from slatelab.study.export import Simulation

        text = with_made_log(text, Simulation.of, folder)
    # A bad study is refused here, before the slow imports.
    if text.about_estimators:
        work = partial(_score_estimators, text, cells_of(text, EstimatorStudy))
    else:
        work = partial(_compare, text, plan(text))
    from slatelab.report.progress import progress_bar

    if store:
        store.heal()
    with progress_bar() as progress:
        result = work(Runner(workers, scheduler, device, store, progress, fresh))
    if folder is not None:
        result.save(folder)
    return result


def _compare(text: StudyText, variants: list[Variant[Study]], runner: Runner) -> Result:
    if runner.device == "cuda":
        from slatelab.study.execution.cuda import require_support

        for variant in variants:
            require_support(variant.study.world, variant.study.policies)
    from slatelab.report.comparison import brief, sections
    from slatelab.study.analysis.findings import run_study

    findings = run_study(text, variants, runner)
    return Result(text, findings.cells, partial(sections, findings), partial(brief, findings), runner.reused)


def _score_estimators(text: StudyText, variants: list[Variant[EstimatorStudy]], runner: Runner) -> Result:
    from slatelab.report.estimators import brief, sections
    from slatelab.study.analysis.estimators import run_estimators

    cells = run_estimators(variants, runner)
    return Result(text, cells, partial(sections, cells), partial(brief, cells), runner.reused)
