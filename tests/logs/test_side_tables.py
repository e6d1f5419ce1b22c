"""Tables beside a log whose ids match only a part of it."""

import numpy as np
import pandas as pd
import pytest

import slatelab
from slatelab import InputError

RESPELT = {
    "letter case": lambda text: text.upper(),
    "stripped zeros": lambda text: text.lstrip("0"),
    "a no-break space": lambda text: text.replace(" ", "\u00a0"),
    "full-width letters": lambda text: text.replace("x", "\uff58"),
}
NAMES = np.array([f"00{number} x" for number in range(4)], object)


@pytest.fixture(scope="module")
def log():
    rng, page = np.random.default_rng(3), np.repeat(np.arange(800), 2)
    item = rng.random((800, 4)).argsort(axis=1)[:, :2].ravel()
    columns = {
        "request_id": [f"0{p} x" for p in page],
        "query": NAMES[page % 4],
        "user_id": NAMES[page // 200],
    }
    clicks = 1 * (rng.random(1600) < 0.1 + 0.1 * item)
    return pd.DataFrame(columns).assign(
        item_id=NAMES[item], position=[1, 2] * 800, click=clicks, propensity=0.25
    )


def respelt(table, key, how):
    changed = table[key].isin(table[key].unique()[::2])
    return table.assign(**{key: table[key].mask(changed, table[key].map(RESPELT[how]))})


def study(log, policy, **world):
    policies = {"logged": {"kind": "logged"}, "rival": policy}
    world = {"kind": "log", "path": log, "visits_per_day": 100, "clicks": {"model": "pbm"}} | world
    return {"days": 1, "runs": 4, "world": world, "policies": policies}


@pytest.mark.parametrize(
    ("key", "how"), list(zip(["query", "item_id", "user_id", "request_id"], RESPELT, strict=True))
)
def test_ids_in_another_spelling_are_refused_with_examples(log, key, how):
    table = respelt(log[list({key, "item_id"})].drop_duplicates().assign(score=1.0), key, how)
    attempts = [
        lambda: slatelab.evaluate(log, table),
        lambda: slatelab.run(study(log, {"kind": "scores", "path": table})),
    ]
    if key != "user_id":
        attempts.append(lambda: slatelab.evaluate(log, candidates=table))
        attempts.append(lambda: slatelab.run(study(log, {"kind": "greedy"}, candidates=table)))
    if key in ("item_id", "user_id"):
        features = {key.replace("id", "features"): table[[key, "score"]].drop_duplicates()}
        attempts.append(lambda: slatelab.read_log(log, **features))
    if key in ("item_id", "request_id"):
        orders = respelt(log[["request_id", "item_id"]], key, how).assign(event="purchase")
        attempts.append(lambda: slatelab.read_log(log, events=orders))
    for attempt in attempts:
        with pytest.raises(
            InputError, match=r"spelled otherwise.*\d\d\.\d% unmatched: '.*' for '.*max_unmatched"
        ):
            attempt()


def test_a_table_for_a_part_of_the_pages_must_be_meant(log):
    table = log.loc[log["query"] != NAMES[0], ["query", "item_id"]].drop_duplicates().assign(score=1.0)
    policy, message = {"kind": "scores", "path": table}, r"nothing for 25\.0% of the pages.*query '000 x'"
    with pytest.raises(InputError, match=message):
        slatelab.evaluate(log, table)
    with pytest.raises(InputError, match=message):
        slatelab.run(study(log, policy))
    with pytest.raises(InputError, match=message):
        slatelab.run(study(log, {"kind": "greedy"}, candidates=table))
    assert "25.0% of pages" in slatelab.evaluate(log, table, max_unmatched=0.3).assumptions[-1]
    result = slatelab.run(study(log, policy | {"max_unmatched": 0.3}, candidates=table, max_unmatched=0.3))
    assert "rival" in result.summary["cells"][0]["lifts"]


def test_features_that_are_lacking_are_accounted_for(log):
    read = slatelab.read_log(log, user_features=pd.DataFrame({"user_id": NAMES[1:], "age": [1, 2, 3]}))
    assert "lacks the user_id of 25% of the log" in read.reading.notes[-1]


def test_a_table_may_name_its_keys_as_the_log_does(log):
    names = {"item_id": "code", "query": "asked", "user_id": "who"}
    table = pd.DataFrame({"asked": np.repeat(NAMES, 4), "code": np.tile(NAMES, 4), "score": range(16)})
    ours = slatelab.evaluate(log, table.rename(columns={"asked": "query", "code": "item_id"}))
    assert slatelab.evaluate(log.rename(columns=names), table, columns=names).estimates == ours.estimates
