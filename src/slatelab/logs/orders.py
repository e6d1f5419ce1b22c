"""Counts an order once, however often it was sent."""

import numpy as np

from slatelab.logs.ids import fingerprints
from slatelab.logs.sheet import Sheet
from slatelab.logs.values import NOTHING

_NO_ID = f"({NOTHING}, '-1', 'undefined', 'unknown')"


def has_order_id(sheet: Sheet) -> np.ndarray:
    """By row. A placeholder is no id, and 0 is one unless the orders are numbered from it."""
    zero = "true" if sheet.any("order_id = '1'") else "order_id <> '0'"
    return sheet.array(f"lower(trim(coalesce(order_id, ''))) NOT IN {_NO_ID} AND {zero}")


def sent_again(sheet: Sheet, counted: np.ndarray, alike_too: bool) -> np.ndarray:
    """By row: whether an earlier one that is `counted` has its order, item and revenue.

    With `alike_too`, a row without an order id repeats one that is the same in every column.
    """
    import pandas as pd

    whole = "hash(" + ", ".join(f'"{name}"' for name in sheet.columns) + ")"
    key = sheet.array(whole if alike_too else "rowid::UBIGINT")
    if sheet.filled("order_id"):
        amount = "hash(coalesce(try_cast(revenue AS DOUBLE)::VARCHAR, revenue))"
        parts = [fingerprints(sheet, "order_id"), fingerprints(sheet, "item_id")]
        parts += [sheet.array(amount)] if "revenue" in sheet.columns else []
        line = pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(parts))), index=False).to_numpy()
        key = np.where(has_order_id(sheet), line, key)
    again = np.zeros(len(key), bool)
    again[counted] = pd.Index(key[counted]).duplicated()
    return again
