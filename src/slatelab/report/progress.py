"""The progress of a study, in the terminal."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from rich import progress
from rich.console import Console

from slatelab.study.execution.runner import Progress

_QUIET_SECONDS = 1.0


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """On standard error, once the work has proved long, and only where someone is watching."""
    console = Console(stderr=True)
    is_watched = find_spec("ipywidgets") is not None if console.is_jupyter else console.is_terminal
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
    )
    line, start = bar.add_task(""), time.monotonic()

    def report(task: str, done: int, total: int) -> None:
        bar.update(line, description=task if done else "compiling", completed=done, total=total)
        if is_watched and time.monotonic() - start > _QUIET_SECONDS:
            bar.start()

    try:
        yield report
    finally:
        if bar.live.is_started:
            bar.stop()
