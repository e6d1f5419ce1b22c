"""The command line. Each command is a module here, and one call of the Python API."""

import sys
from contextlib import nullcontext
from importlib import import_module
from io import TextIOWrapper
from pkgutil import iter_modules

import typer

from slatelab.cli.stopping import stopped_by_ctrl_c
from slatelab.errors import InputError, RunError

app = typer.Typer(
    help="Which ranking policy deserves the A/B test, and how sure can we be?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _module in iter_modules(__path__):
    if command := getattr(import_module(f"{__name__}.{_module.name}"), "command", None):
        app.command(_module.name)(command)


def main(arguments: list[str] | None = None) -> None:
    """Exit with 2 on bad input, with 1 where a run or the machine fails, and with 130 on Ctrl-C."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal may lack ± or a letter in a name
    try:
        with stopped_by_ctrl_c() if arguments is None else nullcontext():  # a caller's process is its own
            app(arguments, prog_name="slatelab")
    except (InputError, RunError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
