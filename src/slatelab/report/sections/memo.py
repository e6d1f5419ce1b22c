"""The verdict, as a memo that can be handed on."""

import math
from collections.abc import Iterator

from slatelab.report import numbers
from slatelab.report.blocks import Facts, Headline, Section, Table
from slatelab.report.cells import assumed_by, by_cell
from slatelab.report.sections.ab_test import ab_test_line
from slatelab.report.sections.stress import flip_text
from slatelab.study.analysis.comparison import Comparison
from slatelab.study.analysis.decision import EarlyCost
from slatelab.study.analysis.findings import Cell, Findings

ORDER = 0
_FAR_FROM_THE_LOG = 0.5
_LONG_TEST = 90  # days
_GUARDRAILS = {"broken": "breaks the one on", "unclear": "may break the one on"}
_MOST_AMOUNTS, _MOST_ASSUMPTIONS = 3, 2
_NO_AMOUNTS = ("regret", "reward", "final_gmv", "final_reward")


def sections(findings: Findings) -> Iterator[Section]:
    if len(findings.cells) > 1:
        found = [(cell.world.unsound, *cell.comparison.distrusted.values()) for cell in findings.cells]
        reasons = dict.fromkeys(("Why", reason) for each in found for reason in each if reason)
        yield Section("Verdict", [_across_cells(findings), *[Facts(list(reasons))] * bool(reasons)])
    yield from by_cell(findings, "Verdict", lambda cell: [headline(cell), Facts(list(_facts(cell)))])


def headline(cell: Cell) -> Headline:
    comparison, (action, policy, *_) = cell.comparison, cell.decision
    if policy is None:
        if action == "keep":
            return Headline(f"Keep {comparison.baseline}: every candidate breaks a guardrail.")
        return Headline("There is no candidate to compare with the baseline.")
    if comparison.withheld:
        return Headline("Cannot tell: the log does not support a verdict.", "bad")
    if not comparison.has_lift(policy):
        return Headline(f"Cannot tell: {policy} cannot be judged, and no other candidate is worth a test.")
    is_from_zero = not comparison.values(comparison.baseline).any()
    size = numbers.level(comparison.level(policy)) if is_from_zero else numbers.lift(comparison.lift(policy))
    gain = f"{size} {comparison.world.metrics[comparison.metric].label}"
    if action == "test":
        caveats = list(_caveats(cell, policy))
        but = f" But {numbers.listing(caveats)}." if caveats else ""
        return Headline(
            f"Test {policy}: {gain} against {comparison.baseline}.{but}", "neutral" if but else "good"
        )
    if comparison.study.policies[comparison.baseline].oracle:
        return Headline(f"Against the oracle {comparison.baseline}, the best policy, {policy}, gives {gain}.")
    opening = f"Keep {comparison.baseline}" if action == "keep" else "Cannot tell"
    among = " that breaks no guardrail" * bool(comparison.breaches)
    return Headline(f"{opening}: the best candidate{among}, {policy}, gives {gain}.")


def _caveats(cell: Cell, policy: str) -> Iterator[str]:
    """What a reader of the headline alone must not miss."""
    comparison, check = cell.comparison, cell.world.calibration
    if unclear := {c.metric for c in comparison.guardrails if c.policy == policy and c.status != "holds"}:
        yield f"it may break the guardrail on {numbers.listing(sorted(unclear))}"
    if check and check.status != "pass":
        yield "the held-out period could not confirm the fitted world"
    if cell.ab_test and min(_days_needed(cell)) > _LONG_TEST:
        yield f"a test is unlikely to show it within {_LONG_TEST} days"
    if any(second.disagrees for second in cell.off_policy):
        yield "off-policy estimates dispute the size of the lift"
    elif check and comparison.lead(policy).low > _FAR_FROM_THE_LOG:
        yield "a lift this large is far outside the log, so trust its sign more than its size"


def _days_needed(cell: Cell) -> list[float]:
    return [one.days_at_expected or math.inf for plan in cell.ab_test for one in (plan, plan.cuped) if one]


def _winner(comparison: Comparison) -> str:
    if comparison.winner:
        barred = [name for name in comparison.samples if name not in comparison.contenders]
        aside = f", leaving aside {numbers.listing(barred)}" if barred else ""
        return f"{comparison.winner} beats every other policy beyond the paired intervals{aside}."
    if comparison.withheld or len(comparison.contenders) < 2:
        return "None is named."
    return f"None: {numbers.listing(comparison.leaders)} lead, and the intervals do not part them."


def _facts(cell: Cell) -> Iterator[tuple[str, str]]:
    comparison, decision = cell.comparison, cell.decision
    stated = decision.policy if decision.policy and not comparison.withheld else None
    stated = stated if stated and comparison.has_lift(stated) else None
    if stated and (weekly := _weekly(comparison, stated)):
        yield "In a week", weekly
    if stated:
        yield "It rests on", " ".join(_rests_on(cell, stated)[:_MOST_ASSUMPTIONS])
    if cell.ab_test:
        yield "A/B test", ab_test_line(cell)
    if comparison.candidates:
        yield "Winner", _winner(comparison)
    if decision.collect:
        yield "Why" if comparison.withheld else "Collect", decision.collect
    for name, reason in comparison.distrusted.items():
        if reason != decision.collect:
            yield "No lift", f"For {name}. {reason}"
    if decision.action == "keep" and decision.policy:
        short = f"No allowed candidate's interval reaches a lift of {cell.study.useful_lift:.1%}."
        zero = f"{comparison.baseline} has 0, over which there is no lift, and no candidate does better."
        yield "Why", short if comparison.values(comparison.baseline).any() else zero
    if comparison.withheld:
        return
    if decision.early_cost and decision.action != "keep":
        yield "Early cost", _early_cost(decision.early_cost, comparison)
    for second in cell.off_policy:
        if second.estimated and second.disagrees:
            lifts = (
                f"{numbers.lift(second.simulated)} in the fitted world, and {numbers.lift(second.estimated)}"
            )
            yield "Second opinion", f"Frozen {second.policy} gives {lifts} on the held-out pages."
            break
    if comparison.guardrails:
        unmet = [
            f"{c.policy} {_GUARDRAILS[c.status]} {c.metric}"
            for c in comparison.guardrails
            if c.status != "holds"
        ]
        yield "Guardrails", f"{'; '.join(dict.fromkeys(unmet))}." if unmet else "All hold."
    for check in comparison.breaches[:3]:
        gain, cost = (comparison.lift(check.policy, metric=m) for m in (comparison.metric, check.metric))
        if comparison.lead(check.policy).low > 0:
            trade = f"{numbers.lift(gain)} in {comparison.metric}, for {numbers.lift(cost)} in {check.metric}"
            yield "Ruled out", f"{check.policy} would give {trade}."
    if groups := [row for row in comparison.group_lifts if row.policy == decision.policy]:
        losers = [f"{row.dimension} {row.group}, {numbers.lift(row.lift)}" for row in groups if row.loses]
        yield (
            "Who loses",
            f"Under {decision.policy}: {'; '.join(losers) or 'no group, beyond the intervals'}.",
        )
    if cell.stress:
        flips = [
            flip_text(sweep.key, flip) for sweep in cell.stress.sweeps for flip in sweep.flips if flip.clear
        ]
        holds = (
            f"No rival overtakes {cell.stress.leader} beyond the intervals, along any one range of [stress]."
        )
        yield ("It would flip if", f"{'; '.join(flips[:3])}.") if flips else ("Under stress", holds)


def _weekly(comparison: Comparison, policy: str) -> str | None:
    """The change in clicks and money, were the policy to serve all of the traffic."""
    metrics, visits = comparison.world.metrics, 7 * comparison.visits_per_day
    if "ndcg" in metrics:  # there, a better ranking can earn fewer clicks
        return None
    names = [
        name for name in (comparison.metric, *metrics) if metrics[name].amount and name not in _NO_AMOUNTS
    ]
    names = [
        name
        for name in dict.fromkeys(names)
        if name != "purchases" or len(set(names)) <= _MOST_AMOUNTS or name == comparison.metric
    ]
    changes = [
        numbers.change(
            comparison.lift(policy, metric=name).times(abs(level) * visits), str(metrics[name].amount)
        )
        for name in names[:_MOST_AMOUNTS]
        if (level := comparison.level(comparison.baseline, name).mean)
    ]
    return f"At {visits:,.0f} visits, {policy} would bring {numbers.listing(changes)}." if changes else None


def _rests_on(cell: Cell, policy: str) -> list[str]:
    """The stress test's weightiest assumption comes first, if it moves the lift by more than its interval."""
    comparison = cell.comparison
    unsupported = comparison.level(policy, "unsupported").mean if "unsupported" in cell.world.metrics else 0.0
    lines = cell.world.rests_on(comparison.metric, cell.study.policies[policy].score_file, unsupported)
    lines[:0], lift = assumed_by(cell, policy), comparison.lift(policy)
    if cell.stress and (sweep := cell.stress.sweeps[0]).swing > lift.high - lift.mean:
        least, most = (pick(sweep.steps, key=lambda step: step.lift.mean) for pick in (min, max))
        ends = [
            f"{numbers.percent(step.lift.mean)} at {numbers.setting(step.value)}" for step in (least, most)
        ]
        lines.insert(0, f"The setting {sweep.key}: the lift is {numbers.listing(ends)}.")
    return lines


def _early_cost(cost: EarlyCost, comparison: Comparison) -> str:
    if cost.break_even == 1:
        return "None: on average it is ahead from the first day."
    lost = f"{numbers.level(cost.days_lost)} days of {comparison.baseline}'s {comparison.metric}"
    worst = f"At worst, on day {cost.worst_day}, it is behind by {lost}."
    if cost.break_even is None:
        return f"{worst} It does not break even in {comparison.study.days} days."
    span = f"day {cost.earliest} to {cost.latest}" if cost.latest else "or perhaps not within the study"
    return f"{worst} It breaks even on day {cost.break_even} ({span})."


def _across_cells(findings: Findings) -> Table:
    rows = []
    for cell in findings.cells:
        comparison, policy = cell.comparison, cell.decision.policy
        tie = "cannot tell" if comparison.withheld else f"cannot tell: {numbers.listing(comparison.leaders)}"
        winner = comparison.winner or (tie if comparison.candidates else "")
        lift = numbers.lift(comparison.lift(policy)) if policy else ""
        if cell.decision.action == "keep" and not policy:
            winner, policy = comparison.baseline, "none: each breaks a guardrail"
        level = numbers.level(comparison.level(comparison.baseline))
        rows.append([*map(str, cell.settings.values()), winner, policy or "", lift, level])
    first = findings.cells[0]
    baseline = first.comparison.baseline
    header = [
        *(key.removeprefix("policies.").removeprefix("world.") for key in first.settings),
        "winner",
        "best candidate",
        f"its lift over {baseline}",
    ]
    header.append(f"{baseline}'s {first.comparison.metric}")
    return Table(
        "verdicts", header, rows, "Intervals are 95%, and hold jointly within a cell.", len(header) - 2
    )
