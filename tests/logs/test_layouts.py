"""One small log, written in every layout."""

import gzip
import json

import pandas as pd
import polars as pl
import pytest

from slatelab import InputError, read_log

PAGES = [
    ("r1", "ann", 1_700_000_000, "shoes", ["007", "7", "1234567890123456789"], ["7"]),
    ("r2", "bo", 1_700_000_060, "hats", ["b", "007"], []),
    ("r3", "ann", 1_700_000_120, "shoes", ["7", "b", "007"], ["7", "007"]),
]
EXPECTED = {
    "starts": [0, 3, 5, 8],
    "item": ["007", "7", "1234567890123456789", "b", "007", "7", "b", "007"],
    "position": [0, 1, 2, 0, 1, 0, 1, 2],
    "click": [0, 1, 0, 0, 0, 1, 0, 1],
    "query": ["shoes", "hats", "shoes"],
    "user": ["ann", "bo", "ann"],
    "time": [1_700_000_000, 1_700_000_060, 1_700_000_120],
    "request_ids": ["r1", "r2", "r3"],
}
LISTS = pd.DataFrame(PAGES, columns=["request_id", "user_id", "timestamp", "query", "items", "clicked"])
ROWS = pd.DataFrame(
    [
        (*page, item, k, int(item in clicked))
        for *page, items, clicked in PAGES
        for k, item in enumerate(items, 1)
    ],
    columns=["request_id", "user_id", "timestamp", "query", "item_id", "position", "click"],
)
CLICKS = ROWS.loc[ROWS.click == 1, ["request_id", "item_id"]]
FLAGS = [[int(item in clicked) for item in items] for *_, items, clicked in PAGES]


@pytest.mark.parametrize(
    "frame",
    [
        ROWS,
        ROWS.sample(frac=1, random_state=0),
        ROWS.astype({"item_id": "category", "click": bool, "position": float, "query": object}),
        ROWS.assign(timestamp=pd.to_datetime(ROWS.timestamp, unit="s", utc=True).dt.tz_convert("Asia/Tokyo")),
        ROWS.set_index(["request_id", "position"]),
        pl.from_pandas(ROWS),
        pl.from_pandas(LISTS),
        LISTS,
        LISTS.assign(clicked=FLAGS),
    ],
)
def test_frames(frame, contents):
    assert contents(read_log(frame)) == EXPECTED


@pytest.mark.parametrize("frame", [ROWS, LISTS], ids=["rows", "lists"])
@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "it's [1].CSV", "a.jsonl", "a.json.gz", "a.parquet"])
def test_file_formats(frame, name, tmp_path, contents):
    path = tmp_path / name
    if "json" in name:
        frame.to_json(path, orient="records", lines=name.endswith("l"))
    else:
        (frame.to_parquet if "parquet" in name else frame.to_csv)(path)
    assert contents(read_log(path)) == EXPECTED


@pytest.mark.parametrize(
    "spell", ["|".join, ",".join, " ".join, "; ".join, json.dumps, lambda x: f"{{{','.join(x)}}}"]
)
def test_lists_in_cells(spell, save, contents):
    text = LISTS.assign(items=LISTS["items"].map(spell), clicked=LISTS.clicked.map(spell)).to_csv(index=False)
    assert contents(read_log(save(text))) == EXPECTED


def test_ids_in_lists_may_hold_spaces_and_commas(save):
    log = read_log(save('items,clicked\n"red shoe|hat, blue","hat, blue"\nred shoe|cap,red shoe\n'))
    assert log.item_ids[log.item[log.click > 0]].tolist() == ["hat, blue", "red shoe"]


def test_several_files_by_pattern_folder_or_list(save, tmp_path, contents):
    first = save(ROWS[:5].to_csv(index=False), "day2.csv")
    second = tmp_path / "day10.csv.gz"
    second.write_bytes(gzip.compress(ROWS[5:].iloc[:, ::-1].to_csv(index=False, sep=";").encode()))
    for source in tmp_path / "day*", tmp_path, [first, second, first]:
        assert contents(read_log(source, {"timestamp": ""})) == {
            k: v for k, v in EXPECTED.items() if k != "time"
        }


def test_files_that_disagree_are_refused(save):
    first = save(ROWS[:5].to_csv(), "a.csv")
    with pytest.raises(InputError, match=r"b\.csv: it has no column 'query'"):
        read_log([first, save(ROWS[5:].drop(columns="query").to_csv(), "b.csv")])
    with pytest.raises(InputError, match=r"a\.csv, row 2, column 'position'"):
        read_log([ROWS[3:].assign(position=ROWS.position - 1), save(ROWS[:3].to_csv(), "a.csv")])


@pytest.mark.parametrize(
    "pages", [ROWS.drop(columns="click"), LISTS.drop(columns="clicked")], ids=["rows", "lists"]
)
def test_clicks_in_their_own_file(pages, contents):
    assert contents(read_log(pages, events=CLICKS.assign(position=1))) == EXPECTED
    assert contents(read_log([CLICKS, pages])) == EXPECTED


def test_a_stream_of_events_with_money(contents):
    bought = pd.DataFrame({"request_id": ["r3", "r3", "r9"], "item_id": "007", "revenue": [5.5, 2, 100]})
    shown = ROWS.drop(columns="click").assign(event="Impression")
    stream = pd.concat(
        [CLICKS.assign(event="like"), shown, bought.assign(event="purchase"), CLICKS.assign(event="view")]
    )
    log = read_log(stream, event_types={"like": "click"})
    assert contents(log) == EXPECTED | {"purchase": [0] * 7 + [2], "revenue": [0] * 7 + [7.5]}
    assert log.reading.rejected == {"other_event": 3, "purchase_unknown_request": 1}
    assert str(log.reading.ledgers["rows"]).startswith("17 read = 13 used")


def test_lists_of_money_and_propensities():
    beside = {"propensities": [[0.5] * 3, [1, 0.25], [0.1] * 3], "revenue": [[0, 9.5, 0], [], [0, 0, 0]]}
    log = read_log(LISTS.assign(purchased=[["7"], [], []], **beside))
    assert log.propensity.tolist() == [0.5] * 3 + [1, 0.25] + [0.1] * 3
    assert log.revenue.tolist() == (9.5 * log.purchase).tolist() == [0, 9.5] + [0] * 6
    with pytest.raises(InputError, match=r"row 2, column 'propensities'.*one value for each item"):
        read_log(LISTS.assign(propensities=[[0.5] * 3] * 3))


def test_metarank(save, contents):
    events = [
        {"event": "item", "id": "e", "item": "7", "timestamp": "1", "fields": [{"name": "a", "value": [1]}]}
    ]
    for request, user, time, query, items, clicked in PAGES:
        common = {"user": user, "timestamp": str(1000 * time)}
        fields, entries = [{"name": "query", "value": query}], [{"id": item} for item in items]
        events.append({"event": "ranking", "id": request, "fields": fields, "items": entries} | common)
        click = {"event": "interaction", "id": "e", "type": "click", "ranking": request} | common
        events += [click | {"item": item} for item in clicked]
    assert contents(read_log(save(events))) == EXPECTED


def test_ubi(save, contents):
    names = ["query_id", "client_id", "timestamp", "user_query", "query_response_hit_ids"]
    queries = [dict(zip(names, page, strict=False)) for page in PAGES]
    events = [
        {"action_name": action, "query_id": request, "event_attributes": {"object": {"object_id": item}}}
        for request, item in CLICKS.to_numpy()
        for action in ("impression", "click", "add_to_cart")
    ]
    for source in [save(events, "events.csv"), save(queries, "queries.csv")], save(queries + events):
        assert contents(read_log(source), without=["seen"]) == EXPECTED
    with pytest.raises(InputError, match="no impressions"):
        read_log(save(events[1::3]))


def test_counts(save, contents):
    text = "Query,Item,Pos,Impressions,Clicks\nq,a,1,100,30\nq,b,2,0,0\nq,a,2,1,1\nTotal,,,101,31\n"
    log = read_log(save(text))
    assert contents(log, without=["query"]) == {
        "starts": [0, 1, 2], "item": ["a", "a"], "position": [0, 1], "click": [30, 1], "impressions": [100, 1]
    }  # fmt: skip
    with pytest.raises(InputError, match="row 2, column 'Clicks': '300' is impossible"):
        read_log(save(text.replace("100,30", "100,300")))


def test_open_bandit_with_context(save):
    text = ",item_id,position,click,propensity_score,user_feature_0,user_feature_1\n"
    text += "0,14,3,0,0.25,18-24,1.5\n1,2,1,1,0.5,65+,\n"
    assert read_log(save(text)).context == {}
    log = read_log(save(text), context=["user_feature_*"])
    assert (log.pages, log.position.tolist(), log.propensity.tolist()) == (2, [2, 0], [0.25, 0.5])
    assert log.context["user_feature_0"].tolist() == ["18-24", "65+"]
    assert log.context["user_feature_1"].tolist() == pytest.approx([1.5, float("nan")], nan_ok=True)


def test_vowpal_wabbit(save, contents):
    expected = {"item": ["b", "a"], "click": [1, 0], "propensity": [0.25, 0.5], "actions": [3, 2]}
    expected["candidates"] = ['["a","b","c"]', '["a","b"]']
    text = "shared | s\n | a\n0:-1:0.25 | b\n | c\n\n0:0:0.5 | a\n | b\n\n | a\n | b\n"
    records = [
        {
            "_label_cost": cost,
            "_label_probability": p,
            "_label_Action": a,
            "c": {"_multi": [{"_tag": t} for t in tags]},
        }
        for cost, p, a, tags in [(-1, 0.25, 2, "abc"), (0, 0.5, 1, "ab"), (None, None, 1, "ab")]
    ]
    for path in save(text, "log.txt"), save(records):
        log = read_log(path)
        assert contents(log, without=["starts", "position", "query"]) == expected
        assert log.reading.rejected == {"no_label": 1}
    assert read_log(save(text.replace(":-1:", ":-2.5:"))).reward.tolist() == [2.5, 0]
    with pytest.raises(InputError, match=r"row 6, column 'label probability': '1\.5'"):
        read_log(save(text.replace("0.5", "1.5")))


def test_ranklens_is_the_same_in_both_layouts(real_logs, contents):
    events, rows = (
        read_log(real_logs / "ranklens" / name) for name in ("events.jsonl.gz", "impressions.csv.gz")
    )
    assert (rows.pages, rows.click.sum(), len(rows.user_ids)) == (9800, 46125, 2145)
    assert contents(events, without=["user", "request_ids"]) == contents(
        rows, without=["user", "request_ids"]
    )


def test_search_clicks(real_logs):
    clicks = read_log(real_logs / "search" / "train.jsonl.gz").reading.ledgers["clicks"]
    assert (clicks.read, clicks.used) == (43736, 36743)
    assert clicks.rejected == {"repeated_click": 6635, "item_not_shown": 358}
