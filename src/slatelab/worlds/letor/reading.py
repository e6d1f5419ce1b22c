"""Graded documents by query: from an SVMlight file, or made up."""

import gzip
from codecs import BOM_UTF8
from collections.abc import Iterator
from functools import lru_cache
from io import RawIOBase
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from slatelab.engine.random import generator
from slatelab.engine.sources import content_of
from slatelab.errors import InputError
from slatelab.logs.paths import check_size
from slatelab.worlds.contract import MAX_ITEMS

MAX_FEATURES = 5_000
MAX_BYTES = 10_000_000_000
MAX_GRADE = 30


class Graded(NamedTuple):
    """Rows are in the order of their queries."""

    features: sparse.csr_array  # column i is the file's feature i
    grade: np.ndarray
    query_ids: np.ndarray
    sizes: np.ndarray  # by query

    def take(self, queries: np.ndarray) -> "Graded":
        """`queries` marks those to keep."""
        rows = np.repeat(queries, self.sizes)
        return Graded(self.features[rows], self.grade[rows], self.query_ids[queries], self.sizes[queries])


def sizes_file(path: Path) -> Path | None:
    """As LightGBM and XGBoost name it."""
    names = (
        f"{name}.{end}" for name in (path.name, path.name.removesuffix(".gz")) for end in ("query", "group")
    )
    return next(filter(Path.is_file, map(path.with_name, names)), None)


def read_graded(path: Path) -> Graded:
    check_size(path, MAX_BYTES)
    features, grade, query = _parsed(path, content_of(path))
    if len(query) == len(grade):
        order, (query_ids, sizes) = np.argsort(query, kind="stable"), np.unique(query, return_counts=True)
        return Graded(features[order], grade[order], query_ids, sizes)
    if len(query):
        raise InputError(f"{path.name}: only {len(query):,} of its {len(grade):,} rows have a qid")
    if not (beside := sizes_file(path)):
        raise InputError(
            f"{path.name} has no qid, and there is no {path.name.removesuffix('.gz')}.query beside it "
            "with each query's number of rows"
        )
    words = beside.read_text(encoding="utf-8-sig", errors="replace").split()
    if not all(map(str.isdecimal, words)) or sum(map(int, words)) != len(grade):
        raise InputError(
            f"{beside.name} must list whole numbers that add up to {len(grade):,}, the rows of {path.name}"
        )
    sizes = np.array(words, np.int64)
    return Graded(features, grade, np.flatnonzero(sizes) + 1, sizes[sizes > 0])


class _Lines(RawIOBase):
    """A file for scikit-learn's parser, which keeps count and stops at the limits."""

    def __init__(self, path: Path) -> None:
        self.path, self.number = path, 0

    def __iter__(self) -> Iterator[bytes]:
        with (gzip.open if self.path.suffix == ".gz" else open)(self.path, "rb") as file:
            for self.number, line in enumerate(file, 1):
                row = line.removeprefix(BOM_UTF8).partition(b"#")[0]
                if self.number > MAX_ITEMS or row.count(b":") > MAX_FEATURES + 1:
                    raise ValueError(f"the limits are {MAX_ITEMS:,} rows and {MAX_FEATURES:,} features")
                if (grade := row.split(None, 1)) and float(grade[0]) not in range(MAX_GRADE + 1):
                    raise ValueError(
                        f"the grade {grade[0].decode()} is not a whole number from 0 to {MAX_GRADE}"
                    )
                yield row


@lru_cache(maxsize=2)
def _parsed(path: Path, content: object) -> tuple[sparse.csr_array, np.ndarray, np.ndarray]:
    from sklearn.datasets import load_svmlight_file

    lines = _Lines(path)
    try:
        features, grade, query = load_svmlight_file(lines, dtype=np.float32, zero_based=True, query_id=True)
    except (ValueError, OverflowError, OSError, EOFError) as error:
        raise InputError(
            f"{path.name}, line {lines.number:,}: {error}. A row is written as in 2 qid:7 1:0.5 2:0.25"
        ) from None
    if not len(grade) or not np.isfinite(features.data).all():
        raise InputError(f"{path.name} has {'a feature that is not finite' if len(grade) else 'no rows'}")
    return sparse.csr_array(features), grade.astype(np.int64), query


def made_up(seed: int, queries: int = 300, features: int = 40) -> Graded:
    """Grades follow a noisy score that is nearly linear in the features, and high ones are rare."""
    rng = generator(seed, "documents")
    sizes = rng.integers(10, 40, queries)
    values, weights = rng.random((sizes.sum(), features)), rng.laplace(size=features)
    score = values @ weights / np.linalg.norm(weights) + 0.5 * values[:, 0] * values[:, 1]
    score += rng.normal(0, 0.25, len(score))
    grade = np.searchsorted(np.quantile(score, [0.5, 0.8, 0.93, 0.98]), score)
    from_one = np.pad(values, ((0, 0), (1, 0))).astype(np.float32)
    return Graded(sparse.csr_array(from_one), grade, np.arange(1, queries + 1), sizes)
