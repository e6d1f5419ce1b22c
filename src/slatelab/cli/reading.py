"""The options of every command that reads a log."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from typing import Annotated, Any

import typer

from slatelab.errors import InputError

Reading = dict[str, Any]  # the options that were given, as keyword arguments for `read_log`


def reads_log(command: Callable[..., None]) -> Callable[..., None]:
    """Puts the options of `_reading` in the place of the command's parameter `reading`."""
    shared, own = signature(_reading).parameters, signature(command)

    @wraps(command)
    def call(**given: Any) -> None:
        reading = _reading(**{name: given.pop(name) for name in shared})
        command(**given, reading=reading)

    parameters = [
        parameter.replace(kind=Parameter.KEYWORD_ONLY)
        for name, ours in own.parameters.items()
        for parameter in (shared.values() if name == "reading" else [ours])
    ]
    call.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
    return call


def _reading(
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=THEIRS", help="Your name for a column. NAME= leaves it out."),
    ] = None,
    events: Annotated[
        str | None, typer.Option(metavar="FILE", help="Clicks and purchases, joined by request id.")
    ] = None,
    event: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=KIND", help="An event name that is a click, purchase or impression."),
    ] = None,
    max_unmatched: Annotated[
        float | None, typer.Option(help="The share of clicks that may match no shown item. [default: 0.05]")
    ] = None,
    first_position: Annotated[
        int | None, typer.Option(metavar="0|1", help="The number of the top position.")
    ] = None,
    decimal: Annotated[
        str | None, typer.Option(metavar=".|,", help="The decimal mark, if ambiguous.")
    ] = None,
    date_order: Annotated[
        str | None, typer.Option(metavar="dmy|mdy", help="How to read 01/02/2024, if ambiguous.")
    ] = None,
) -> Reading:
    options = {
        "columns": column and pairs("--column", column, "item_id=sku"),
        "events": events,
        "event_types": event and pairs("--event", event, "like=click"),
        "max_unmatched": max_unmatched,
        "first_position": first_position,
        "decimal": decimal,
        "date_order": date_order,
    }
    return {name: value for name, value in options.items() if value not in (None, [])}


def pairs(option: str, texts: list[str], example: str) -> dict[str, str]:
    for pair in texts:
        if "=" not in pair:
            raise InputError(f"{option} {pair}: join two names with =, as in {option} {example}")
    return {left.strip(): right.strip() for left, _, right in (pair.partition("=") for pair in texts)}
