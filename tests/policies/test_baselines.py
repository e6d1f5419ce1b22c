"""The standard baselines, held to published values and to plain loops written from their papers."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, special, stats

import slatelab
from benchmarks import bandit_baselines as baselines
from slatelab import InputError
from slatelab.engine.contract import OFFLINE, Day, score_all, select, update, wake
from slatelab.engine.kernels import compiled
from slatelab.engine.random import root_key
from slatelab.policies.cascade_kl_ucb import kl_bound
from slatelab.policies.contract import AnyPolicySettings, Deployment
from slatelab.settings import validated
from slatelab.worlds.contract import AnyWorldSettings
from tests.playing import visit_of

pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered")  # keys wrap around in plain Python

ATTRACTION, CURVE = np.array([0.7, 0.5, 0.3, 0.1, 0.05, 0.2]), 1 / np.arange(1, 4)
TABLE = {"kind": "table", "attraction": ATTRACTION.tolist(), "slate": 3}
LETOR = {"kind": "letor", "train": "made-up", "slate": 4, "cutoff": 4}


def built(table, world):
    """A policy's state, to be called in plain Python, and a visit for the first query."""
    briefing = validated(AnyWorldSettings, world).load().stage(0, 0, 0, 9).briefing
    state = validated(AnyPolicySettings, table).build(stage := Deployment(briefing))
    return state, visit_of(range(briefing.starts[1]), briefing.slots, memo=np.zeros(stage.memo)), briefing


def scores_of(state, visit, key=0):
    score_all(state, visit, scores := np.zeros(len(visit.candidates)), root_key(key))
    return scores


def slate_of(state, visit, key):
    select(state, visit, slate := np.zeros(visit.slots, np.int32), root_key(key))
    return slate


def regrets(kinds, world, runs, days):
    study = {"runs": runs, "days": days, "world": world, "policies": {kind: {"kind": kind} for kind in kinds}}
    return slatelab.run(study).tables["runs"].groupby("policy").total_regret


@pytest.mark.parametrize(("slots", "ucb1", "kl_ucb"), [(2, 1257, 347), (4, 1004, 279)])
def test_cascade_bandits_have_their_known_regrets(slots, ucb1, kl_ucb):
    world = {"kind": "table", "attraction": [0.2] * slots + [0.05] * (16 - slots), "slate": slots}
    found = regrets(
        ["cascade_ucb1", "cascade_kl_ucb"], world | {"clicks": {"model": "cascade"}}, 40, 100
    ).mean()
    assert (found.cascade_ucb1, found.cascade_kl_ucb) == pytest.approx((ucb1, kl_ucb), rel=0.05)


@pytest.mark.parametrize("kind", baselines.BANDITS)
def test_a_bandits_regret_is_that_of_its_numpy_loop(kind):
    cascade = not kind.startswith("pbm")
    world = TABLE | {"clicks": {"model": "cascade" if cascade else "pbm"}, "visits_per_day": 700}
    ours = regrets([kind], world, 400, 1).get_group(kind)
    theirs = [baselines.total_regret(kind, ATTRACTION, 3, 700, seed, cascade) for seed in range(25)]
    error = ours.std() * np.sqrt(1 / 25 + 1 / 400)
    assert abs(ours.mean() - np.mean(theirs)) < 4 * error < 0.6 * ours.mean()


@pytest.mark.parametrize("kind", ["cascade_ucb1", "cascade_kl_ucb", "pbm_ucb", "toprank"])
def test_on_one_history_the_indices_are_the_papers(kind):
    (state, visit, _), rng = built({"kind": kind}, TABLE), np.random.default_rng(0)
    plain = baselines.BANDITS[kind](len(ATTRACTION), CURVE)
    plain.steps = 50
    for step in range(1500):
        slate = slate_of(state, visit, step)
        if step > 50 and step % 10 == 0:
            indices = plain.indices(rng)
            assert scores_of(state, visit) == pytest.approx(indices, rel=1e-7)
            assert indices[slate] == pytest.approx(np.sort(indices)[::-1][:3], rel=1e-7)
        clicks = 1.0 * (rng.random(3) < ATTRACTION[slate] * CURVE)
        update(state, visit, slate, clicks)
        plain.update(slate, clicks)
    assert np.ptp(plain.indices(rng)) > 0


def test_ts_cascade_moves_all_items_by_one_draw():
    (state, visit, _), plain = built({"kind": "ts_cascade"}, TABLE), baselines.TsCascade(6, CURVE)
    rng = np.random.default_rng(0)
    for _ in range(300):
        slate = rng.permutation(6)[:3]
        update(state, visit, slate, clicks := 1.0 * (rng.random(3) < ATTRACTION[slate]))
        plain.update(slate, clicks)
    mean = plain.clicks / plain.seen
    ours, theirs = scores_of(state, visit) - mean, plain.indices(rng) - mean
    assert ours / ours[0] == pytest.approx(theirs / theirs[0])


@given(st.integers(0, 10**6), st.integers(1, 10**6), st.floats(1, 40))
def test_the_kl_bound_solves_its_equation(clicks, skips, level):
    mean, divergence = clicks / (clicks + skips), level / (clicks + skips)

    def excess(q):
        return special.rel_entr(mean, q) + special.rel_entr(1 - mean, 1 - q) - divergence

    wanted = optimize.brentq(excess, mean, 1 - 1e-15, xtol=1e-15) if excess(1 - 1e-15) > 0 else 1
    assert kl_bound(mean, divergence) - mean == pytest.approx(wanted - mean, rel=1e-6)


@compiled
def draw_many(state, visit, out):
    for index in range(len(out)):
        score_all(state, visit, out[index], np.uint64(index))


@pytest.mark.parametrize(
    ("clicks", "skips"),
    [
        (0, [0, 0, 0]),
        (0, [50, 9, 0]),
        (3, [2, 10, 30]),
        (900, [0, 0, 0]),
        (400, [1, 30, 100]),
        (2e4, [9e4, 0, 5e4]),
    ],
)
def test_pbm_ts_draws_from_the_exact_posterior(clicks, skips):
    state, visit, _ = built({"kind": "pbm_ts"}, TABLE)
    state.items["clicks"], state.skips[:] = clicks, skips
    draw_many(state, visit, draws := np.zeros((4000, 6)))
    grid = np.linspace(0, 1, 400_001)

    def p_value(curve):
        logs = special.xlogy(clicks, grid) + special.xlog1py(skips, -curve * grid[:, None]).sum(axis=1)
        mass = integrate.cumulative_trapezoid(np.exp(logs - logs.max()), initial=0)
        return stats.kstest(draws.ravel(), lambda x: np.interp(x, grid, mass / mass[-1])).pvalue

    assert p_value(CURVE) > 1e-3
    assert p_value(CURVE * 0.9) < 1e-3 or not any(skips)  # the planted bug: another curve


def page_chance(odds, slate):
    left = odds.sum() - np.cumsum(odds[slate]) + odds[slate]
    return np.prod(odds[slate] / left)


@pytest.mark.parametrize("own_pages", [True, False])
def test_pdgd_takes_the_papers_steps(own_pages):
    (state, visit, briefing), rng = built({"kind": "pdgd", "decay": 0.99}, LETOR), np.random.default_rng(0)
    features = briefing.vectors[visit.candidates].astype(float)
    weights, rate = np.zeros(features.shape[1]), 0.1
    for step in range(60):
        slate = slate_of(state, visit, step)
        slate = slate if own_pages else rng.permutation(visit.candidates)[:4]
        update(state, visit, slate, clicks := 1.0 * (rng.random(4) < 0.3))
        if not clicks.any():
            continue
        odds, gradient = np.exp(features @ weights), 0.0
        for won, lost in permutations(range(min(np.flatnonzero(clicks)[-1] + 2, 4)), 2):
            if clicks[won] > clicks[lost]:
                swapped, (a, b) = slate.copy(), slate[[won, lost]]
                swapped[[won, lost]] = b, a
                rho = page_chance(odds, swapped) / (page_chance(odds, swapped) + page_chance(odds, slate))
                gradient += rho * odds[a] * odds[b] / (odds[a] + odds[b]) ** 2 * (features[a] - features[b])
        assert baselines.pdgd_step(features, odds, slate, clicks) == pytest.approx(gradient, abs=1e-12)
        weights, rate = weights + rate * gradient, rate * 0.99
    assert state.weights == pytest.approx(weights, abs=1e-6)
    assert (
        slate_of(state, visit._replace(request=OFFLINE), 0).tolist()
        == np.argsort(-features @ weights)[:4].tolist()
    )


def test_pdgd_draws_its_pages_by_plackett_luce():
    state, visit, briefing = built({"kind": "pdgd"}, LETOR)
    state.weights[:4], visit = 1.5, visit._replace(candidates=visit.candidates[:3], slots=2)
    odds, pages = np.exp(briefing.vectors[:3] @ state.weights).astype(float), list(permutations(range(3), 2))
    counts = np.bincount([pages.index(tuple(slate_of(state, visit, key))) for key in range(1500)])
    assert stats.chisquare(counts, [1500 * page_chance(odds, list(page)) for page in pages]).pvalue > 1e-3
    assert stats.chisquare(counts).pvalue < 1e-3


def test_dbgd_drafts_teams_and_steps_toward_a_rival_that_wins():
    (state, visit, briefing), rng = built({"kind": "dbgd"}, LETOR), np.random.default_rng(0)
    features, steps, rival_first = briefing.vectors[visit.candidates], 0, 0
    state.weights[:] = rng.normal(0, 0.2, len(state.weights))
    for step in range(100):
        slate, before, rival = slate_of(state, visit, step), state.weights.copy(), state.rival.copy()
        teams = visit.memo[4:8].astype(int)
        assert np.linalg.norm(rival - before) == pytest.approx(1, rel=1e-5)
        assert teams[0] != teams[1]
        assert teams[2] != teams[3]
        for slot, team in enumerate(teams):
            assert slate[slot] == next(
                i for i in np.argsort(-features @ (before, rival)[team]) if i not in slate[:slot]
            )
        slate_of(state, visit._replace(memo=visit.memo.copy()), "a later visit")
        update(state, visit, slate, clicks := 1.0 * (rng.random(4) < 0.4))
        won = clicks[teams == 1].sum() > clicks[teams == 0].sum()
        assert state.weights == pytest.approx(before + 0.01 * won * (rival - before), abs=1e-6)
        steps, rival_first = steps + won, rival_first + teams[0]
    assert steps > 10
    assert 30 < rival_first < 70


def test_ips_ltr_descends_the_weighted_hinge_and_deploys_overnight():
    state, visit, briefing = built({"kind": "ips_ltr", "learning_rate": 0.01, "clip": 3}, LETOR)
    rng, features = np.random.default_rng(0), briefing.vectors[visit.candidates].astype(float)
    weights = np.zeros(features.shape[1])
    for _ in range(30):
        slate = rng.permutation(visit.candidates)[:4]
        update(state, visit._replace(candidates=slate), slate, clicks := 1.0 * (rng.random(4) < 0.3))
        for slot in np.flatnonzero(clicks):
            gaps = features[slate[slot]] - features
            weights += 0.01 * min(slot + 1, 3) * gaps[gaps @ weights < 1].sum(axis=0)
    assert not scores_of(state, visit).any()
    wake(state, Day(1, 5, slate[:0], slate[:0]))
    assert scores_of(state, visit) == pytest.approx(features @ weights, abs=1e-4)


@pytest.mark.parametrize("of", ["exposure", "impact"])
def test_fairco_adds_the_papers_error_term(tmp_path, of):
    group = np.array([0, 0, 1, 1, 1, 2])
    rows = "".join(f"{item},{chance},g{group[item]}\n" for item, chance in enumerate(ATTRACTION))
    (tmp_path / "t.csv").write_text("item_id,attraction,side\n" + rows)
    world = {"kind": "table", "path": tmp_path / "t.csv", "slate": 6}
    (state, visit, _), rng = (
        built({"kind": "fairco", "groups": "side", "of": of}, world),
        np.random.default_rng(0),
    )
    curve, weighted, had = 1 / np.arange(1, 7), np.zeros(6), np.zeros(6)
    for step in range(1, 201):
        slate = slate_of(state, visit, step)
        update(state, visit, slate, clicks := 1.0 * (rng.random(6) < ATTRACTION[slate] * curve))
        weighted[slate] += clicks / curve
        had[slate] += clicks if of == "impact" else curve
    merit, mean = (np.bincount(group, part / 200) / np.bincount(group) for part in (weighted, had))
    error = 200 * ((mean / merit).max() - (mean / merit)[group])
    assert np.ptp(scores_of(state, visit) - (weighted / 200 + 0.01 * error)) < 1e-9


def test_popularity_starts_from_the_history_and_counts_clicks():
    state, visit, briefing = built({"kind": "popularity"}, {"kind": "ratings", "path": "made-up", "slate": 2})
    update(state, visit, np.array([5, 7]), np.array([0.0, 1.0]))
    assert (
        scores_of(state, visit).tolist()
        == np.bincount([*briefing.earlier.candidate, 7], minlength=1000).tolist()
    )


def test_a_factorisation_that_starts_from_the_history_is_ahead_on_the_first_day():
    policies = {start: {"kind": "factorisation", "start": start} for start in ("cold", "log")}
    world = {"kind": "ratings", "path": "made-up"}
    study = {"runs": 4, "days": 1, "world": world, "policies": policies}
    assert slatelab.run(study).summary["cells"][0]["winner"] == "log"


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"kind": "pbm_ts", "examination": [0.5, 1.0]}, "must not rise"),
        ({"kind": "dbgd", "exploit_top": 1}, "nothing may rearrange"),
        ({"kind": "pdgd"}, "pdgd needs features"),
    ],
)
def test_what_cannot_work_is_refused(table, message):
    with pytest.raises(InputError, match=message):
        slatelab.run({"runs": 2, "days": 1, "world": TABLE, "policies": {"p": table}})
