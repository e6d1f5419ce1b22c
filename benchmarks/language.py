"""What a language model knows of real headlines: `python -m benchmarks.language UPWORTHY_FOLDER`.

It needs the extra `llm`, and items.csv.gz, first_half.csv.gz and second_half.csv.gz in that folder.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import expit, xlogy

import slatelab
from benchmarks.timing import row
from slatelab.worlds.log.model.offers import pair_log_odds
from slatelab.worlds.log.settings import LogSettings

READER = "An American adult who browses Facebook and likes moving or surprising stories"


def ratio(top, bottom, test):
    """A ratio of sums, with a 95% interval by test."""
    sums = pd.DataFrame({"top": top, "bottom": bottom}).groupby(np.asarray(test)).sum()
    mean = sums.top.sum() / sums.bottom.sum()
    reach = 1.96 * np.linalg.norm(sums.top - mean * sums.bottom) / sums.bottom.sum()
    return f"{mean:.1%} ({mean - reach:.1%} to {mean + reach:.1%})"


def picks(arms, scores):
    """Among pairs of one test's arms that share an image and differ in headline."""
    arms = arms.assign(rate=arms.clicks / arms.impressions, **scores)
    pairs = arms.merge(arms, on=["query", "image"]).query("rate_x > rate_y and headline_x != headline_y")
    error = np.sqrt(pairs.rate_x / pairs.impressions_x + pairs.rate_y / pairs.impressions_y)
    for title, some in ("all", pairs), ("clear", pairs[pairs.rate_x - pairs.rate_y > 1.96 * error]):
        for name in scores:
            right = (1 + np.sign(some[f"{name}_x"] - some[f"{name}_y"])) / 2
            counts = f"{len(some):,} pairs of {some['query'].nunique():,} tests"
            row(f"{name} picks the better headline, {title}", ratio(right, 1, some["query"]), counts)


def forecast(seen, arms, features, folder):
    """Each arm's attraction at the posterior's peak, in a world fitted to the seen arms."""
    world = {"kind": "log", "path": seen, "candidates": folder / "lists.csv", "incumbent_knows": "query"}
    arms[["query", "item_id"]].to_csv(world["candidates"], index=False)
    if features is not None:
        features.to_csv(world.setdefault("item_features", folder / f"{features.shape[1]}.csv"), index=False)
    fitted = LogSettings.model_validate(world | {"holdout": 0.0}).load().fitted
    design, tables = fitted.specification.design, fitted.evidence.tables
    mean = expit(pair_log_odds(design, fitted.posterior.unknowns.best.effects))
    return pd.Series(mean, tables.item_ids[tables.item].astype(int))[arms.item_id].to_numpy()


def unseen_arms(first, arms, features):
    """One random arm of each test with three or more is hidden from the fit, and scored on all its clicks."""
    large = arms[arms.groupby("query").item_id.transform("size") >= 3]
    hidden = arms.item_id.isin(large.groupby("query").sample(random_state=0).item_id).to_numpy()
    seen, clicks, shown = first[~hidden], arms.clicks[hidden], arms.impressions[hidden]

    def deviance(table):
        with TemporaryDirectory() as folder:
            expected = shown * forecast(seen, arms, table, Path(folder))[hidden]
        expected *= clicks.sum() / expected.sum()  # no log shows the common level of what it never showed
        return 2 * (xlogy(clicks, clicks / expected) - clicks + expected)

    without = deviance(None)
    row("no feature", f"a deviance of {without.mean():.2f} an arm", f"{hidden.sum():,} arms; 1 is noise")
    for name, table in features.items():
        row(
            f"{name}: the error beyond noise falls by",
            ratio(without - deviance(table), without - 1, arms["query"][hidden]),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--judge", default="google/flan-t5-base")
    parser.add_argument("--embedder", default="sentence-transformers/all-mpnet-base-v2")
    options = parser.parse_args()
    items, first, second = (
        pd.read_csv(options.folder / f"{name}.csv.gz") for name in ("items", "first_half", "second_half")
    )
    arms = (
        pd.concat([first, second]).groupby(["query", "item_id"], sort=False).sum().reset_index().merge(items)
    )
    judged = slatelab.judge(arms[items.columns], pd.DataFrame({"description": [READER]}), options.judge).iloc[
        :, :-1
    ]
    embedded = slatelab.embed(arms[items.columns], options.embedder).iloc[:, :-1]
    picks(arms, {"judge": judged.attraction_1, "length": arms.headline.str.len()})
    noise = judged.assign(attraction_1=np.random.default_rng(0).random(len(judged)))
    features = {"noise": noise, "judge": judged, "embedding": embedded, "both": judged.merge(embedded)}
    unseen_arms(first, arms, features)


if __name__ == "__main__":
    main()
