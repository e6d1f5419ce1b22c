"""Vowpal Wabbit's contextual-bandit logs as dsjson, and the costs that all of its logs hold."""

import numpy as np

from slatelab.errors import InputError
from slatelab.logs.columns import Column
from slatelab.logs.files import File, refuse_past_limit
from slatelab.logs.layouts import Selection, selection
from slatelab.logs.log import Log
from slatelab.logs.sheet import Sheet, blank

PDROP = Column("number", low=0, high=0.9999, blank=0)


def select(file: File) -> Selection | None:
    if "_outcomes" not in file.header and not {"_label_cost", "_label_probability"} <= set(file.header):
        return None
    offered, context, action, index, outcomes = (
        file.cells.get(key, "NULL::VARCHAR")
        for key in ("a", "c", "_label_Action", "_labelIndex", "_outcomes")
    )

    def at(place: str) -> str:
        return _name(f"json_extract({context}, '/_multi/' || ({place}))")

    def by_slot(value: str) -> tuple[str, str]:
        slots = f"""from_json({outcomes}, '["JSON"]')"""
        return "_outcomes", f"to_json(list_transform({slots}, lambda slot: {value}))::VARCHAR"

    names = f"list_transform(json_extract({context}, '$._multi[*]'), lambda entry: {_name('entry')})"
    names = f"""coalesce(nullif({names}, []), from_json({offered}, '["VARCHAR"]'))"""
    chosen: dict[str, str | tuple[str, str]]
    if "_outcomes" not in file.header:
        number = f"coalesce({action}, {offered} ->> '$[0]', (try_cast({index} AS INT) + 1)::VARCHAR)"
        place = f"coalesce(try_cast({index} AS INT), try_cast({number} AS INT) - 1)"  # `_labelIndex` decides
        chosen = {"item_id": ("_labelIndex", f"coalesce({at(place)}, {number})")}
        chosen |= {"cost": "_label_cost", "propensity": "_label_probability"}
    elif "_label_cost" in file.header:
        raise InputError(f"{file.name}: its slates have one cost each, so no item's click is known")
    else:
        number, chance = (f"coalesce(slot ->> '$.{key}[0]', slot ->> '$.{key}')" for key in ("_a", "_p"))
        chosen = {"items": by_slot(f"coalesce({at(number)}, {number})"), "propensity": by_slot(chance)}
        chosen["cost"] = by_slot("slot ->> '$._label_cost'")
    return selection(
        "Vowpal Wabbit dsjson",
        file.cells,
        request_id="EventId",
        timestamp="Timestamp",
        **chosen,
        candidates=("c._multi", f"to_json(list_sort({names}))::VARCHAR"),
        skipped=("_skipLearn", file.cells.get("_skipLearn", "NULL::VARCHAR")),
        dropped=("pdrop", file.cells.get("pdrop", "NULL::VARCHAR")),
    )


def _name(action: str) -> str:
    """SQL for an action's tag, or else its features."""
    return f"coalesce({action} ->> '$._tag', {action} ->> '$.i.id', {action}::VARCHAR)"


def drop_unlabelled(sheet: Sheet) -> None:
    """Rejects the records that Vowpal Wabbit would not learn from."""
    unlabelled = rf"{blank('cost')} AND {blank('propensity')} OR cost SIMILAR TO '\[(null,?)*\]'"
    sheet.reject("no_label", unlabelled, shown=["cost"])
    if "skipped" in sheet.columns:
        sheet.reject("not_shown", "skipped = 'true'")
    sheet.refuse_empty()


def from_costs(sheet: Sheet, cost: np.ndarray) -> dict[str, np.ndarray]:
    """Less is better. The reward is minus the cost, unless a click says all."""
    low, high, notes = cost.min(), cost.max(), sheet.reading.notes
    if np.isin(cost, (-1, 0)).all() or np.isin(cost, (0, 1)).all():
        best = 0 if high > 0 else -1
        notes.append(f"A cost of {best} was read as a click.")
        return {"click": (cost == best).astype(np.int32)}
    bound = 0 if low < 0 <= high or low == high else (low + high) / 2
    notes.append(f"The reward is minus the cost, and a cost below {bound:g} was read as a click.")
    return {"click": (cost < bound).astype(np.int32), "reward": 0 - cost}


def restored(log: Log, pdrop: np.ndarray) -> Log:
    """A page that was kept less often than others stands for several. Its copies count as one user."""
    if pdrop.min() == pdrop.max():
        return log
    weight = (1 - pdrop.min()) / (1 - pdrop)
    refuse_past_limit(log.name, weight @ np.diff(log.starts))
    copies = np.diff(np.floor(np.cumsum(weight) + 0.5), prepend=0).astype(int)
    assert log.reading
    log.reading.notes.append(
        f"By their pdrop, {log.pages:,} records were repeated to stand for {copies.sum():,}."
    )
    users = {
        "user": np.arange(log.pages, dtype=np.int32),
        "user_ids": np.arange(1, log.pages + 1).astype(str).astype(object),
    }
    return log.with_columns(users).take(np.repeat(np.arange(log.pages), copies))
