"""The choices that reading a log can need."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, field_validator

from slatelab.logs.matching import MAX_UNMATCHED
from slatelab.logs.sources import StudyLog, readable
from slatelab.settings import Probability, Settings, validated


class ReadOptions(Settings):
    """How to read a log. Most logs need none of these."""

    columns: dict[str, str] = Field(default_factory=dict)
    """Your name for each column that is not recognised, as in `item_id = "sku"`. It may be a path into nested
    data, as in "user.id", or a list of columns that make one key. "" leaves a column out."""

    events: StudyLog | None = None
    """Separate files of clicks and purchases, joined to the shown items by request id and item id."""

    event_types: dict[str, Literal["impression", "click", "purchase", "other"]] = Field(default_factory=dict)
    """What each event name stands for, where it is not recognised, as in `like = "click"`."""

    context: list[str] = Field(default_factory=list)
    """Further columns to load for reward models, numbers or categories. `*` matches any text."""

    max_unmatched: Probability = MAX_UNMATCHED
    """The share of clicks that may match no shown item, and of pages that a side table may lack. Raising it
    also states that ids which differ only in letter case, spaces or zeros are meant to."""

    first_position: Literal[0, 1] | None = None
    """The number of the top position. By default it is 0 if the log has a position 0, and otherwise 1."""

    decimal: Literal[".", ","] | None = None
    """The decimal mark, for a file in which a number such as 1,234 could be read in two ways."""

    date_order: Literal["dmy", "mdy"] | None = None
    """Whether the day or the month comes first, for a file in which 01/02/2024 could be either."""

    max_request_ids: int = Field(default=2_000_000, ge=0)
    """A log with more pages than this does not keep its request ids in memory. No estimate needs them."""

    @field_validator("columns", mode="before")
    @classmethod
    def _keys_as_text(cls, columns: object) -> object:
        if not isinstance(columns, Mapping):
            return columns
        return {k: "+".join(map(str, v)) if isinstance(v, list | tuple) else v for k, v in columns.items()}

    @classmethod
    def checked(cls, **options: object) -> Self:
        """These options, or an InputError that names the wrong one. None stands for the default."""
        return validated(cls, {name: value for name, value in options.items() if value is not None})

    def read_options(self) -> dict[str, Any]:
        """The keyword arguments for `read_log`, without the fields of a subclass."""
        options = {name: value for name, value in self if name in ReadOptions.model_fields}
        return options | {"events": self.events and readable(self.events)}
