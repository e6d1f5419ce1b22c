"""Off-policy evaluation: what would another policy have earned on a log's traffic?"""

import hashlib
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, cast

import numpy as np

from slatelab.engine.random import root_key
from slatelab.engine.sources import begin_command
from slatelab.errors import InputError, unknown
from slatelab.estimate.off_policy.evaluation import Evaluation, judge
from slatelab.estimate.off_policy.frozen import frozen_target
from slatelab.estimate.off_policy.importance import ips
from slatelab.estimate.off_policy.logging_policy import LoggingPolicy
from slatelab.estimate.off_policy.options import EvaluateOptions
from slatelab.estimate.off_policy.scoring import counted_rows, described, score_target
from slatelab.estimate.off_policy.tabulated import tabulated_target
from slatelab.logs.leakage import refuse_leaks
from slatelab.logs.log import Log
from slatelab.logs.paths import Source
from slatelab.logs.read import read_log
from slatelab.logs.score_file import Scores, read_scores
from slatelab.logs.selection import refuse_clicked_pages_only
from slatelab.logs.sources import stamped
from slatelab.policies.contract import AnyPolicySettings, PolicySettings
from slatelab.policies.deploy import NamedPolicy, deploy
from slatelab.policies.random import RandomSettings
from slatelab.policies.scores import ScoresSettings
from slatelab.settings import validated
from slatelab.worlds.log.source import LogSource, Replay

_Target = Source | Mapping[str, object] | PolicySettings
_RARE = 0.05  # in a replay this share of rows, the least likely, is always kept when matched
_FEATURES = ("features", "item_features", "user_features")


def evaluate(log: Source | Log, target: _Target = "uniform", **options: Any) -> Evaluation:
    """Scores `target` on a log with every estimator that the log can serve.

    `log` is anything that `read_log` takes. `target` is "uniform", a file or frame of scores or
    probabilities, or a policy: a table such as `{"kind": "greedy"}`, or a TOML file that holds one.
    `options` are the fields of `EvaluateOptions`, and the features that `read_log` takes.
    """
    begin_command()
    features = {name: given for name in _FEATURES if (given := options.pop(name, None)) is not None}
    chosen = EvaluateOptions.checked(**options)
    policy = _policy(target, chosen.policy)
    if chosen.replay and (policy is None or isinstance(policy, ScoresSettings | RandomSettings)):
        raise InputError("replay is for a policy that learns; give the target as a TOML file with its table")
    scores = None
    if isinstance(policy, ScoresSettings) and not (policy.is_wrapped or policy.has_rules):
        scores = read_scores(policy.path, chosen.columns)
        chosen = chosen.model_copy(update={"max_unmatched": max(chosen.max_unmatched, policy.max_unmatched)})
    elif policy is None:
        scores = read_scores(cast(Source, target), chosen.columns)
    log = read_log(log, **features, **chosen.read_options())
    refuse_clicked_pages_only(log)
    refuse_leaks(log, log.context | log.features, chosen.trusted_features)
    logger = LoggingPolicy.chosen(log, chosen)
    if scores is not None:
        return evaluate_scores(logger, scores, chosen)
    assert policy is not None
    policy = policy.beside_log(chosen.columns)
    if chosen.replay:
        return _by_replay(logger, policy, chosen)
    if isinstance(policy, RandomSettings):
        return described(score_target(logger, logger.uniform_target(), chosen), logger, chosen, [])
    return _of_frozen(logger, policy, chosen)


def fingerprint(log: Log) -> str:
    """Names these pages, so that a policy learned from them is never scored on them."""
    content = hashlib.blake2b(log.click.astype(np.int32).tobytes(), digest_size=6)
    content.update(log.position.astype(np.int32).tobytes())
    return f"{log.pages}:{content.hexdigest()}"


def evaluate_scores(logger: LoggingPolicy, scores: Scores, options: EvaluateOptions) -> Evaluation:
    """Scores a table on the pages that it was not learned from."""
    log, notes = logger.log, []
    pages = scores.learned_from.partition(":")[0]
    if pages.isdecimal() and fingerprint(log.take(slice(0, int(pages)))) == scores.learned_from:
        if int(pages) == log.pages:
            raise InputError(
                f"{scores.table.name} was learned from all of {log.name}; score it on other pages"
            )
        logger = logger.take(slice(int(pages), None))
        notes = [f"The target was learned from the first {int(pages):,} pages, so only the rest score it."]
    target, more = tabulated_target(logger, scores, options.max_unmatched)
    return described(score_target(logger, target, options), logger, options, notes + more)


def _of_frozen(logger: LoggingPolicy, settings: PolicySettings, options: EvaluateOptions) -> Evaluation:
    earlier, later = logger.split(1 - options.train)
    source = LogSource(logger.log, logger.pairs, logger.offered, options.rewards(logger.log))
    cut = earlier.log.pages
    target = frozen_target(source, _named(settings), logger, cut, int(source.day[cut - 1]))[0]
    result = score_target(later, target, options)
    note = f"The policy learned from the first {earlier.log.pages:,} pages. The rest score it, frozen."
    return described(result, later, options, [note])


def _named(settings: PolicySettings) -> NamedPolicy:
    return NamedPolicy("target", settings, table="")


def _by_replay(logger: LoggingPolicy, settings: PolicySettings, options: EvaluateOptions) -> Evaluation:
    """A whole slate almost never matches, so the policy plays the first position only.

    Under a uniform logger this is the replay of Li et al. (2011). Under any other, likely rows are thinned,
    so that the policy learns from a fair sample of its own choices.
    """
    if logger.log.position.min() > 0:
        raise InputError(f"{logger.log.name} has no row at position 1, which is the one that replay plays")
    log, reward, first = logger.log, options.rewards(logger.log), logger.log.position == 0
    keep = (
        first
        * np.quantile(logger.propensity[first & np.isfinite(logger.propensity)], _RARE)
        / logger.propensity
    )
    replay = Replay(keep, np.zeros(log.rows), np.zeros(log.rows, np.bool_), root_key("replay", settings.seed))
    deploy(LogSource(log, logger.pairs, logger.offered, reward, replay), _named(settings)).play()
    matched, steps = replay.matched, int(replay.heard.sum())
    rows, _ = counted_rows(logger, reward, matched, top=1)
    overlap = rows.overlap()
    note = (
        f"The policy played the first position, and learned from {steps:,} rows. The value is its mean over "
        "that one history: another history, or a longer one, can differ by more than the interval."
    )
    result = judge(rows, overlap, {"replay": ips(rows) / overlap})
    return replace(described(result, logger, options, [note]), steps=steps)


def _policy(target: _Target, name: str | None) -> PolicySettings | None:
    """The policy that a target states, or None where it is a table of scores."""
    source, folder = "target", Path.cwd()
    if isinstance(target, PolicySettings):
        return target
    if isinstance(target, str) and target.lower() == "uniform":
        return RandomSettings(kind="random")
    if isinstance(target, str | PathLike) and Path(target).suffix.lower() == ".toml":
        source, folder = str(target), Path(target).parent
        try:
            target = tomllib.loads(Path(target).read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise InputError(f"{source}: {error}") from None
    if not isinstance(target, Mapping):
        return None
    if isinstance(policies := target.get("policies"), Mapping):
        if name is None and len(policies) != 1:
            raise InputError(f"{source}: say which policy with --policy; it has {', '.join(policies)}")
        if name is not None and name not in policies:
            raise InputError(f"{source}: {unknown('policy', name, policies)}")
        target = policies[name or next(iter(policies))]
    if isinstance(target, Mapping) and target.get("kind") == "scores" and "path" in target:
        target = {**target, "path": stamped(target["path"])}
    return validated(AnyPolicySettings, target, source, folder)
