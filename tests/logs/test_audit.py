import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from slatelab import InputError, audit, read_log
from slatelab.logs import files
from slatelab.logs.positions import Cells, separation

SHOWN = "request_id,item_id,position\nr1,a,1\nr1,b,2\n"
CLICKS = "request_id,item_id\nr1,a\nr1,a\nr9,a\nr1,z\n"


def pages(*slates, clicked="ABCD", repeat=1):
    return pd.DataFrame(
        {"items": list(slate), "clicked": [item for item in slate if item in clicked and n % 2]}
        for slate in slates
        for n in range(2 * repeat)
    )


def answers(frame):
    return [question.answer for question in audit(frame).questions]


def test_read_is_used_plus_rejected(save, cli):
    arguments = ["audit", save(SHOWN), "--events", save(CLICKS, "clicks.csv")]
    found = json.loads(cli(*arguments, "--max-unmatched", 1, "--json").out)
    assert (found["pages"], found["impressions"], found["clicks"]) == (1, 2, 1)
    assert found["rejected"] == {"repeated_click": 1, "unknown_request": 1, "item_not_shown": 1}
    assert found["ledgers"]["clicks"] == {"read": 4, "used": 1, "rejected": found["rejected"]}
    assert found["examples"]["unknown_request"] == ["request_id 'r9', item_id 'a'"]

    stopped = cli(*arguments)
    assert stopped.code == 2
    assert all(part in stopped.err for part in ["4 read = 1 used", "'r9'", "'z'", "--max-unmatched"])


def test_repeated_clicks_never_stop_the_job():
    assert audit(pd.DataFrame({"items": [["a", "b"]], "clicked": [["a"] * 50]})).rejected == {
        "repeated_click": 49
    }


def test_repeated_rows_are_collapsed(save):
    found = audit(save("request_id,item,rank,click\nr,a,1,0\nr,b,2,0\nr,a,1,1\nr,c,3,0\nr,a,1,1\n"))
    assert found.log.click.tolist() == [1, 0, 0]
    assert found.rejected == {"repeated_impression": 2, "repeated_click": 1}


@pytest.mark.parametrize("first", [0, 1])
def test_the_audit_says_where_positions_start(first, save, cli):
    path = save(f"request_id,item_id,position,click\nr,a,{first},1\nr,b,{first + 1},0\n")
    assert f"positions from {first}" in cli("audit", path).out
    assert [(p.position, p.clicks) for p in audit(path).positions] == [(1, 1), (2, 0)]


def test_totals_and_bare_separators_are_no_impressions_but_an_item_may_be_named_total(save):
    found = audit(save("item_id,position,click\nTotal,1,1\n,,\nb,2,0\nTotal,,1\n"))
    assert (found.impressions, found.rejected) == (2, {"blank_row": 1, "total_row": 1})


@pytest.mark.parametrize(
    "text",
    [
        "user_id,item_id,rating\nu,a,5\nu,b,3\n",
        "user_id,item_id,timestamp\nu,a,1\nu,b,2\n",
        "user_id,item_id,click\nu,a,1\nu,b,1\n",
        "request_id,item_id,event\nr,a,click\n",
        "user_id,item_id,event\nu,a,click\n",
    ],
)
def test_clicks_or_ratings_without_impressions_are_refused(text, save):
    with pytest.raises(InputError, match=r"(?s)impressions.*passed over is unknown"):
        read_log(save(text))


def test_a_missing_column_is_one_screen(save, cli):
    path = save(",".join(["thing", "click", *(f"feature_{n}" for n in range(500))]) + "\na,1\nb,0\n")
    stopped = cli("audit", path)
    assert (stopped.code, stopped.out) == (2, "")
    assert "--column item_id=" in stopped.err
    assert len(stopped.err) < 800
    assert cli("audit", path, "--column", "item_id=thing").code == 0
    assert "did you mean 'item_id'" in cli("audit", path, "--column", "itemid=thing").err


def test_a_log_past_the_limit_is_refused(save, monkeypatch):
    monkeypatch.setattr(files, "MAX_ROWS", 5)
    for source in save("item,click\n" + "a,0\n" * 9), pages("ABCD", "ABCD"):
        with pytest.raises(InputError, match="past the limit of 5"):
            read_log(source)


def test_users_text_stays_text(save, cli):
    path = save("request_id,item_id,position,click\n" + "[bold]r,[/x]'; --,1,0\n" * 2, "[red]log.csv")
    shown = cli("audit", path).out.replace("\n", "")
    assert all(text in shown for text in ["[red]log.csv", "[bold]r", "[/x]'; --"])


@pytest.mark.parametrize(
    ("frame", "apart"),
    [
        (pages("AB"), [2]),
        (pages("AB", "BA"), []),
        (pages("ABCD", "BACD", "ABDC"), [3, 4]),
        (pages("ABC", "BAC", "ACB"), []),
        (pages("AxB", "ABy", "xCy", clicked="ABC"), [2, 3]),
        (pages("AB", "BA").assign(query=list("ppqq")), [2]),
    ],
)
def test_positions_are_linked_through_shared_clicked_pairs(frame, apart):
    log = read_log(frame)
    found = separation(Cells.of(log, log.pairs().of_row))
    assert found.apart == apart
    assert found.confounded == (2 in apart)


def test_what_a_log_can_answer():
    fixed, shuffled = pages("AB", repeat=300), pages("AB", "BA", repeat=300)
    assert answers(fixed)[:5] == ["no", "no", "partly", "no", "no"]
    assert all(part in audit(fixed).questions[0].why for part in ["cannot be told apart", "shuffle"])
    assert answers(shuffled) == ["yes"] * 4 + ["partly"] * 3 + ["no"]
    n = np.arange(len(shuffled))
    money = dict.fromkeys(["purchase", "revenue", "margin"], [[0, 1]] * len(n))
    full = shuffled.assign(user=n % 50, timestamp=1.7e9 + 600 * n, propensity=[[0.5, 0.5]] * len(n), **money)
    assert answers(full) == ["yes"] * 8
    assert answers(pages("AB", "BA", clicked=""))[:5] == ["no"] * 5


def test_click_rates_have_wilson_intervals_that_count_users():
    users = pd.DataFrame({"user_id": range(200), "item_id": "a", "click": np.arange(200) < 30})
    wilson = binomtest(30, 200).proportion_ci(method="wilson")
    for frame in users.drop(columns="user_id"), pd.concat([users] * 50):  # copies of a user add nothing
        [top] = audit(frame).positions
        assert (top.click_rate, top.low, top.high) == pytest.approx((0.15, wilson.low, wilson.high))


def test_pages_without_a_user_are_not_one_user(save):
    log = read_log(save("user_id,item_id,click\nzed,a,0\n,a,1\n5,a,0\n,a,0\nzed,a,0\n"))
    assert log.user.tolist() == [1, 2, 0, 3, 1]
    assert log.user_ids[:2].tolist() == ["5", "zed"]


def test_columns_that_were_not_read_are_listed(cli, tmp_path):
    (tmp_path / "log.csv").write_text(
        "request_id,item_id,position,click,Takings (EUR)\n1,a,1,1,3\n1,b,2,0,0\n"
    )
    assert "Not read: Takings (EUR)." in cli("audit", tmp_path / "log.csv").out
    assert "Not read" not in cli("audit", tmp_path / "log.csv", "--column", "revenue=Takings (EUR)").out
