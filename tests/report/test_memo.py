"""What a product manager reads of a study on a log, in a file and in a notebook."""

import re

import pandas as pd
import pytest

import slatelab
from slatelab.report import numbers
from slatelab.stats.interval import Interval

BOOST = {"kind": "logged", "rerank": "score * (1 + strength * high_margin)", "strength": 1.0}


@pytest.fixture(scope="module")
def study(shop_world):
    policies = {"logged": {"kind": "logged"}, "boost": BOOST}
    return {"runs": 32, "days": 3, "metric": "margin", "world": shop_world, "policies": policies}


def sections(result):
    return {section.title: section.blocks for section in result.document().sections}


def test_the_verdict_comes_first_with_the_weeks_change_at_the_logs_traffic(study):
    result = slatelab.run(study, set={"world.visits_per_day": 100})
    found, cell = sections(result), result.summary["cells"][0]
    assert next(iter(found)) == "Verdict"
    facts = dict(found["Verdict"][1].lines)
    visits, margin = re.match(
        r"At ([\d,]+) visits, boost would bring (\S+) margin", facts["In a week"]
    ).groups()
    wanted = 1001 * cell["policies"]["logged"]["margin"]["mean"] * cell["lifts"]["boost"]["mean"]
    assert visits == "1,001"
    assert float(margin) == pytest.approx(wanted, abs=5)
    assert "clicks" in facts["In a week"]
    assert facts["It rests on"].startswith("A click on an item is worth the same")


def test_example_pages_set_a_logged_page_beside_the_rivals(study, shop):
    _, *tables = sections(slatelab.run(study))["Example pages"]
    logged = pd.read_parquet(shop / "log.parquet").groupby("request_id").item_id.agg(tuple)
    assert len(tables) == 3
    for table in tables:
        ours, theirs = ([row[column].split()[0] for row in table.rows] for column in (1, 2))
        assert tuple(ours) in set(logged)
        assert ours != theirs
        assert [row[3] == "new" for row in table.rows] == [item not in ours for item in theirs]
        assert "In brackets: high_margin" in table.caption


def test_a_log_of_counts_has_example_pages_and_a_simulated_plan():
    log = pd.DataFrame({"item_id": list("abcd") * 2, "position": [1] * 4 + [2] * 4, "impressions": 4000})
    log["click"] = [200, 400, 800, 1200, 100, 200, 400, 600]
    world = {"kind": "log", "path": log, "incumbent_knows": "query", "holdout": 0, "visits_per_day": 200}
    policies = {"logged": {"kind": "logged"}, "greedy": {"kind": "greedy"}}
    result = slatelab.run({"runs": 32, "days": 2, "world": world, "policies": policies})
    assert [row[2] for row in sections(result)["Example pages"][1].rows] == ["d", "c"]
    assert {plan["variance_from"] for plan in result.summary["cells"][0]["ab_test"]} == {"simulation"}


def test_varying_a_rules_strength_draws_its_trade_off(study):
    result = slatelab.run(study | {"vary": {"policies.boost.strength": [2.0, 0.0, 0.5]}})
    _, table = sections(result)["The trade-off: clicks against margin"]
    clicks = [float(row[1].partition("%")[0]) for row in table.rows]
    assert [row[0] for row in table.rows] == ["0", "0.5", "2"]
    assert 0 == clicks[0] > clicks[1] > clicks[2]
    assert result.figures["trade-off"].axes[0].lines[0].get_ydata() == pytest.approx(clicks, abs=0.06)


def test_frames_give_what_their_files_give(study, shop):
    frames = {
        "world.path": pd.read_parquet(shop / "log.parquet"),
        "world.candidates": pytest.importorskip("polars").read_parquet(shop / "candidates.parquet"),
        "world.item_features": pd.read_csv(shop / "items.csv", index_col="item_id"),
    }
    assert slatelab.run(study, set=frames).tables["runs"].equals(slatelab.run(study).tables["runs"])


def test_an_amount_is_rounded_to_what_its_interval_supports():
    assert numbers.change(Interval(1234.5, 791.2, 1677.7), "clicks") == "+1,200 clicks (+800 to +1,700)"
    assert numbers.change(Interval(-0.004, -0.52, 0.31), "orders") == "+0.00 orders (-0.52 to +0.31)"


def test_a_jupyter_kernel_shows_each_result_as_its_report(shop, shop_world):
    nbformat, nbclient = map(pytest.importorskip, ("nbformat", "nbclient"))
    policies = {"logged": {"kind": "logged"}, "<i>$x$</i>": {"kind": "greedy"}}
    study = {"runs": 4, "days": 1, "world": shop_world, "policies": policies}
    cells = {
        "import slatelab, pandas; log = pandas.read_parquet('log.parquet'); slatelab.audit(log)": "Audit",
        "slatelab.fit(log)": "Click model",
        "slatelab.evaluate(log[log.randomised], propensities='uniform')": "Off-policy evaluation",
        "slatelab.readout('test.parquet', 'control')": "Readout",
        f"slatelab.run({study})": "study",
    }
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": shop}}).execute()
    for cell, title in zip(notebook.cells, cells.values(), strict=True):
        page = cell.outputs[-1].data["text/html"]
        assert "Warning" not in str(cell.outputs[:-1])
        assert f"<h1>{title}</h1>" in page
        assert not re.search(r"<(html|body|i)\b", page)
        assert all(
            rule.startswith((".slatelab", "@media"))
            for rule in re.findall(r"^ +(\S.*) \{", page.partition("</style>")[0], re.M)
        )


def test_the_sample_never_replaces_a_file(shop, cli):
    code, _, error = cli("sample", shop)
    assert (code, "already exists" in error) == (2, True)


def test_the_headline_says_when_the_test_would_take_too_long():
    world = {"kind": "table", "attraction": [0.5, 0.52], "slate": 1, "visits_per_day": 2000}
    policies = {"random": {"kind": "random"}, "best": {"kind": "greedy", "warmup_days": 1}}
    study = {"runs": 200, "days": 5, "metric": "clicks", "world": world, "policies": policies}
    for visits, is_long in (100, True), (100_000, False):
        result = slatelab.run(study | {"ab_test": {"visits_per_day": visits, "shares": [0.5]}})
        headline = sections(result)["Verdict"][0].text
        assert headline.startswith("Test best")
        assert ("unlikely to show it within 90 days" in headline) == is_long
