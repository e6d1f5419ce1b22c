"""Logs that would give a believable wrong answer are refused, and honest ones are not."""

import numpy as np
import pandas as pd
import pytest

import slatelab
from slatelab import InputError, read_log
from slatelab.logs.leakage import leak
from slatelab.logs.selection import clicked_pages_only
from slatelab.settings import validated
from slatelab.worlds.log.loading import load_fitted
from slatelab.worlds.log.options import LogOptions


def pages(count=3000, slots=5, level=-1.5, slope=1.0, steepness=0.7, cascade=False, seed=0):
    """Random pages of 20 items. `signal` is honest: with the item, it sets each row's attraction."""
    rng = np.random.default_rng(seed)
    item, signal = np.argsort(rng.random((count, 20)))[:, :slots], rng.normal(size=(count, slots))
    attraction = 1 / (1 + np.exp(-(level + item / 20 - 0.5 + slope * signal)))
    click = rng.random(item.shape) < attraction * np.arange(1, slots + 1) ** -steepness
    return pd.DataFrame({
        "request_id": np.repeat(np.arange(count), slots),
        "user_id": np.repeat(rng.integers(300, size=count), slots),
        "item_id": item.ravel(),
        "position": np.tile(np.arange(1, slots + 1), count),
        "click": (click & (click.cumsum(1) == 1) if cascade else click).ravel().astype(int),
        "signal": signal.ravel(),
    })  # fmt: skip


def on_page(frame, values, how):
    return values.groupby(frame.request_id).transform(how)


LEAKS = {
    "dwell time": lambda f, rng: f.click * rng.exponential(30, len(f)).round(),
    "dwell time, with lost clicks": lambda f, rng: (f.click | (rng.random(len(f)) < 5e-4)) * 9.0,
    "noisy dwell time": lambda f, rng: f.click * rng.exponential(30, len(f)) + rng.random(len(f)),
    "time to leave": lambda f, rng: rng.random(len(f)) - 5 * f.click,
    "purchase": lambda f, rng: f.click * (rng.random(len(f)) < 0.05),
    "blank unless clicked": lambda f, rng: f.signal.where(f.click == 1),
    "blank if clicked": lambda f, rng: f.signal.where(f.click == 0),
    "landing page": lambda f, rng: np.where(f.click, rng.choice(["a", "b", "c"], len(f)), ""),
    "clicks on the page": lambda f, rng: on_page(f, f.click, "sum"),
    "order on the page": lambda f, rng: on_page(f, f.click * (rng.random(len(f)) < 0.2), "max"),
}


def evidence(frame, values):
    log = read_log(frame.assign(column=values), features=["column"])
    return leak(log, log.features["column"])


@pytest.mark.parametrize("slots", [1, 5])
@pytest.mark.parametrize("name", LEAKS)
def test_a_leak_is_found(name, slots):
    frame = pages(15_000 // slots, slots)
    assert evidence(frame, LEAKS[name](frame, np.random.default_rng(1)))


def test_the_pages_click_count_is_found_where_every_page_has_a_click():
    frame = pages(500, 20, level=2)
    assert "number of clicks on the page" in evidence(frame, on_page(frame, frame.click, "sum"))


@pytest.mark.parametrize("count", [40, 400, 8000])
@pytest.mark.parametrize(("slots", "steepness"), [(1, 0), (5, 0), (5, 0.7), (20, 0.1)])
@pytest.mark.parametrize(("level", "slope"), [(-3, 4), (-1, 3), (1, 2)])
@pytest.mark.slow
def test_a_strong_honest_feature_passes(count, slots, steepness, level, slope):
    frame = pages(count, slots, level, slope, steepness)
    signal = frame.signal
    for values in signal, signal.round(), signal > 0, signal.clip(lower=0), signal.where(signal > -1):
        assert evidence(frame, values) is None


def test_a_lasting_feature_passes_even_if_it_decides_the_click():
    frame = pages(slots=3)
    liked = (frame.item_id % 5 == frame.user_id % 5).astype(int)
    assert evidence(frame.assign(click=liked), liked) is None


def fitted(**world):
    return load_fitted(validated(LogOptions, {"clicks": {"model": "pbm"}, **world}))


def test_a_leak_is_refused_wherever_features_come_in(tmp_path):
    frame = pages(1000)
    frame["dwell"], clicks = frame.click * 7.5, frame.click.sum()
    found = (
        rf"'dwell' leaks the outcome: where it is not 0, {clicks} of {clicks} rows were clicked, against 0.0%"
    )
    for role in "features", "context":
        with pytest.raises(InputError, match=found):
            slatelab.evaluate(frame, **{role: ["signal", "dwell"]})
    with pytest.raises(InputError, match=found):
        fitted(path=frame, features=["signal", "dwell"])
    with pytest.raises(InputError, match="scores leaks the outcome"):
        fitted(path=frame.rename(columns={"dwell": "score"}))
    listed = frame[["request_id", "item_id", "signal", "dwell"]].sample(frac=1, random_state=0)
    listed[listed.request_id % 2 == 0].to_csv(path := tmp_path / "candidates.csv", index=False)
    with pytest.raises(InputError, match=r"candidates\.csv: the column 'dwell' leaks"):
        fitted(path=frame, candidates=path, max_unmatched=0.5)

    trusting = fitted(path=frame, candidates=path, max_unmatched=0.5, trusted_features=["dwell"])
    assert list(trusting.evidence.tables.features) == ["signal", "dwell"]
    assert slatelab.evaluate(frame, features=["signal", "dwell"], trusted_features=["dwell"]).pages == 1000


def only_clicked(frame):
    return frame[on_page(frame, frame.click, "max") == 1]


@pytest.mark.parametrize("cascade", [False, True])
@pytest.mark.parametrize(
    ("count", "slots", "level"), [(4000, 10, -4), (600, 2, -1.5), (1000, 5, -1.5), (3000, 20, -1)]
)
def test_a_log_of_clicked_pages_is_found(count, slots, level, cascade):
    frame = pages(count, slots, level, cascade=cascade)
    assert clicked_pages_only(read_log(only_clicked(frame)))
    assert clicked_pages_only(read_log(frame)) is None


@pytest.mark.parametrize("cascade", [False, True])
@pytest.mark.parametrize(("count", "slots", "level"), [(8, 3, 0), (30, 2, 2), (300, 10, 0), (3000, 20, 0)])
def test_an_honest_log_in_which_every_page_has_a_click_passes(count, slots, level, cascade):
    logs = [
        read_log(pages(count, slots, level, steepness=0, cascade=cascade, seed=seed)) for seed in range(8)
    ]
    assert any(np.add.reduceat(log.click, log.starts[:-1]).all() for log in logs)
    assert not any(map(clicked_pages_only, logs))


def test_a_log_of_clicked_pages_is_refused_with_that_cause():
    frame = only_clicked(pages())
    kept = frame.request_id.nunique()
    cause = f"only pages with a click were kept: {kept:,} of {kept:,}"
    for job in slatelab.evaluate, slatelab.learn, lambda log: fitted(path=log):
        with pytest.raises(InputError, match=cause):
            job(frame)
    assert all(answer == "no" and cause in why for _, answer, why in slatelab.audit(frame).questions[:5])
