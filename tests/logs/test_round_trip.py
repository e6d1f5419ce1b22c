"""Random logs, written in every layout, read back the same."""

import json
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slatelab import read_log

IDS = st.sampled_from(["007", "7", "a", "A", "é ß", "1234567890123456789", "x,y", "<b>", 'say "hi"', "sku:1"])


@st.composite
def logs(draw):
    pages = []
    for number in range(draw(st.integers(2, 6))):
        items = draw(st.lists(IDS, min_size=2, max_size=4, unique=True))
        clicks = [
            0,
            *(draw(st.integers(0, 1)) for _ in items[1:-1]),
            1 if number == 0 else draw(st.integers(0, 1)),
        ]
        page = {"request_id": f"r{number}", "user_id": draw(IDS), "timestamp": 1_700_000_000 + 60 * number}
        pages.append((page | {"query": draw(IDS)}, list(zip(items, clicks, strict=True))))
    return pages


def rows(pages):
    return [
        page | {"item_id": item, "position": place, "click": click}
        for page, shown in pages
        for place, (item, click) in enumerate(shown, 1)
    ]


def lists(pages):
    return [
        page | {"items": [i for i, _ in shown], "clicked": [i for i, c in shown if c]}
        for page, shown in pages
    ]


def events(pages):
    return [
        {key: value for key, value in row.items() if key != "click"} | {"event": event}
        for row in rows(pages)
        for event in ["impression", "click"][: 1 + row["click"]]
    ]


def nested(pages):
    return [
        {"request_id": page["request_id"], "timestamp": page["timestamp"], "user": {"id": page["user_id"]}}
        | {"query": {"text": page["query"]}, "results": [{"id": i, "clicked": bool(c)} for i, c in shown]}
        for page, shown in pages
    ]


def paged(pages):
    return [
        row | {"page": (row["position"] + 1) // 2, "position": 2 - row["position"] % 2} for row in rows(pages)
    ]


def metarank(pages):
    for page, shown in pages:
        common = {"user": page["user_id"], "timestamp": str(1000 * page["timestamp"])}
        fields, items = [{"name": "query", "value": page["query"]}], [{"id": item} for item, _ in shown]
        yield common | {"event": "ranking", "id": page["request_id"], "fields": fields, "items": items}
        click = common | {"event": "interaction", "id": "e", "type": "click", "ranking": page["request_id"]}
        yield from (click | {"item": item} for item, clicked in shown if clicked)


def ubi(pages):
    for number, (page, shown) in enumerate(pages):
        names = {
            "query_id": "request_id",
            "client_id": "user_id",
            "user_query": "query",
            "timestamp": "timestamp",
        }
        hits = {} if number % 2 else {"query_response_hit_ids": [item for item, _ in shown]}
        yield {theirs: page[ours] for theirs, ours in names.items()} | hits
        for place, (item, click) in enumerate(shown, 1):
            attributes = {"object": {"object_id": item}, "position": {"ordinal": place}}
            for action in ["impression"] * (not hits) + ["click"] * click:
                yield {"action_name": action, "query_id": page["request_id"], "event_attributes": attributes}


def dsjson(pages):
    for page, shown in pages:
        outcomes = [{"_label_cost": -click, "_a": [slot], "_p": [1]} for slot, (_, click) in enumerate(shown)]
        actions = {"_multi": [{"_tag": item} for item, _ in shown]}
        yield {
            "EventId": page["request_id"],
            "Timestamp": page["timestamp"],
            "_outcomes": outcomes,
            "c": actions,
        }


def write(records, folder, form):
    frame, path = pd.DataFrame(records), folder / f"log.{form}"
    if form == "jsonl":
        path.write_text("\n".join(map(json.dumps, records)))
    elif form == "parquet":
        frame.to_parquet(path)
    elif form == "partitions":
        frame.to_parquet(path, partition_cols=["request_id"])
    else:
        frame = frame.map(lambda cell: json.dumps(cell) if isinstance(cell, list | dict) else cell)
        frame.to_csv(path, sep=";", index=False, encoding="utf-8-sig", lineterminator="\r\n")
    return path


@pytest.mark.parametrize("layout", [rows, lists, events, nested, paged, metarank, ubi, dsjson])
@settings(max_examples=6)
@given(logs(), st.data())
def test_every_layout_holds_the_same_log(contents, layout, pages, data):
    forms = ["jsonl", "csv"] + ["parquet", "partitions"] * (layout not in (metarank, ubi, dsjson))
    with tempfile.TemporaryDirectory() as folder:
        found = contents(
            read_log(write(list(layout(pages)), Path(folder), data.draw(st.sampled_from(forms))))
        )
    expected = {
        "item": [row["item_id"] for row in rows(pages)],
        "position": [row["position"] - 1 for row in rows(pages)],
        "click": [row["click"] for row in rows(pages)],
        "request_ids": [page["request_id"] for page, _ in pages],
        "time": [page["timestamp"] for page, _ in pages],
    }
    if layout is not dsjson:
        expected |= {
            "user": [page["user_id"] for page, _ in pages],
            "query": [page["query"] for page, _ in pages],
        }
    assert {name: found[name] for name in expected} == expected
