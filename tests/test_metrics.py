"""Each further metric equals a plain calculation on the run's own log."""

import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import slatelab
from slatelab import InputError, RunError, export_log
from slatelab.logs.write import to_frame

ITEMS = pd.DataFrame({"item_id": list("abcdefghij"), "side": list("xxxyyyyzzz")})
VALUES = np.random.default_rng(0).uniform(0, 0.3, (5, 10))
TABLE = ITEMS.assign(**{f"attraction_{user}": row for user, row in enumerate(VALUES)})
STUDY = {
    "runs": 1,
    "days": 4,
    "world": {"kind": "table", "path": TABLE, "slate": 3, "visits_per_day": 25},
    "policies": {"p": {"kind": "random"}},
}
MINE = "def share_of_x(log):\n    return (log.side == 'x').mean()\n"


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(MINE)


def true_clicks(log):
    return log.true_click_chance[log.day == 4].sum()


def test_each_equals_its_definition():
    kinds = {name: {} for name in ("homogeneity", "popularity", "long_tail", "clicks_per_user")}
    kinds |= {of: {"kind": "disparity", "groups": "side", "of": of} for of in ("exposure", "impact")}
    result = slatelab.run(
        STUDY | {"metrics": kinds | {"given": true_clicks}},
        set={"metrics.mine.kind": "mine.py:share_of_x", "metrics.mine.by_day": True},
    )
    found, log = result.tables["runs"].iloc[0], export_log(STUDY)
    rows = (
        to_frame(log, log.truth).astype({"item_id": str, "side": str}).assign(day=log.page_of_row // 25 + 1)
    )

    def homogeneity(day):
        clicked = rows[(rows.click > 0) & (rows.day <= day)]
        sets = [set(clicked.item_id[clicked.user_id == str(user)]) for user in range(5)]
        return np.mean([len(a & b) / max(len(a | b), 1) for a, b in combinations(sets, 2)])

    by_day = result.tables["days"].query("metric == 'homogeneity'")["mean"]
    assert by_day.tolist() == pytest.approx([homogeneity(day) for day in range(1, 5)])
    assert found.homogeneity == pytest.approx(homogeneity(4))
    mean = pd.Series(VALUES.mean(axis=0), ITEMS.item_id)
    assert found.popularity == pytest.approx(rows.item_id.map(mean).mean())
    assert found.long_tail == pytest.approx(1 - rows.item_id.isin(mean.nlargest(2).index).mean())
    assert found.clicks_per_user == pytest.approx(rows.click.sum() / 5)
    for of, column in ("exposure", "true_examination"), ("impact", "click"):
        ratios = rows.groupby("side")[column].sum() / 100 / mean.groupby(ITEMS.side.to_numpy()).sum()
        assert found[of] == pytest.approx(np.mean([abs(a - b) for a, b in combinations(ratios, 2)]))
    by_day = result.tables["days"].query("metric == 'mine'")["mean"]
    assert by_day.tolist() == pytest.approx((rows.side == "x").groupby(rows.day).mean().tolist())
    assert (found.mine, found.given) == pytest.approx(((rows.side == "x").mean(), true_clicks(rows)))


def test_a_function_gets_verdicts_guardrails_tuning_storage_and_export(tmp_path):
    study = STUDY | {"runs": 8, "metrics": ["mine.py:share_of_x"], "metric": "share_of_x"}
    scores = pd.DataFrame({"item_id": list("abc"), "score": [3, 2, 1]})
    study["policies"] = STUDY["policies"] | {"x": {"kind": "scores", "path": scores, "epsilon": 0.9}}
    study |= {"tune": {"policies.x.epsilon": [0.0, 0.5], "trials": 4, "runs": 2}}
    study["guardrails"] = {"share_of_x": {"min": 0.5}, "homogeneity": {"max": 1.0}}
    result = slatelab.run(study, out="out")
    cell = result.summary["cells"][0]
    assert cell["winner"] == "x"
    assert cell["tuned"][0]["chosen"]["policies.x.epsilon"] < 0.3
    assert [one["status"] for one in cell["guardrails"]] == ["broken", "holds", "holds", "holds"]
    result.export("out/export")
    assert r"share\_of\_x" in (tmp_path / "out/export/summary.tex").read_text()
    (tmp_path / "mine.py").write_text(MINE.replace("==", "!="))
    assert slatelab.run(study, out="out").summary["cells"][0]["policies"]["p"]["share_of_x"][
        "mean"
    ] == pytest.approx(1 - cell["policies"]["p"]["share_of_x"]["mean"])


def test_fairco_lowers_disparity():
    policies = {
        name: {"kind": "fairco", "groups": "side", "gain": gain}
        for name, gain in (("plain", 0.0), ("fair", 0.01))
    }
    study = STUDY | {"runs": 8, "days": 100, "policies": policies, "metric": "disparity"}
    cell = slatelab.run(study | {"metrics": {"disparity": {"groups": "side"}}}).summary["cells"][0]
    assert cell["lifts"]["fair"]["high"] < 0


@pytest.mark.parametrize(
    ("keys", "error", "message"),
    [
        ({"metrics": ["homogenity"]}, InputError, "did you mean 'homogeneity'"),
        ({"metric": "disparity"}, InputError, "disparity.groups: this key is required"),
        ({"metrics": {"disparity": {"groups": "sid"}}}, InputError, "did you mean 'side'"),
        ({"metrics": {"clicks": "mine.py:share_of_x"}}, InputError, "that name is taken"),
        ({"metrics": ["mine.py:share"]}, InputError, "unknown function 'share'"),
        ({"metrics": {"m": lambda log: log.colour}}, RunError, "no attribute 'colour'"),
        ({"metrics": {"m": lambda log: log.click}}, RunError, "one finite number"),
        (
            {"metrics": {"m": len}, "days": 100_000, "world.visits_per_day": 999},
            InputError,
            "takes 20,000,000",
        ),
        ({"metric": "total_regret", "world.dynamics.drift": {}}, InputError, "a best slate that lasts"),
    ],
)
def test_a_metric_that_cannot_work_says_why(keys, error, message):
    with pytest.raises(error, match=message):
        slatelab.run(STUDY, set=keys)


def test_a_sweep_is_exported_as_one_table_for_a_paper(tmp_path):
    policies = {"a&b": {"kind": "random"}, "learner": {"kind": "cascade_kl_ucb"}, "best": {"kind": "oracle"}}
    study = STUDY | {"runs": 6, "days": 200, "policies": policies, "vary": {"world.slate": [1, 2]}}
    slatelab.run(study).export("out", width=3.3)
    latex = (tmp_path / "out/summary.tex").read_text()
    rows = [line for line in latex.splitlines() if " & " in line]
    assert [row.count("bfseries") for row in rows] == [0, 0, 2, 0]
    assert (rows[0], rows[1][:5]) == (r"policy & 1 & 2 \\", r"a\&b ")
    assert len({len(number.partition(".")[2]) for number in re.findall(r"\d[\d.]*", "".join(rows[1:]))}) == 1
    assert r"means of 6 paired runs, $\pm$ the half-width of the 95\% confidence interval" in latex
    figure = (tmp_path / "out/regret.svg").read_text()
    assert 'width="237.6pt"' in figure
    assert "stroke-dasharray" in figure
