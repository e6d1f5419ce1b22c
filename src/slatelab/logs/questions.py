"""Which questions a log can answer, and why."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from slatelab.logs.confounding import contradiction, knowledge
from slatelab.logs.incumbent import Incumbent
from slatelab.logs.log import DAY, MONEY, Log
from slatelab.logs.positions import HINT, Cells, separation
from slatelab.logs.randomisation import in_random_order, random_pages
from slatelab.logs.selection import clicked_pages_only

FEW_CLICKS = 400  # with fewer, the overall click rate alone is uncertain by more than a tenth of itself
_RANDOM_CLICKS = 30  # on random pages, for them to say anything

Answer = Literal["yes", "partly", "no"]
Finding = tuple[Answer, str]


class Question(NamedTuple):
    question: str
    answer: Answer
    why: str


def questions(log: Log, incumbent: Incumbent) -> Iterator[Question]:
    clicks, bias = _clicks(log), _position_bias(log)
    on_clicks = {
        "How much does position matter?": bias,
        "Which items attract clicks, position aside?": _attraction(log, bias),
        "How do users scan a page?": _whole_pages(log, bias),
        "Which policy wins in a world fitted to this log?": _simulation(log, bias, incumbent),
        "What would another policy have earned?": _off_policy(log),
    }
    for question, finding in on_clicks.items():
        limited = clicks[0] == "no" or (clicks[0] == "partly" and finding[0] == "yes")
        yield Question(question, *(clicks if limited else finding))
    yield Question("How sure can we be, given that users differ?", *_users(log))
    yield Question("Does a fit hold on later days?", *_days(log))
    yield Question("What happens to orders, revenue and margin?", *_money(log))


def _clicks(log: Log) -> Finding:
    clicks = int(log.click.sum())
    if not clicks:
        return "no", "the log has no clicks"
    if cause := clicked_pages_only(log):
        return "no", cause
    return "partly" if clicks < FEW_CLICKS else "yes", f"only {clicks:,} clicks, so intervals will be wide"


def _position_bias(log: Log) -> Finding:
    if not np.ptp(log.position):
        return "no", "the log has one position"
    found = separation(Cells.of(log, log.pairs().of_row))
    if found.confounded or found.apart:
        return "no" if found.confounded else "partly", found.reason
    return "yes", found.reason or "the same items were shown at different positions, linking all of them"


def _attraction(log: Log, bias: Finding) -> Finding:
    if bias[0] != "yes" and np.ptp(log.position):
        return bias[0], "an item's clicks are mixed with the effect of its position"
    shown = np.bincount(log.pairs().of_row, log.impressions)
    if (rare := np.mean(shown <= 2)) > 0.5:
        return "partly", f"{rare:.0%} of query-item pairs were shown once or twice, so the prior decides them"
    scope = " for its query" * (len(log.query_ids) > 1)
    return "yes", f"a typical item was shown {np.median(shown):,.0f} times{scope}"


def _whole_pages(log: Log, bias: Finding) -> Finding:
    if log.pages == log.rows:
        return "no", "the cascade, DCM, DBN, UBM and CCM models need whole pages: log each row's request id"
    if bias[0] != "yes":
        return "partly", "pages are whole, but the models can disagree about what items would earn elsewhere"
    return "yes", "pages are whole, so every click model can be fitted"


def simulation(log: Log, incumbent: Incumbent, scored_candidates: bool) -> Finding:
    """Whether a world fitted to this log can say which policy wins."""
    bias = _position_bias(log)
    if scored_candidates and (bias[0] == "yes" or not np.ptp(log.position)):
        return "yes", "the candidates' scores show what the incumbent knew"
    return _simulation(log, bias, incumbent)


def _simulation(log: Log, bias: Finding, incumbent: Incumbent) -> Finding:
    if bias[0] != "yes" and np.ptp(log.position):
        return bias[0], "a policy that reorders items cannot be judged until positions are told from items"
    scope = "for policies that choose among the items that this log showed"
    if incumbent.personalisation == "fixed" or incumbent.propensities_ignore_visitor:
        return "yes", scope
    if (random := round(incumbent.random_share * log.pages)) and (
        incumbent.random_share == 1 or log.click[random_pages(log)[log.page_of_row]].sum() >= _RANDOM_CLICKS
    ):
        return "yes", f"{scope}; its random pages show what the incumbent knew"
    if incumbent.scored_share > 0.5 and not incumbent.score_leak:
        return "partly", (
            "the logged score judges a new order. For other items, give the score of every candidate, or "
            "randomise a share of pages"
        )
    cures = "Log the score, log the candidates, or randomise a share of pages"
    if random:
        return (
            "partly",
            f"its {random:,} random pages have too few clicks to show what the incumbent knew. {cures}",
        )
    if incumbent.shuffled_share:
        return "partly", f"shuffled pages judge a new order, but not other items. {cures}"
    if incumbent.personalisation == "personal":
        return "partly", f"the incumbent knows its users, so intervals will be wide. {cures}"
    return "partly", (
        f"the incumbent may have known its visitors, so intervals will be wide. {cures}. If it used nothing "
        'but the query and segment, state incumbent_knows = "query"'
    )


def _off_policy(log: Log) -> Finding:
    if log.propensity is None:
        slots = Cells.of(log, log.query[log.page_of_row])
        occupant = np.empty(len(slots.position), np.int32)
        occupant[slots.of_row] = log.item
        if (occupant[slots.of_row] == log.item).all():
            return "no", f"there are no propensities, and each query always got the same page: {HINT}"
        if in_random_order(log).any():
            return "yes", "there are no propensities, so only the random or shuffled pages count"
        if cause := knowledge(log):
            return "no", f"there are no propensities, and {cause}: {HINT}"
        return "partly", "there are no propensities; estimates hold only if the ranker saw just the query"
    if cause := contradiction(log):
        return "no", cause
    if log.propensity.min() == 1:
        return "no", f"every propensity is 1, so the logger never tried anything else: {HINT}"
    return "yes", f"propensities are logged (the least is {log.propensity.min():.3g})"


def _users(log: Log) -> Finding:
    if log.user is None:
        return "partly", "with no user ids, intervals treat pages as independent and may be too narrow"
    users = np.count_nonzero(np.bincount(log.user))
    return "yes" if users >= 30 else "partly", f"intervals are by user, and there are {users:,}"


def _days(log: Log) -> Finding:
    if log.time is None:
        return "partly", "there are no times, so file order stands for time"
    days = np.ptp(log.time) / DAY
    if days < 1:
        return "partly", "the log spans under a day, so the held-out pages say nothing of change between days"
    return "yes", f"the log spans {days:,.1f} days"


def _money(log: Log) -> Finding:
    present = log.present(*MONEY)
    if not present:
        return "no", "the log has no purchase, revenue or margin"
    return "yes" if len(present) == 3 else "partly", f"the log has {', '.join(present)}"
