"""Writes a first study file for a click log."""

import os
import textwrap
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w

from slatelab.engine.tables import INCUMBENT_SCORE
from slatelab.errors import InputError
from slatelab.files import replacing, write_table
from slatelab.logs.incumbent import Incumbent
from slatelab.logs.log import Log
from slatelab.logs.paths import Source
from slatelab.logs.questions import simulation
from slatelab.logs.read import read_beside_lists
from slatelab.logs.sources import as_pandas
from slatelab.logs.write import to_frame
from slatelab.worlds.log.evidence import Evidence
from slatelab.worlds.log.loading import load_evidence
from slatelab.worlds.log.model.incumbent import unnamed_scores
from slatelab.worlds.log.model.variables import Variables
from slatelab.worlds.log.money import money_names
from slatelab.worlds.log.settings import LogSettings
from slatelab.worlds.log.traffic import Traffic
from slatelab.worlds.log.world import metrics_with

_FILES = ("path", "events", "candidates", "item_features", "user_features")
_VISITS_A_RUN, _PAGES_A_VISIT = 50_000, 10  # the first study's runs are no longer than the larger of these

_OFFERS = """\
# reorder_only = true              # only reorder each logged page, or:
# candidates = "candidates.csv"    # list what may be shown: item_id, by request_id or query
"""
_BRIEF_STRESS = """\
scenarios = 8        # half the usual, for speed, like the next two
steps = 3
runs = 8
"""
_STUDY = """\
# Which policy deserves the A/B test? Find out with `slatelab run` and this file's name.
{findings}
seed = 1
# runs = 200         # paired runs of each policy. Left out, as many as narrow the intervals
days = {days}            # the length of a run
baseline = "logged"
metric = "clicks"    # or {metrics}
useful_lift = 0.01   # the smallest lift worth an A/B test

[world]
kind = "log"
{reading}holdout = 0.2        # the last share of pages, or a date: they check the fit, and never change it
tolerance = 0.1      # how far held-out clicks may miss the forecast
{visits}
# slate = {slots}         # the most items on a page
{offers}# incumbent_knows = "query"        # only if the ranker used nothing but the query and segment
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

# Your own ideas. Take the # off the lines of one, and put in your names.
# [policies.new_model]             # a model's scores for the log's requests or users
# kind = "scores"
# path = "new_model.parquet"
#
# [policies.ruled]                 # rules on top of the incumbent, or of any other policy
# kind = "logged"
# rerank = "score * (1 + 0.1 * high_margin)"    # to a score that can be negative, add instead
# at_most = {{ brand = 2 }}
# new_item_slots = [4]
#
# [policies.nightly]               # a model that is retrained on its own traffic
# kind = "model"
# estimator = "sklearn.ensemble.HistGradientBoostingClassifier"

[stress]             # does the winner survive other assumptions? Delete this table to skip the question
"world.clicks.extra_steepness" = [-0.3, 0.3]
"world.unseen_quality" = [0.25, 1.5]
{sizes}"""


def write_study(log: Source | Log, out: str | Path = "study.toml", **options: Any) -> Path:
    """`options` are `candidates`, and those of `read_log`. No file is ever replaced.

    A study file cannot name a frame or a Log, so such a log is saved beside it.
    """
    _require_new(out := Path(out))
    given = {key: value for key, value in {"path": log, **options}.items() if value is not None}
    if all(_is_on_disk(given[key]) for key in _FILES if key in given):
        return _write(out, given)
    lists = options.pop("candidates", None)
    read = read_beside_lists(
        log, lists, **{key: value for key, value in options.items() if value is not None}
    )
    tables = {"item_features": read.item_features, "user_features": read.user_features}
    frames = {key: frame.reset_index() for key, frame in tables.items() if frame is not None}
    frames["path"] = to_frame(replace(read, item_features=None, user_features=None))
    if lists is not None and not _is_on_disk(lists):
        frames["candidates"], lists = as_pandas(lists), None
    paths = {key: out.with_name(f"{out.stem}-{'log' if key == 'path' else key}.parquet") for key in frames}
    for path in paths.values():
        _require_new(path)
    with ExitStack() as undo:
        for key, frame in frames.items():
            undo.callback(write_table(frame, paths[key]).unlink)
        more: dict[str, Any] = {"candidates": lists} if lists else {}
        if read.score is None and (theirs := (options.get("columns") or {}).get("score")):
            more["columns"] = {"score": theirs}
        _write(out, {**paths, "features": list(read.features), **more})
        undo.pop_all()
    return out


def _write(out: Path, options: dict[str, Any]) -> Path:
    settings = LogSettings.checked(kind="log", **options)
    evidence = load_evidence(settings)[1]
    if "score" not in settings.columns and len(found := _unnamed_scores(evidence)) == 1:
        return _write(out, options | {"columns": settings.columns | {"score": found[0]}})
    folder, traffic, days = out.resolve().parent, Traffic.of(evidence, settings), 14

    given = {key: dict(settings)[key] for key in ("path", *options) if options[key] not in ({}, [])}
    given |= {key: _as_written(options[key], folder) for key in _FILES if key in given}
    tables = {key: value for key, value in given.items() if isinstance(value, dict)}  # after the plain keys
    incumbent = Incumbent.of(evidence.log)
    is_scored = INCUMBENT_SCORE in evidence.tables.features
    answer, why = simulation(evidence.train, incumbent, is_scored)
    findings = [
        " ".join(incumbent.lines(is_scored)),
        f"Can this log say which policy wins? {answer.capitalize()}: {why}.",
        evidence.split.separation().message,
    ]
    visits = f"# visits_per_day = {traffic.per_day}"
    most = max(_VISITS_A_RUN, evidence.log.pages // _PAGES_A_VISIT)
    if is_long := traffic.per_day * days > most:
        fewer = most // days // 100 * 100
        visits = f"visits_per_day = {fewer}    # for speed; the log has {traffic.per_day:,}"
    text = _STUDY.format(
        findings="".join(
            f"#\n{textwrap.fill(line, 100, initial_indent='# ', subsequent_indent='# ')}\n"
            for line in findings
            if line
        ),
        days=days,
        metrics=", ".join(name for name in metrics_with(money_names(evidence.train)) if name != "clicks"),
        reading=tomli_w.dumps({key: value for key, value in given.items() if key not in tables}),
        tables="\n" + tomli_w.dumps({"world": tables}) if tables else "",
        visits=visits,
        offers="" if "candidates" in given else _OFFERS,
        slots=traffic.slots,
        sizes=_BRIEF_STRESS * is_long,
    )
    with replacing(out) as draft:
        draft.write_text(text, encoding="utf-8")
        _require_new(out)  # reading may have taken minutes
    return out


def _unnamed_scores(evidence: Evidence) -> list[str]:
    """The candidates' columns in whose order the pages are."""
    offered = [name for name in evidence.tables.named("offer") if name not in evidence.log.features]
    if not offered or INCUMBENT_SCORE in evidence.tables.features or evidence.log.score is not None:
        return []
    (variables := Variables(evidence.choices)).add_features(evidence.tables)
    return unnamed_scores(variables, offered)


def _require_new(out: Path) -> None:
    if out.exists():
        raise InputError(f"{out} already exists; name a new file with --out")


def _is_on_disk(source: object) -> bool:
    return (
        all(map(_is_on_disk, source))
        if isinstance(source, list | tuple)
        else isinstance(source, str | os.PathLike)
    )


def _as_written(source: Any, folder: Path) -> str | list[str]:
    """Folders and patterns stay so, and take in files that are added later."""
    if not isinstance(source, list | tuple):
        source = [source]
    paths = [_from(folder, Path(part).expanduser()) for part in source]
    return paths if len(paths) > 1 else paths[0]


def _from(folder: Path, path: Path) -> str:
    """A path near the study's folder is made relative."""
    near = path.resolve().is_relative_to(folder.parent) and folder.parent != folder.parent.parent
    return Path(os.path.relpath(path.resolve(), folder) if near else path.resolve()).as_posix()
