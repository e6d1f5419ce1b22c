"""The report as its reader meets it: in a browser, offline, and in exported files."""

import csv
import os
import shutil

import pytest

import slatelab
from slatelab.report.blocks import Document, Section, Table
from slatelab.report.html import to_html

NAMES = ["<b>x</b><script>document.title='hacked'</script>", "$x$", "=1+1", "_[bold]a&b\\"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("report")


@pytest.fixture(scope="module")
def result(folder):
    study = {
        "title": NAMES[0],
        "runs": 20,
        "days": 10,
        "world": {"kind": "feed", "users": 60, "items": 50, "slate": 3},
        "policies": {
            name: {"kind": "greedy", "epsilon": 0.9 - 0.25 * index} for index, name in enumerate(NAMES)
        },
        "guardrails": {"gini": {"max": 0.99}},
        "stress": {"world.clicks.steepness": [0, 2], "runs": 8, "scenarios": 4},
        "ab_test": {"runs": 32},
    }
    return slatelab.run(study, out=folder)


@pytest.fixture(scope="module")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    chromium, driver = shutil.which("chromium") or shutil.which("google-chrome"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("chromium and chromedriver are not on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    for flag in [
        *flags.split(),
        "disable-component-update",
        "disable-sync",
        "host-resolver-rules=MAP * ~NOTFOUND",
    ]:
        options.add_argument(f"--{flag}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        chrome.set_network_conditions(offline=True, latency=0, throughput=0)
        yield chrome


def open_at(browser, folder, width, height):
    screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    browser.get((folder / "report.html").as_uri())
    return lambda expression: browser.execute_script(f"return {expression}")


@pytest.mark.parametrize(("width", "height"), [(1366, 768), (375, 812)], ids=["laptop", "phone"])
def test_the_page_fits_and_opens_with_its_verdict(result, browser, folder, width, height):
    ask = open_at(browser, folder, width, height)
    assert ask("document.documentElement.scrollWidth") <= width
    assert ask("document.querySelector('h2').innerText") == "Verdict"
    assert ask("document.querySelector('.headline').innerText").startswith(f"Test {NAMES[3]}: +")
    assert ask("document.querySelector('.headline').getBoundingClientRect().bottom") < height
    heights = ask("[...document.querySelectorAll('svg')].map(svg => svg.getBoundingClientRect().height)")
    assert len(heights) == len(result.figures) >= 5
    assert min(heights) > 80
    assert ask("performance.getEntriesByType('resource').length") == 0
    assert not browser.get_log("browser")


def test_the_whole_memo_is_on_a_laptops_first_screen(result, browser, folder):
    ask, memo = open_at(browser, folder, 1366, 768), "document.querySelector('.headline').parentElement"
    assert ask(f"{memo}.getBoundingClientRect().bottom") < 768
    assert all(
        word in ask(f"{memo}.innerText") for word in ("Early cost", "Guardrails", "Under stress", "A/B test")
    )
    assert result.summary["hash"] in ask("document.body.innerText")


def test_names_stay_text_in_the_page_and_its_figures(result, browser, folder):
    ask = open_at(browser, folder, 1366, 768)
    assert ask("document.title") == NAMES[0]
    assert ask("document.querySelectorAll('b, script').length") == 0
    for where in ("td", "svg text"):
        assert set(NAMES) <= set(
            ask(f"[...document.querySelectorAll('{where}')].map(node => node.textContent)")
        )


def test_names_stay_text_in_the_terminal(result, capsys):
    result.show()
    out = capsys.readouterr().out
    assert all(name in out for name in NAMES[1:])


def test_exports(result, tmp_path):
    result.export(tmp_path)
    for file in ("results.csv", "tidy/runs.csv"):
        with open(tmp_path / file, encoding="utf-8-sig", newline="") as lines:
            assert "'=1+1" in {row["policy"] for row in csv.DictReader(lines)}
    latex = (tmp_path / "results.tex").read_text(encoding="utf-8")
    assert r"\$x\$ & +" in latex
    assert r"\_{[}bold]a\&b\textbackslash{}" in latex
    assert (tmp_path / "learning.pdf").read_bytes().startswith(b"%PDF")
    assert "$x$" in (tmp_path / "learning.svg").read_text(encoding="utf-8")


def test_a_sweep_has_a_row_for_each_cell(tmp_path):
    study = {"runs": 3, "days": 2, "world": {"kind": "feed", "users": 9}, "vary": {"world.slate": [1, 2, 3]}}
    result = slatelab.run(study | {"policies": {"a": {"kind": "greedy"}, "b": {"kind": "ucb"}}}, out=tmp_path)
    assert result.tables["lifts"].query("metric == 'clicks'")["world.slate"].tolist() == [1, 2, 3]
    assert "sweep" in result.figures
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("Results: world.slate = ") == 3


def test_a_policy_with_epsilon_is_not_said_never_to_explore():
    policies = {"plain": {"kind": "factorisation"}, "exploring": {"kind": "factorisation", "epsilon": 0.2}}
    world = {"kind": "feed", "users": 9, "items": 9, "slate": 2}
    document = slatelab.run({"runs": 2, "days": 1, "world": world, "policies": policies}).document()
    said = next(dict(part.blocks[0].lines) for part in document.sections if part.title == "The policies")
    assert "It does not explore" in said["plain"]
    assert "factors. With chance epsilon, it ranks at random. (" in said["exploring"]


def test_a_lift_may_break_only_before_its_interval():
    table = Table("results", ["policy", "lift"], [["<b> (oracle)", "+8% (+7% to +9%)"]])
    page = to_html(Document("", [Section("", [table])]))
    assert "<span>+8%</span> <span>(+7% to +9%)</span>" in page
    assert "<b>" not in page


def test_an_export_leaves_nothing_of_another_result_beside_its_own(tmp_path):
    study = {
        "runs": 2,
        "days": 1,
        "world": {"kind": "feed", "users": 9},
        "policies": {"a": {"kind": "random"}},
    }
    slatelab.run(study | {"vary": {"seed": [1, 2]}}).export(tmp_path / "paper")
    (tmp_path / "paper" / "main.tex").write_text("mine")
    (tmp_path / "paper" / "summary.tex").write_text("edited")
    for name in "paper", "new", "new":
        slatelab.run(study).export(tmp_path / name)
    found, wanted = ({path.name for path in (tmp_path / name).iterdir()} for name in ("paper", "new"))
    assert found == wanted | {"main.tex", "earlier"}
    (earlier,) = (tmp_path / "paper" / "earlier").iterdir()
    assert (earlier / "sweep.pdf").exists()
    assert (earlier / "summary.tex").read_text() == "edited"
    assert "earlier" not in wanted
