"""Columns: what each may hold, and the names under which it is recognised."""

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from math import inf, nan
from typing import Literal, NamedTuple

from slatelab.errors import InputError, unknown
from slatelab.logs.hints import column_option


class Column(NamedTuple):
    """What a column holds. Names match in any letter case, with or without spaces, `_` and `-`."""

    # A count is whole unless it is shared out or expected. "any" is numbers if all are, else ids.
    kind: Literal["id", "number", "whole", "count", "flag", "time", "list", "any"]
    synonyms: str = ""  # separated by spaces; two of them in one file are ambiguous
    guesses: str = ""  # weaker names, tried in order where the file has no synonym
    required: bool = True
    low: float = -inf
    high: float = inf
    blank: float | str | None = None  # what an empty cell stands for; None refuses it


MAX_POSITION = 10_000
LOG_COLUMNS = {
    "request_id": Column(
        "id",
        "request req_id ranking_id search_id srch_id serp_id slate_id page_view_id visit_id",
        "page_id list_id impression_id session_id session",
    ),
    "user_id": Column(
        "id",
        "user uid",
        "customer_id visitor_id client_id member_id anonymous_id device_id session_id session",
        blank="",
    ),
    "timestamp": Column(
        "time", "ts datetime event_time event_timestamp request_time", "created_at date event_date day time"
    ),
    "query": Column(
        "id", "search_query user_query query_text search_term", "keyword keywords query_id qid q", blank=""
    ),
    "segment": Column("id", "user_segment segment_id", blank=""),
    "item_id": Column(
        "id",
        "item product_id doc_id document_id article_id content_id listing_id movie_id video_id object_id",
        "sku product doc document action_id arm action url",
    ),
    "position": Column(
        "whole", "pos rank slot", "positions ordinal item_position item_list_index", low=0, high=MAX_POSITION
    ),
    "click": Column(
        "flag",
        "clicked is_click is_clicked was_clicked click_bool",
        "clicks click_count n_clicks num_clicks clicked_items clicked_ids reward",
    ),
    "impressions": Column("whole", "impression_count n_impressions num_impressions", "views", low=0),
    "propensity": Column(
        "number", "propensity_score pscore propensities", "logging_probability action_prob", low=0, high=1
    ),
    "purchase": Column(
        "count", "purchased purchases is_purchase", "orders ordered conversion conversions", low=0, blank=0
    ),
    "revenue": Column("number", "gmv", "order_value", low=0, blank=0),
    "margin": Column("number", "cm2", "profit", blank=0),
    "items": Column("list", "item_ids shown_items product_ids doc_ids", "slate results shown docs"),
    "event": Column("id", "event_type event_name action_name", "action_type action type", blank=""),
    "action_count": Column("whole", "n_actions num_actions", low=1, high=2**31 - 1),
    "reward": Column("number"),
    "randomised": Column("flag", "randomized is_random is_rand random_bool", blank=nan),
    "shuffled": Column("flag", "is_shuffled", blank=nan),
    "score": Column("number", "ranker_score", "ranker_scores scores", blank=nan),
    "arm": Column(
        "id",
        "",
        "ab_group test_group experiment_arm experiment_group variant variation treatment bucket",
        blank="",
    ),
    "order_id": Column("id", "transaction_id", "purchase_id order_number order_no", blank=""),
    "page": Column(
        "number", "page_number page_num page_no page_index result_page results_page", low=0, blank=nan
    ),
    "page_offset": Column("number", "result_offset results_offset", low=0, blank=nan),
    "seen": Column("flag", "is_seen was_seen in_view in_viewport viewable", blank=1),
    "candidates": Column("list", "candidate_ids available_items available_actions", "actions", blank=""),
}
SERVING = ("randomised", "shuffled", "score", "arm")
# These may be blank, be missing from some files, or be features too.
OPTIONAL = (*SERVING, "order_id", "page", "page_offset", "seen", "candidates")
KEY_JOINERS = re.compile("[+,]")  # between the columns of a key


def spellings(name: str) -> list[str]:
    """A log column's own name and its synonyms."""
    return [name, *LOG_COLUMNS[name].synonyms.split()]


def log_column(name: str, required: bool = True) -> Column:
    """A log's column, such as `item_id` or `query`, for use in another table."""
    return LOG_COLUMNS[name]._replace(required=required)


def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).lower()


def known_names(schema: Mapping[str, Column], mapping: Mapping[str, str]) -> set[str]:
    """Every name by which a header row can be recognised."""
    names = (name for ours, c in schema.items() for name in [ours, *c.synonyms.split(), *c.guesses.split()])
    parts = (part for theirs in mapping.values() for part in [theirs, *KEY_JOINERS.split(theirs)])
    return {plain(name) for name in [*names, *parts]} - {""}


def match(
    file: str,
    header: Sequence[str],
    schema: Mapping[str, Column],
    mapping: Mapping[str, str],
    takes_options: bool = True,
) -> dict[str, str]:
    """Our name -> the file's, for each column of `schema` that the header has."""
    for ours in mapping.keys() - schema.keys():
        raise InputError(f"{file}: {unknown('column', ours, schema)}")
    found: dict[str, str] = {}

    def claim(ours: str, names: Sequence[str]) -> None:
        wanted = set(map(plain, names))
        free = [name for name in header if plain(name) in wanted and name not in found.values()]
        if len(free) > 1:
            can_choose = takes_options and free[0] != free[1]
            hint = f"choose with {column_option(ours, free[0])}" if can_choose else "rename one"
            raise InputError(f"{file}: both {free[0]!r} and {free[1]!r} could be the column {ours}; {hint}")
        if free:
            found[ours] = free[0]

    for ours, theirs in mapping.items():
        if theirs and header.count(theirs) == 1:
            found[ours] = theirs
        elif theirs:
            claim(ours, [theirs])
    if "user_id" in schema.keys() - mapping.keys():
        # Beside it, Google Analytics's user_id is only for those signed in.
        claim("user_id", ["user_pseudo_id"])
    for ours, column in schema.items():
        for names in [ours], column.synonyms.split(), *([guess] for guess in column.guesses.split()):
            if ours not in found and ours not in mapping:
                claim(ours, names)
    return found


class MissingColumn(InputError):
    ours = ""


def missing(
    file: str, header: Sequence[str], ours: str, theirs: str | None = None, takes_options: bool = True
) -> InputError:
    """The error for a column that a file lacks, under our name or under the one that the user gave."""
    shown = ", ".join(repr(name[:30]) for name in header[:15]) + (", ..." if len(header) > 15 else "")
    nearest = get_close_matches(theirs or ours, header, n=1) or ["THEIRS"]
    hint = f"say {column_option(ours, nearest[0])}" if takes_options else f"rename it {ours}"
    error = MissingColumn(
        f"{file}: there is no column {theirs or ours!r}. The columns are {shown}. "
        f"If one of them is it, {hint}"
    )
    error.ours = ours
    return error
