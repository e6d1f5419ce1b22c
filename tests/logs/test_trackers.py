"""Logs as trackers and warehouses write them."""

import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from slatelab import InputError, audit, read_log

ROWS = pd.DataFrame(
    {
        "request_id": list("1122"),
        "timestamp": ["2024-06-30 17:30:00"] * 2 + ["2024-06-30 18:30:00"] * 2,
        "user_id": ["10", "10", "20", "20"],
        "query": list("xxyy"),
        "item_id": ["100", "7", "7", "100"],
        "position": [1, 2, 1, 2],
        "click": [0, 1, 1, 0],
    }
)
CLICKS = "request_id,item_id\n1,7\n2,7\n"


@pytest.fixture
def clean(contents):
    return contents(read_log(ROWS))


def views(pages, length=3, **columns):
    """Each page shows the items a, b and so on, and its first is clicked."""
    rows = (
        pd.DataFrame(pages)
        .assign(**columns)
        .merge(pd.DataFrame({"position": range(1, length + 1)}), how="cross")
    )
    return rows.assign(item_id=rows.position.map(" abcdef".__getitem__), click=1 * (rows.position == 1))


@pytest.mark.parametrize(
    ("again", "named"),
    [({}, None), ({"timestamp": 1_700_000_900}, "transaction_id"), ({"request_id": 99}, "Order ID")],
)
def test_an_order_that_is_sent_again_counts_once(again, named):
    pages = views({"request_id": range(100)}, timestamp=1_700_000_000)
    orders = pd.DataFrame({"request_id": range(20), "item_id": "a", "event": "purchase", "revenue": 50})
    orders = orders.assign(timestamp=1_700_000_100, **({named: range(20)} if named else {}))
    log = read_log(pages, events=pd.concat([orders, orders[: 10 if named else 20].assign(**again)]))
    assert (log.revenue.sum(), log.purchase.sum()) == (1000, 20)
    assert log.reading.rejected == {"repeated_purchase": 10 if named else 20}


def test_orders_on_the_rows_of_pages():
    rows = views({"request_id": [1, 1, 2, 3]}, 1).assign(
        revenue=[5, 7, 7, 2], order_id=["x", "y", "y", None], click=[1, 1, 1, 0]
    )
    assert read_log(rows).revenue.tolist() == [12, 0, 2]


@pytest.mark.parametrize(
    ("key", "columns"), [("session_id", {}), ("visit_id", {}), ("sid", {"request_id": "sid"})]
)
def test_a_session_that_sees_its_list_again(key, columns):
    rows = views({key: [*range(30), *range(10)], "timestamp": [1_700_000_000] * 30 + [1_700_000_600] * 10})
    resent = rows[:3].assign(timestamp=1_700_000_002)
    log = read_log(pd.concat([rows, resent]), columns)
    assert (log.pages, log.click.sum(), log.request_ids[-1]) == (40, 40, "9#2")
    clicks = rows.loc[rows.click == 1, [key, "item_id", "timestamp"]][5:]
    joined = read_log(
        rows.drop(columns="click"), columns, events=clicks.assign(timestamp=clicks.timestamp + 30)
    )
    assert joined.by_page("clicks").tolist() == [0] * 5 + [1] * 35


def test_a_session_with_no_times_is_asked_about():
    rows = views({"session_id": [*range(30), *range(10)]})
    with pytest.raises(InputError, match=r"second view.*--column request_id=session_id"):
        read_log(rows)
    assert read_log(rows, {"request_id": "session_id"}).pages == 30


@pytest.mark.parametrize(
    ("name", "later"), [("page", 2), ("Page Number", 2), ("page_index", 1), ("page_offset", 3)]
)
@pytest.mark.parametrize("ids", [[1, 2, 2], [1, 2, 3]])
def test_positions_run_on_over_the_pages_of_results(name, later, ids):
    first = 0 if name == "page_offset" else later - 1
    rows = views({"request_id": ids, name: [first, first, later]})
    expected = [0, 1, 2, 0, 1, 2, 3, 4, 5]
    assert read_log(rows).position.tolist() == expected
    assert read_log(rows.assign(position=np.add(expected, 1))).position.tolist() == expected


@pytest.mark.parametrize("page", [["home", "search"] * 10, range(1, 21)])
def test_a_column_named_page_may_be_something_else(page):
    log = read_log(views({"request_id": range(20), "page": page}))
    assert (log.position.max(), log.reading.unused) == (2, ["page"])


@pytest.mark.parametrize("suffix", ["parquet", "csv", "json"])
@pytest.mark.parametrize(
    "own", [{}, {"timestamp": "date", "position": "rank"}, {"timestamp": "time", "position": "pos"}]
)
def test_folders_give_only_the_columns_that_files_lack(tmp_path, contents, clean, suffix, own):
    for query, rows in ROWS.groupby("query"):
        (folder := tmp_path / "date=2024-06-30" / "rank=0" / f"query={query}").mkdir(parents=True)
        rows, path = rows.drop(columns="query").rename(columns=own), folder / f"part.{suffix}"
        getattr(rows, f"to_{suffix}")(path, **{"orient": "records"} if suffix == "json" else {})
    assert contents(read_log(tmp_path)) == clean


@pytest.mark.parametrize("pattern", ["", "**/*", "**/*.parquet"])
def test_a_folder_gives_only_its_data(tmp_path, contents, clean, pattern):
    for name in "part.parquet", "_temporary/0/part.parquet", ".spark-staging/part.parquet":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        ROWS.assign(click=ROWS.click | ("/" in name)).to_parquet(tmp_path / name)
    for name in "README", "README.md", "_SUCCESS", "Thumbs.db", "~$log.csv":
        (tmp_path / name).write_text("About these files")
    assert contents(read_log(tmp_path / pattern)) == clean


@pytest.mark.parametrize("checkpoint", [False, True])
def test_a_delta_table_gives_only_its_live_files(tmp_path, contents, clean, checkpoint):
    (log := tmp_path / "_delta_log").mkdir()
    files = {
        "old one": ROWS.assign(click=1),
        "a": ROWS[:2],
        "b": ROWS[2:],
        "never committed": ROWS.assign(click=1),
    }
    for name, rows in files.items():
        rows.to_parquet(tmp_path / f"{name}.parquet")

    def commit(version, *actions):
        (log / f"{version:020}.json").write_text("\n".join(map(json.dumps, actions)))

    first = [{"add": {"path": "old%20one.parquet"}}, {"add": {"path": "a.parquet"}}]
    pd.DataFrame(first).to_parquet(log / f"{0:020}.checkpoint.parquet") if checkpoint else commit(0, *first)
    commit(1, {"commitInfo": {}}, {"remove": {"path": "old%20one.parquet"}}, {"add": {"path": "b.parquet"}})
    assert contents(read_log(tmp_path)) == contents(read_log(tmp_path / "*.parquet")) == clean
    commit(
        2,
        {"add": {"path": "b.parquet", "deletionVector": {"cardinality": 1}}},
        {"remove": {"path": "b.parquet"}},
    )
    with pytest.raises(InputError, match="Delta table, and rows were deleted"):
        read_log(tmp_path)


@pytest.mark.parametrize("form", ["jsonl", "parquet", "csv"])
def test_nested_records(tmp_path, contents, clean, form):
    def saved(query_key, item_key, click_key):
        pages = [
            {
                "request_id": request,
                "context": {"at": {"time": rows.timestamp.iloc[0]}},
                "user": {"id": rows.user_id.iloc[0], "age": 30},
                "query": {query_key: rows["query"].iloc[0], "language": "en"},
                "items": [
                    {item_key: row.item_id, "position": row.position}
                    | ({click_key: True} if row.click else {})
                    for row in rows[::-1].itertuples()
                ],
            }
            for request, rows in ROWS.groupby("request_id")
        ]
        frame, path = pd.DataFrame(pages), tmp_path / f"log.{form}"
        if form == "csv":
            frame.map(lambda cell: cell if isinstance(cell, str) else json.dumps(cell)).to_csv(path)
        else:
            frame.to_parquet(path) if form == "parquet" else frame.to_json(path, orient="records", lines=True)
        return path

    columns = {"timestamp": "context.at.time"}
    assert contents(read_log(saved("text", "item_id", "click"), columns)) == clean
    path = saved("typed", "code", "hit")
    with pytest.raises(InputError, match=r"is an object.*--column query=query\."):
        read_log(path, columns)
    columns |= {"query": "query.typed", "item_id": "items.code", "click": "items.hit"}
    assert contents(read_log(path, columns)) == clean
    with pytest.raises(InputError, match=r"no column 'query\.typo'"):
        read_log(path, columns | {"query": "query.typo"})


@pytest.mark.parametrize(
    "changes",
    [
        {"item_id": [Decimal(f"{item}.000000000") for item in ROWS.item_id]},
        {"item_id": [Decimal(item) for item in ROWS.item_id]},
        {"item_id": ROWS.item_id.map(str.encode), "request_id": ROWS.request_id.map(str.encode)},
        {"timestamp": ["2024-06-30 09:30:00.000 -0800"] * 2 + ["2024-06-30 10:30:00.000 -0800"] * 2},
        {"timestamp": ["2024-06-30 19:30:00 +0200 CEST"] * 2 + ["2024-07-01 00:00:00 +05:30"] * 2},
        {"timestamp": ["1719768600000"] * 2 + ["2024-06-30T18:30:00Z"] * 2},
        {"timestamp": ["2024-06-30T17:30:00Z"] * 2 + ["1719772200"] * 2},
    ],
)
def test_a_warehouse_s_types(tmp_path, contents, clean, changes):
    ROWS.assign(**changes).to_parquet(tmp_path / "log.parquet")
    assert contents(read_log(tmp_path / "log.parquet")) == clean


def test_binary_ids_that_are_no_text_are_hexadecimal():
    assert read_log(ROWS.assign(item_id=[b"\xff\x00", b"\x01a"] * 2)).item_ids.tolist() == ["0161", "ff00"]


@pytest.mark.parametrize("name", ["log.csv.zst", "log.jsonl.zst", "LOG.CSV.GZ"])
def test_compressed_files(tmp_path, contents, clean, name):
    with pa.output_stream(tmp_path / name, "zstd" if "zst" in name else "gzip") as file:
        file.write((ROWS.to_json(orient="records", lines=True) if "json" in name else ROWS.to_csv()).encode())
    assert contents(read_log(tmp_path / name)) == clean


@pytest.mark.parametrize("blanks", [",\n,\n", "\n , \n", "Total,\n"])
def test_blank_rows_among_events(save, contents, clean, blanks):
    assert contents(read_log(ROWS.drop(columns="click"), events=save(CLICKS + blanks))) == clean


@pytest.mark.parametrize("join", [list, "+".join, ",".join])
def test_a_ga4_export(join):
    pages = {"user_pseudo_id": ["u", "u", "v", "u"], "item_list_name": ["new", "sale", "new", "new"]}
    shown = views(pages, ga_session_id=1, event_timestamp=1_700_000_000_000_000 + np.arange(4) * 60_000_000)
    clicks = shown[shown.click == 1][1:].assign(event_name="select_item")
    events = pd.concat(
        [shown.assign(event_name="view_item_list"), clicks, clicks.assign(event_name="view_item")]
    )
    events = events.drop(columns="click").rename(columns={"position": "item_list_index"})
    key = join(["user_pseudo_id", "ga_session_id", "item_list_name"])
    log = read_log(events, {"request_id": key, "query": "item_list_name"})
    assert log.request_ids.tolist() == ["u|1|new", "u|1|sale", "v|1|new", "u|1|new#2"]
    assert log.by_page("clicks").tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize(
    ("header", "separator"), [("", "\t"), ("id\tuser\ttime\thistory\timpressions\n", "\t"), ("", ",")]
)
def test_mind(save, contents, header, separator):
    rows = "1\tU1\t11/12/2019 9:05:58 PM\tN8 N9\tN1-0 N2-1\n2\tU2\t11/11/2019 9:00:00 AM\t\tN2-0 N3-0 N1-1\n"
    found = contents(read_log(save(header + rows.replace("\t", separator), "behaviors.tsv")))
    assert (found["item"], found["click"]) == (["N2", "N3", "N1", "N1", "N2"], [0, 0, 1, 0, 1])
    assert (found["user"], found["time"]) == (["U2", "U1"], [1_573_462_800, 1_573_592_758])


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_mind_loses_no_first_row(save, end):
    rows = [
        f"{n}\tU1\t11/12/2019 9:05:58 PM\tN8\t{shown}"
        for n, shown in enumerate(["N1-0", "N1-0 N2-1", "N3-0 N2-0"])
    ]
    assert read_log(save(end.join(rows) + end, "behaviors.tsv")).rows == 5


def asked(query_id, hits=None, **more):
    record = {"query_id": query_id, "client_id": "ann", "user_query": "lamp"} | more
    return record | ({} if hits is None else {"query_response_hit_ids": list(hits)})


def did(action, query_id, item, ordinal=1):
    attributes = {"object": {"object_id": item}, "position": {"ordinal": ordinal}}
    return {"action_name": action, "query_id": query_id, "event_attributes": attributes}


@pytest.mark.parametrize(
    "records",
    [
        [asked("q", "abcd"), did("click", "q", "c", {"index": 3})],
        [{"_id": "1", "_source": one} for one in (asked("q", "abcd"), did("click", "q", "c"))],
        [{"index": {"_id": "1"}}, asked("q", "abcd"), {"create": {}}, did("click", "q", "c")],
        [asked("q", "ab"), asked("q", "ab"), asked("q", "cd"), did("click", "q", "c", 3)],
        [asked("q", "cd", query='{"from": 2}'), asked("q", "ab", query="lamp*"), did("click", "q", "c", 3)],
        [asked("q", "abcd"), did("click", "q", "c"), did("click", None, "z"), did("click", "", "a")],
        [
            asked("q"),
            *(did("impression", "q", item, k) for k, item in enumerate("abcd")),
            did("click", "q", "c"),
        ],
        [
            asked("q", ""),
            asked("r"),
            *(did("impression", "q", i, k) for k, i in enumerate("abcd", 1)),
            did("click", "q", "c"),
        ],
    ],
)
def test_ubi_in_its_several_forms(save, contents, records):
    assert contents(read_log(save(records))) == {
        "starts": [0, 4], "item": list("abcd"), "position": [0, 1, 2, 3], "click": [0, 0, 1, 0],
        "query": ["lamp"], "user": ["ann"], "request_ids": ["q"],
    }  # fmt: skip


def test_ubi_from_two_applications_in_two_files(save):
    queries = [asked("listed", "abcdef"), asked("bare", user_query="rug")]
    events = [
        did("impression", query, item, k) for query in ("listed", "bare") for k, item in enumerate("ab")
    ]
    found = audit([save(queries, "queries.csv"), save([*events, did("click", "listed", "c")], "events.csv")])
    assert (found.pages, found.impressions, found.served, found.rejected) == (2, 5, 8, {})
    assert found.log.query_ids[found.log.query].tolist() == ["lamp", "rug"]
    assert found.log.position.tolist() == [0, 1, 2, 3, 4, 5, 0, 1]


def test_a_column_of_what_was_seen():
    rows = views({"request_id": range(4)})
    assert audit(rows.assign(in_view=rows.position < 3)).impressions == 8
    assert (
        audit(rows.assign(seen=rows.position == 3)).impressions == 12
    )  # clicks show that it means otherwise


def test_metarank_s_optional_fields(save, tmp_path):
    ranking = {"event": "ranking", "timestamp": "1700000000000", "items": [{"id": item} for item in "abc"]}
    event = {
        "event": "interaction",
        "id": "e",
        "timestamp": "2023-11-14T22:13:30Z",
        "type": "click",
        "item": "a",
    }
    who = [{"user": "s", "session": "t"}, {"session": "s"}, {"session": "s"}]
    save([ranking | {"id": str(number)} | visitor for number, visitor in enumerate(who)], "rankings.csv")
    save([event, event | {"ranking": "1"}, event | {"ranking": "1", "type": "impression"}], "clicks.csv")
    save([event], "item page.csv")
    save([{"event": "user", "id": "m", "timestamp": 1, "user": "s", "fields": []}], "users.csv")
    found = audit(tmp_path)
    assert (found.pages, found.clicks, found.impressions, found.served, found.totals["users"]) == (
        3,
        1,
        7,
        9,
        2,
    )
    assert found.rejected == {"other_event": 1, "no_request": 2}


def decision(cost, index, **more):
    actions = {"_multi": [{"_tag": "A"}, {"_tag": "B"}, {"_tag": "C"}]}
    return {"_label_cost": cost, "_label_probability": 0.5, "_labelIndex": index, "c": actions} | more


@pytest.mark.parametrize(
    "content",
    [
        [decision(0, 0, _label_Action=0), decision(-1, 1, _label_Action=1)],
        [decision(0, 0, _label_Action=31), decision(-1, 1, _label_Action=17)],
        [decision(0.999, 0, pdrop=0.5), decision(0.001, 1, pdrop=0.5)],
        [decision(-1, 0), decision(-5, 1)],
        "0:0:0.5 A| x\nB:2| y\n\n'A | x\n0:-1:0.5 'B | y\n",
    ],
)
def test_vowpal_wabbit_s_chosen_action(save, content):
    log = read_log(save(content))
    assert (log.item_ids[log.item].tolist(), log.click.tolist()) == (["A", "B"], [0, 1])


@pytest.mark.parametrize(
    "text", ["1:0:0.9 | a:1\n2:-1:0.1 |n b\n", "1:1:0.9 2 t:1| a\n\n1 2:0:0.1 | b\n\n| c\n"]
)
def test_vowpal_wabbit_with_a_line_for_each_example(save, text):
    log = read_log(save(text))
    assert (log.item_ids[log.item].tolist(), log.click.tolist()) == (["1", "2"], [0, 1])
    assert log.propensity.tolist() == [0.9, 0.1]


def test_records_that_were_dropped_are_made_up_for(save):
    log = read_log(save([decision(-1, 0)] * 10 + [decision(0, 0, pdrop=0.9)] * 9))
    assert (log.pages, log.click.mean(), len(log.user_ids)) == (100, 0.1, 19)


def test_vowpal_wabbit_s_several_slots(save):
    slots = [
        {"_label_cost": 0, "_a": [2, 0, 1], "_p": [0.8, 0.1, 0.1]},
        {"_label_cost": -1, "_a": 0, "_p": 0.5},
    ]
    records = [
        {"_outcomes": outcomes, "c": decision(0, 0)["c"]} for outcomes in (slots, [{"_a": [1], "_p": [1]}])
    ]
    log = read_log(save(records))
    assert (log.item_ids[log.item].tolist(), log.click.tolist()) == (["C", "A"], [0, 1])
    assert (log.position.tolist(), log.propensity.tolist(), log.reading.rejected) == (
        [0, 1],
        [0.8, 0.5],
        {"no_label": 1},
    )


@pytest.mark.parametrize(
    ("name", "pages", "impressions", "served", "clicks"),
    [
        ("ubi/viewport.jsonl", 2, 4, 12, 1),
        ("ubi/two_apps.jsonl", 11, 22, 22, 1),
        ("ubi/bulk.ndjson.gz", 200, 1000, 1000, 60),
        ("metarank/folder", 2, 6, 6, 1),
        ("metarank/viewport.jsonl", 1, 2, 6, 1),
        ("vw/single_line.txt.gz", 4000, 4000, 4000, 551),
    ],
)
def test_files_from_the_trackers(real_logs, name, pages, impressions, served, clicks):
    found = audit(real_logs.with_name("faults") / name)
    assert (found.pages, found.impressions, found.served, found.clicks) == (
        pages,
        impressions,
        served,
        clicks,
    )


@pytest.mark.parametrize("placeholder", ["(not set)", "0", "undefined"])
def test_a_placeholder_is_no_order_id(placeholder):
    rows = {"request_id": [1, 2, 3], "item_id": "a", "click": [1, 1, 0], "revenue": [50, 50, 0]}
    assert read_log(pd.DataFrame(rows | {"transaction_id": placeholder})).revenue.sum() == 100


def test_ga4s_users_are_its_browsers():
    rows = {"user_id": ["", "", "x"], "user_pseudo_id": list("uuv"), "item_id": "a", "click": [1, 0, 0]}
    assert read_log(pd.DataFrame(rows)).user_ids.tolist() == ["u", "v"]


def test_a_folder_may_give_the_arm(tmp_path):
    for arm in "AB":
        (tmp_path / f"arm={arm}").mkdir()
        (tmp_path / f"arm={arm}" / "log.csv").write_text("item_id,click\na,1\nb,0\n")
    log = read_log(tmp_path)
    assert log.arm_ids[log.arm].tolist() == list("AABB")
