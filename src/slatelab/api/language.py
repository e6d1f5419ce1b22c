"""`slatelab.judge` and `slatelab.embed`: from the texts of items to a table."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from slatelab.errors import InputError, RunError
from slatelab.files import TABLE_SUFFIXES, check_suffix, write_table
from slatelab.language.asking import ask, check_calls
from slatelab.language.contract import model_of
from slatelab.language.texts import read_items, read_personas
from slatelab.logs.outputs import guard, table_mark
from slatelab.logs.paths import Source
from slatelab.report.progress import progress_bar

JUDGED_BY, EMBEDDED_BY = "judged_by", "embedded_by"  # columns that name the model, and mark the files
_MOST_UNANSWERED = 0.02


def judge(
    items: Source,
    personas: Source,
    model: str,
    out: str | Path | None = None,
    *,
    text: Sequence[str] = (),
    address: str | None = None,
    dry_run: bool = False,
) -> pd.DataFrame | None:
    """Asks a model how likely each persona is to click each item: a column `attraction_NAME` for each.

    Args:
        items: A table of `item_id`, text, and perhaps `query`.
        personas: A table of `persona` and `description`.
        model: A Hugging Face name or a folder, or with `address`, the server's name for it.
        out: A .csv or .parquet file for the table.
        text: The columns that hold an item's text. Left out, those with usual names, such as `title`.
        address: That of an OpenAI-compatible server, which is sent the texts.
        dry_run: Only print the number of calls.
    """
    _check_out(out, JUDGED_BY, items, personas)
    (keys, texts), people = read_items(items, _listed(text)), read_personas(personas)
    check_calls(len(texts) * len(people))
    shown = list(zip(keys.get("query", [""] * len(texts)), texts, strict=True))
    situations = [situation(person, *item) for person in people.values() for item in shown]
    asked = model_of(model, address)
    with progress_bar() as progress:
        if (answers := ask(asked.chances, asked.identity, situations, progress, dry_run)) is None:
            return None
    if (unanswered := np.isnan(answers)).mean() > _MOST_UNANSWERED:
        raise RunError(
            f"{model} gave no number from 0 to 100 for {unanswered.sum():,} of {len(answers):,} calls. The "
            "other answers are kept; ask again, or choose another model"
        )
    by_persona = zip(people, answers.reshape(len(people), -1).round(6), strict=True)
    return _saved(keys | {f"attraction_{name}": row for name, row in by_persona}, JUDGED_BY, model, out)


def embed(
    items: Source,
    model: str,
    out: str | Path | None = None,
    *,
    dimensions: int = 16,
    text: Sequence[str] = (),
    address: str | None = None,
    dry_run: bool = False,
) -> pd.DataFrame | None:
    """The principal components of the items' embeddings, as `text_1` and on. The rest is as for `judge`."""
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import normalize

    _check_out(out, EMBEDDED_BY, items)
    keys, texts = read_items(items, _listed(text))
    if dimensions < 1 or len(set(texts)) < 2:
        raise InputError("embedding needs 1 dimension or more, and at least two different texts")
    check_calls(len(texts))
    asked = model_of(model, address)
    with progress_bar() as progress:
        if (vectors := ask(asked.vectors, asked.identity, texts, progress, dry_run)) is None:
            return None
    if not np.isfinite(vectors).all():
        raise RunError(f"{model} gave an embedding that is not finite")
    count = min(dimensions, len(set(texts)) - 1, vectors.shape[1])
    components = PCA(count, random_state=0).fit_transform(normalize(vectors)).round(6)
    return _saved(keys | {f"text_{n}": one for n, one in enumerate(components.T, 1)}, EMBEDDED_BY, model, out)


def situation(persona: str, query: str, text: str) -> str:
    """Each text is a JSON string on a line of its own, so none can end its quotation."""
    lines = {"A person is described as": persona, "They search for": query, "A website shows them": text}
    return "\n".join(f"{label}: {json.dumps(one, ensure_ascii=False)}" for label, one in lines.items() if one)


def _listed(columns: Sequence[str]) -> Sequence[str]:
    return [columns] if isinstance(columns, str) else columns


def _check_out(out: str | Path | None, mark: str, *inputs: Source) -> None:
    if out is not None:
        check_suffix(Path(out), *TABLE_SUFFIXES)
        guard(Path(out), table_mark(mark), inputs)


def _saved(columns: dict[str, np.ndarray], mark: str, model: str, out: str | Path | None) -> pd.DataFrame:
    table = pd.DataFrame(columns | {mark: model})
    if out is not None:
        write_table(table, out)
    return table
