"""Every command's result is a document of plain blocks, which any renderer can show."""

import numpy as np
import pandas as pd
import pytest

import slatelab
from slatelab.report import commands
from slatelab.report.fit import fit_document
from slatelab.report.html import to_html
from slatelab.report.terminal import show

NAME = "[bold]<b>"
DOCUMENTS = {
    "audit": (lambda log: commands.audit_document(slatelab.audit(log)), "What this log can answer"),
    "bias": (lambda log: commands.bias_document(slatelab.position_bias(log)), "most surely attractive"),
    "fit": (lambda log: fit_document(slatelab.fit(log)), "perplexity"),
    "evaluate": (lambda log: commands.evaluation_document(slatelab.evaluate(log)), "lift over the logger"),
    "check": (lambda log: commands.check_document("P", ["a"], {"b": NAME}, "compiled"), "FAILED"),
}


@pytest.fixture(scope="module")
def log():
    rng = np.random.default_rng(0)
    items = rng.permuted(np.tile(np.arange(4), (600, 1)), axis=1)[:, :2].ravel()
    ids = {"request_id": np.arange(1200) // 2, "item_id": [f"{NAME}{item}" for item in items]}
    return pd.DataFrame(ids | {"position": np.arange(1200) % 2 + 1, "click": rng.binomial(1, 0.3, 1200)})


@pytest.mark.parametrize("command", DOCUMENTS)
def test_the_terminal_and_the_page_show_one_document(command, log, capsys):
    make, words = DOCUMENTS[command]
    document = make(log)
    show(document)
    text, page = capsys.readouterr().out, to_html(document)
    assert words in text
    assert words in page
    assert "<b>" not in page
    assert (NAME in text) == (command in ("bias", "check"))


def test_a_long_table_by_position_is_cut_with_a_note():
    table, note = commands.by_position("rates", [], [[str(position)] for position in range(1, 41)])
    assert (len(table.rows), note) == (30, "--json lists all 40 positions.")
