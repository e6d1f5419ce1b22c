"""Whether position can be told from item has one answer, whoever is asked."""

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

import slatelab
from benchmarks.click_logs import click_model, clicked_log
from slatelab.estimate.bias import position_bias
from slatelab.logs.positions import Cells
from slatelab.logs.write import to_frame

PAGES = 4000


def swapped(pages, slots=2, swap=(0, 1)):
    """The rows of 4,000 fixed pages, on some of which two positions were swapped."""
    slates = np.tile(np.arange(slots), (PAGES, 1))
    slates[np.ix_(pages, swap)] = swap[::-1]
    attraction = np.full((1, slots), 0.6)
    return to_frame(clicked_log(click_model("pbm", slots, 0), attraction, np.zeros(PAGES, int), slates))


def evenly(count):
    return np.linspace(0, PAGES - 1, count).astype(int)


def counted(rows):
    clicks = rows.groupby(["item_id", "position"], observed=True)["click"]
    return clicks.agg(clicks="sum", impressions="size").reset_index()


def answers(rows, folder):
    """Whether each command finds the log confounded."""
    rows.to_csv(path := folder / "log.csv", index=False)
    try:
        refusal = str(position_bias(path).refused.get("harvesting"))
    except slatelab.InputError as error:
        refusal = str(error)
    study = {
        "runs": 2,
        "days": 1,
        "off_policy": False,
        "world": {"kind": "log", "path": str(path), "clicks": {"model": "pbm"}, "visits_per_day": 10},
        "policies": {"logged": {"kind": "logged"}, "random": {"kind": "random"}},
        "ab_test": {"shares": []},
    }
    return {
        "audit": slatelab.audit(path).questions[0].answer == "no",
        "fit": slatelab.fit(path).to_dict()["confounded"],
        "bias": "cannot be told apart" in refusal,
        "study": "cannot be told apart" in str(slatelab.run(study, workers=1).summary),
    }


@pytest.mark.parametrize("layout", [lambda rows: rows, counted], ids=["pages", "counts"])
@pytest.mark.parametrize(("swaps", "confounded"), [(0, True), (3, True), (30, False), (400, False)])
def test_every_command_gives_one_answer(swaps, confounded, layout, tmp_path):
    found = answers(layout(swapped(evenly(swaps))), tmp_path)
    assert found == dict.fromkeys(found, confounded)


def test_holding_out_pages_does_not_move_the_threshold():
    verdicts = set()
    for swaps in range(5, 20):
        rows = swapped(evenly(swaps))
        why, found = slatelab.audit(rows).questions[0].why, slatelab.fit(rows).separation
        assert why == found.reason
        verdicts.add(found.confounded)
    assert verdicts == {True, False}


@pytest.mark.parametrize(("swap", "confounded"), [((0, 1), False), ((1, 2), True)])
def test_a_pinned_position_has_one_answer(swap, confounded, tmp_path):
    rows = swapped(evenly(2000), slots=3, swap=swap)
    assert set(answers(rows, tmp_path).values()) == {confounded}
    if not confounded:
        assert slatelab.audit(rows).questions[0].answer == "partly"
        assert "position 3 to the top" in slatelab.fit(rows).notes[0]
        assert position_bias(rows).to_dict()["examination"][2] is None


def test_swaps_that_the_fit_never_saw_do_not_vouch_for_it():
    rows = swapped(np.arange(PAGES - 400, PAGES))
    assert "hold out fewer" in slatelab.fit(rows).notes[0]
    assert not slatelab.fit(rows, holdout=0).separation.confounded


def test_the_linked_positions_are_the_tops_strong_component():
    rng = np.random.default_rng(0)
    for _ in range(200):
        shown = (rng.random((8, 6)) < 0.2) | np.eye(8, 6, dtype=bool)
        clicks = shown & (rng.random(shown.shape) < 0.6)
        component = connected_components(clicks.T @ shown, connection="strong")[1]
        linked = Cells(*np.nonzero(shown), shown[shown], clicks[shown]).linked()
        assert linked.tolist() == (component == component[0]).tolist()
