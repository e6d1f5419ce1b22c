"""Regression-EM: position bias from items that look alike (Wang et al., 2018).

A click needs examination, which depends on position, and attraction, which is logistic in the item's
features. The E-step gives each impression's chance of having had either. Plain EM then crawls where
position and item are confounded, so its residuals, which are the exact gradient, drive L-BFGS instead.
"""

from collections.abc import Mapping

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array, hstack
from scipy.special import expit

from slatelab.errors import InputError
from slatelab.estimate.features import design
from slatelab.estimate.optimise import minimise
from slatelab.estimate.position.examination import Curve, Unidentified, cells_of, scatter
from slatelab.logs.log import Log
from slatelab.logs.paths import Source
from slatelab.logs.positions import CONFOUNDED, HINT, Cells
from slatelab.logs.table import log_column, read_table

_RIDGE = 0.1
_LEAST_ITEMS = 5  # at a position; fewer cannot show how far items stray from their features


def read_features(source: Source, log: Log) -> dict[str, np.ndarray]:
    """A table with `item_id`, perhaps `query`, and features, as columns by the log's pairs."""
    import pandas as pd

    schema = {"item_id": log_column("item_id"), "query": log_column("query", required=False)}
    table, pairs = read_table(source, schema, others=True), log.pairs()
    if not table.others:
        raise InputError(f"{table.name} has no column beside its ids; add the items' features")
    ids = {"query": log.query_ids[pairs.query], "item_id": log.item_ids[pairs.item]}
    keys = [key for key in ids if key in table]
    table.refuse_repeats(*keys)
    theirs, ours = (pd.MultiIndex.from_arrays([columns[key] for key in keys]) for columns in (table, ids))
    row = theirs.get_indexer(ours)
    if (row < 0).any():
        lacking = ", ".join(f"{key} {ids[key][row.argmin()]!r}" for key in keys)
        raise InputError(f"{table.name} has no row for {lacking} of {log.name}; add one, blank if need be")
    return {name: values[row] for name, values in table.others.items()}


def regression_em(log: Log, features: Mapping[str, np.ndarray]) -> Curve:
    """`features` are by pair. Right only if the logger knew no more about the items than they tell."""
    cells, top = cells_of(log, log.pairs().of_row), int(log.position.min())
    inputs = np.column_stack([np.ones(len(log.pairs().item)), design(features)])
    slots, ones = int(cells.position.max()) + 1, np.ones(len(cells.position))
    known = (np.bincount(cells.position, cells.shown > 0) >= _LEAST_ITEMS) & (
        np.bincount(cells.position, cells.clicks) > 0
    )
    if not known[top] or known.sum() < 2 or len(inputs) < 4 * inputs.shape[1]:
        raise Unidentified(f"{CONFOUNDED}: too few items were shown to learn from their features; {HINT}")
    at = csr_array((ones, cells.position, np.arange(len(ones) + 1)), (len(ones), slots))
    _require_variation(at[:, known], inputs[cells.stratum], cells.shown * known[cells.position])

    def predict(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        attraction = expit(np.einsum("pf,f->p", inputs, parameters[slots:]))[cells.stratum]
        return attraction, (np.exp(parameters[:slots])[cells.position] * attraction).clip(1e-12, 1 - 1e-12)

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        attraction, rate = predict(parameters)
        skips, weights = cells.shown - cells.clicks, parameters[slots:]
        attracted = cells.clicks + skips * (attraction - rate) / (1 - rate)
        unexplained = np.bincount(cells.stratum, attracted - cells.shown * attraction, len(inputs))
        by_position = np.bincount(cells.position, (cells.clicks - cells.shown * rate) / (1 - rate))
        gradient = np.concatenate([by_position, np.einsum("p,pf->f", unexplained, inputs) - _RIDGE * weights])
        likelihood = (
            cells.clicks * np.log(rate) + skips * np.log1p(-rate)
        ).sum() - _RIDGE * weights @ weights / 2
        return -likelihood / cells.clicks.sum(), -gradient / cells.clicks.sum()

    rates = (np.bincount(cells.position, cells.clicks) + 0.5) / (np.bincount(cells.position, cells.shown) + 1)
    start = np.concatenate([np.log(rates / max(rates.max(), 0.5)), np.zeros(inputs.shape[1])])
    bounds = [(-30, 0)] * slots + [(None, None)] * inputs.shape[1]
    fitted = minimise(loss, start, bounds, ftol=1e-12, gtol=1e-7)

    attraction, rate = predict(fitted)
    loadings = hstack([at, csr_array(inputs[cells.stratum] * (1 - attraction)[:, None])], format="csr")
    covariance, units = _covariance(log, cells, loadings, rate, top)
    return Curve(np.where(known, np.exp(fitted[:slots] - fitted[top]), np.nan), covariance, units)


def _covariance(
    log: Log, cells: Cells, loadings: csr_array, rate: np.ndarray, top: int
) -> tuple[np.ndarray, int]:
    """By user or by item, whichever is wider: an item's rows all stray from its features together."""
    slots, items = int(cells.position.max()) + 1, int(cells.stratum.max()) + 1
    information = (loadings.T @ (loadings * (cells.shown * rate / (1 - rate))[:, None])).toarray()
    inverse = np.linalg.inv(information + _RIDGE * np.eye(len(information)))
    contrast = inverse[:slots] - inverse[top]
    by_user, users = scatter(log, cells, rate, loadings, 1 / (1 - rate))
    errors = (cells.clicks - cells.shown * rate) / (1 - rate)
    scores = csr_array((errors, (cells.stratum, np.arange(len(rate))))) @ loadings
    by_item = (scores.T @ scores).toarray() * items / max(items - len(information), items / 4)
    variances = (np.diag(contrast @ squares @ contrast.T) for squares in (by_user, by_item))
    return np.diag(np.maximum(*variances)), min(users, items)


def _require_variation(at: csr_array, inputs: np.ndarray, shown: np.ndarray) -> None:
    """Refuse where the features foretell the position: the fit could then give either the credit."""
    root = np.sqrt(shown)[:, None]
    counts = at.T @ shown
    shared = at.T @ (inputs * shown[:, None])
    explained = shared @ np.linalg.pinv((inputs * root).T @ (inputs * root), hermitian=True) @ shared.T
    if eigh(explained, np.diag(counts), eigvals_only=True)[-2] > 0.99:  # the largest is the intercept's
        raise Unidentified(f"{CONFOUNDED}: the features all but decide each item's position; {HINT}")
