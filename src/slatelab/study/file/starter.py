"""Writes a first study file for a click log."""

import json
import os
import textwrap
from pathlib import Path
from typing import Any

from slatelab.errors import InputError
from slatelab.files import replacing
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
path = {path}
{reading}holdout = 0.2        # the last share of pages: they check the fit, and never change it
tolerance = 0.1      # how far held-out clicks may miss the forecast
{visits}
# slate = {slots}         # the log's usual page length
# reorder_only = true              # only reorder each logged page, or:
# candidates = "candidates.csv"    # list what may be shown, by query and item_id

[world.clicks]
model = "auto"       # chooses {model} on this log; or pbm, cascade, dcm, dbn, ubm, ccm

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

    given = {key: dict(settings)[key] for key in options if options[key] not in (None, {}, [])}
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
        path=_toml(log, folder),
        reading="".join(f"{key} = {_toml(value, folder)}\n" for key, value in given.items()),
        visits=visits,
        slots=traffic.slots,
        model=world.fitted.posterior.model,
        ranges="\n".join(f'"world.{key}" = {_toml(span, folder)}' for key, span in settings.doubts().items()),
    )
    with replacing(out) as draft:
        draft.write_text(text, encoding="utf-8")
        _require_new(out)  # the fit may have taken minutes
    return out


def _require_new(out: Path) -> None:
    if out.exists():
        raise InputError(f"{out} already exists; name a new file with --out")


def _toml(value: Any, folder: Path) -> str:
    """Numbers, text and lists are written as in JSON. A path near the study's folder is made relative."""
    if isinstance(value, dict):
        return (
            "{ " + ", ".join(f"{_toml(key, folder)} = {_toml(v, folder)}" for key, v in value.items()) + " }"
        )
    if isinstance(value, Path):
        near = value.resolve().is_relative_to(folder.parent) and folder.parent != folder.parent.parent
        value = Path(os.path.relpath(value.resolve(), folder) if near else value.resolve()).as_posix()
    return json.dumps(value, ensure_ascii=False)
