"""A study about estimators, from its text to its result."""

from collections.abc import Callable
from functools import partial

from slatelab.report.result import Result
from slatelab.study.execution.runner import Runner
from slatelab.study.file.estimators import EstimatorStudy
from slatelab.study.file.text import StudyText


def estimator_study(text: StudyText) -> Callable[[Runner], Result]:
    """Validates the study, and returns the work that is left."""
    plans = [(changes, text.changed(changes).validate(EstimatorStudy)) for changes in text.grid()]

    def work(runner: Runner) -> Result:
        from slatelab.report.document import frame
        from slatelab.report.estimators_sections import sections
        from slatelab.study.analysis.estimators import run_estimators, summary, tables

        cells = run_estimators(plans, runner)
        return Result(
            summary(text, cells),
            partial(tables, cells),
            lambda: frame(text, cells[0].study, sections(cells)),
            lambda: [section for section in sections(cells) if not section.folded],
        )

    return work
