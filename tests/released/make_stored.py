"""Wrote `stored/` from made-up data. It is a record: run it only with slatelab at cff4102, in that folder."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import slatelab

rng = np.random.default_rng(0)
pages, attraction, examination = 1500, np.linspace(0.05, 0.6, 8), np.array([1, 0.6, 0.3])
slates = rng.permuted(np.tile(np.arange(8), (pages, 1)), axis=1)[:, :3]
log = {
    "request_id": np.repeat(np.arange(pages), 3),
    "item_id": [f"item{item}" for item in slates.ravel()],
    "position": np.tile([1, 2, 3], pages),
    "click": (rng.random(slates.shape) < attraction[slates] * examination).ravel().astype(int),
}
fit = slatelab.fit(pd.DataFrame(log), "pbm", save="world.npz")
slatelab.run("study.toml", out="result", workers=1)
Path("result/report.html").write_text(
    "Made by slatelab 0.1.0. The rest of the report is left out, for its size.\n"
)

contexts, weights = rng.normal(size=(90, 4)).round(2), rng.normal(size=(4, 3))
rewards = (contexts @ weights + rng.normal(size=(90, 3))).round(2)
policy = slatelab.LinearThompson(arms=3, features=4, seed=5)
policy.replay(contexts[:30], rewards[:30])
policy.save("policy.npz")
means, errors = policy.predict(contexts[30])
selected = policy.select(contexts[30:])
values = {
    "world": {"pages": [fit.train.pages, fit.held_out.pages], "clicks": int(log["click"].sum())},
    "contexts": contexts[30:].tolist(),
    "rewards": rewards[30:].tolist(),
    "means": means.tolist(),
    "errors": errors.tolist(),
    "selected": selected.tolist(),
    "replayed": policy.replay(contexts[30:], rewards[30:]).tolist(),
}
Path("values.json").write_text(json.dumps(values) + "\n")
