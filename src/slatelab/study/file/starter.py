"""Writes a first study file for a click log."""

import os
import textwrap
from pathlib import Path
from typing import Any

import tomli_w

from slatelab.errors import InputError
from slatelab.files import replacing
from slatelab.study.file.text import inline_toml
from slatelab.worlds.log.settings import LogSettings

_MOST_VISITS_A_RUN = 100_000  # keeps the first study short

_STUDY = """\
# Which policy deserves the A/B test? Find out with `slatelab run` and this file's name.
{findings}
seed = 1
runs = 200           # paired runs of each policy, spread over draws from the fit's posterior
days = {days}            # the length of a run
baseline = "logged"
metric = "clicks"    # or {metrics}
useful_lift = 0.01   # the smallest lift worth an A/B test

[world]
kind = "log"
{reading}holdout = 0.2        # the last share of pages: they check the fit, and never change it
tolerance = 0.1      # how far held-out clicks may miss the forecast
{visits}
# slate = {slots}         # the log's usual page length
# reorder_only = true              # only reorder each logged page, or:
# candidates = "candidates.csv"    # list what may be shown, by query and item_id
{tables}
[world.clicks]
model = "auto"       # holds all of these; or name one: pbm, trust, cascade, dcm, dbn, ubm, ccm

[policies.logged]    # the incumbent: the log's own slates
kind = "logged"

[policies.greedy]    # the best estimates, which start from the log and go on learning
kind = "greedy"

[policies.thompson]  # explores where the estimates are uncertain
kind = "thompson"
# start = "cold"     # learn from nothing

[stress]             # does the winner survive other assumptions? Delete this table to skip the question
scenarios = 16
runs = 16
{ranges}
"""


def write_study(log: str | Path, out: str | Path = "study.toml", **options: object) -> Path:
    """`options` are those of `read_log`. A file that exists is never replaced."""
    log, out = Path(log), Path(out)
    _require_new(out)
    if not log.is_file():
        raise InputError(f"{log} is not a file; a study names one file as its log")
    settings = LogSettings.checked(kind="log", path=log, **options)
    world: Any = settings.load()
    folder, traffic, days = out.resolve().parent, world.traffic, 14

    keys = ["path", *(key for key in options if options[key] not in (None, {}, []))]
    given = {key: dict(settings)[key] for key in keys}
    given |= {key: _as_written(value, folder) for key, value in given.items() if isinstance(value, Path)}
    tables = {key: value for key, value in given.items() if isinstance(value, dict)}  # after the plain keys
    findings = [
        f"Held-out check: {world.calibration.status}. {world.calibration.message}",
        world.withheld,
        *world.notes,
    ]
    visits = f"# visits_per_day = {traffic.per_day}"
    if traffic.per_day * days > _MOST_VISITS_A_RUN:
        fewer = _MOST_VISITS_A_RUN // days // 1000 * 1000
        visits = f"visits_per_day = {fewer}    # for speed; the log has {traffic.per_day:,}"
    text = _STUDY.format(
        findings="".join(
            f"#\n{textwrap.fill(line, 100, initial_indent='# ', subsequent_indent='# ')}\n"
            for line in findings
            if line
        ),
        days=days,
        metrics=", ".join(name for name in world.metrics if name != "clicks"),
        reading=tomli_w.dumps({key: value for key, value in given.items() if key not in tables}),
        tables="\n" + tomli_w.dumps({"world": tables}) if tables else "",
        visits=visits,
        slots=traffic.slots,
        ranges="\n".join(
            f'"world.{key}" = {inline_toml(span)}' for key, span in settings.stress_ranges().items()
        ),
    )
    with replacing(out) as draft:
        draft.write_text(text, encoding="utf-8")
        _require_new(out)  # the fit may have taken minutes
    return out


def _require_new(out: Path) -> None:
    if out.exists():
        raise InputError(f"{out} already exists; name a new file with --out")


def _as_written(path: Path, folder: Path) -> str:
    """A path near the study's folder is made relative."""
    near = path.resolve().is_relative_to(folder.parent) and folder.parent != folder.parent.parent
    return Path(os.path.relpath(path.resolve(), folder) if near else path.resolve()).as_posix()
