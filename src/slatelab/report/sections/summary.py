"""One table for a paper: the policies by setting or, without a sweep, by metric."""

from collections.abc import Iterator

import numpy as np

from slatelab.report import numbers
from slatelab.report.blocks import Section, Table
from slatelab.stats.interval import UNKNOWN
from slatelab.study.analysis.comparison import Comparison
from slatelab.study.analysis.findings import Findings

ORDER = 16
_METRICS = 4  # in a table without a sweep, unless the study asks for more
_WIDEST = 8  # settings side by side; more go down the page


def sections(findings: Findings) -> Iterator[Section]:
    if len({cell.comparison.metric for cell in findings.cells}) == 1:
        yield Section("Summary table", [summary_table(findings)], folded=len(findings.cells) == 1)


def summary_table(findings: Findings) -> Table:
    cells, first = findings.cells, findings.cells[0].comparison
    names = list(dict.fromkeys(name for cell in cells for name in cell.comparison.samples))
    metrics, is_sweep = first.world.metrics, len(cells) > 1
    if is_sweep:
        columns = [(cell.comparison, first.metric) for cell in cells]
        titles = [", ".join(map(numbers.setting, cell.settings.values())) for cell in cells]
        subject = f"{metrics[first.metric].label} by {', '.join(cells[0].settings)}"
    else:
        asked = dict.fromkeys([first.metric, *first.study.world.gauges])
        columns = [(first, m) for m in list(dict.fromkeys([*asked, *metrics]))[: max(_METRICS, len(asked))]]
        titles, subject = [metrics[metric].label for _, metric in columns], "each policy's results"
    levels = [
        [c.level(name, metric) if name in c.samples else UNKNOWN for name in names] for c, metric in columns
    ]
    if is_sweep:  # one metric, so one number of decimals
        texts = np.reshape(
            numbers.evenly([level for column in levels for level in column]), (len(levels), -1)
        )
    else:
        texts = np.array([numbers.evenly(column) for column in levels])
    bold = [(row, column) for column, pair in enumerate(columns) for row in _best(*pair, names)]
    oracles = {name for cell in cells for name, policy in cell.study.policies.items() if policy.oracle}
    labels, corner = [f"{name} (oracle)" if name in oracles else name for name in names], "policy"
    if is_sweep and len(titles) > max(_WIDEST, len(names)):
        labels, titles, texts, corner = titles, labels, texts.T, ", ".join(cells[0].settings)
        bold = [(column, row) for row, column in bold]
    runs = " to ".join(dict.fromkeys(f"{pick(c.runs for c, _ in columns):,}" for pick in (min, max)))
    spans = "posterior interval" if first.world.uncertain else "confidence interval of the mean"
    each, aside = "setting" if is_sweep else "metric", ", oracles aside" * bool(oracles)
    tuned = list(dict.fromkeys(one.policy for cell in cells for one in cell.tuned))
    basis = (
        "one paired run"
        if runs == "1"
        else f"means of {runs} paired runs, ± the half-width of the 95% {spans}"
    )
    caption = f"{subject[0].upper()}{subject[1:]}: {basis}. The best mean of each {each} is in bold{aside}."
    caption += f" Settings were tuned for {numbers.listing(tuned)}." * bool(tuned)
    rows = [[label, *map(str, row)] for label, row in zip(labels, texts.T, strict=True)]
    return Table("summary", [corner, *titles], rows, caption, bold=[(r, c + 1) for r, c in bold], floats=True)


def _best(comparison: Comparison, metric: str, names: list[str]) -> list[int]:
    sign = 1 if comparison.world.metrics[metric].higher_is_better else -1
    means = {
        names.index(name): sign * comparison.level(name, metric).mean
        for name, policy in comparison.study.policies.items()
        if not (policy.oracle or name in comparison.distrusted or comparison.world.unsound)
    }
    best = [row for row, mean in means.items() if mean == max(means.values())]
    return [] if 1 < len(best) == len(means) else best
