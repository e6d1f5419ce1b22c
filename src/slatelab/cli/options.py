"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

LogFiles = Annotated[
    list[str],
    typer.Argument(metavar="LOG...", help="A log: files, a folder or a pattern such as 'logs/*.csv'."),
]
Study = Annotated[str, typer.Argument(metavar="STUDY", help="A study file, or a bundled study's name.")]
Changes = Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="Change a key of the study.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]

# Of the commands that take features.
Features = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="A column of the log that a policy may see.")
]
ItemFeatures = Annotated[str | None, typer.Option(metavar="FILE", help="A table of item_id and features.")]
CandidateLists = Annotated[
    str | None, typer.Option(metavar="FILE", help="What may be shown: item_id, by request_id or query.")
]
UserFeatures = Annotated[str | None, typer.Option(metavar="FILE", help="A table of user_id and features.")]

# Of the commands that score a policy on a log.
Reward = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="What to count: click, purchase, revenue, margin or reward."),
]
Propensities = Annotated[
    str | None,
    typer.Option(
        metavar="auto|logged|estimated|uniform", help="Where the propensities come from. [default: auto]"
    ),
]
Candidates = Annotated[
    str | None,
    typer.Option(
        metavar="query|page|FILE", help="Choose from a query's items, each page's own, or a table's lists."
    ),
]
Clip = Annotated[float | None, typer.Option(help="The largest weight in clipped IPS. [default: sqrt(rows)]")]
Items = Annotated[str, typer.Argument(metavar="ITEMS", help="A table of item_id and text.")]
ModelName = Annotated[
    str, typer.Option(metavar="NAME", help="A Hugging Face name, a folder, or the server's name.")
]
TableOut = Annotated[Path, typer.Option(metavar="FILE", help="The table to write: .csv or .parquet.")]
TextColumns = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="A column of text. [default: title and the like]")
]
Address = Annotated[
    str | None, typer.Option(metavar="URL", help="An OpenAI-compatible server, which is sent the texts.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only print the number of calls.")]
