"""The progress of a study, in the terminal."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from threading import Timer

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
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
    )
    line, later = bar.add_task("reading", total=None), Timer(_QUIET_SECONDS, bar.start)

    def report(task: str, done: int, total: int) -> None:
        """With a total of 0, the length of the task is not known."""
        nonlocal line
        name = task if done or not total else "compiling"
        if name != bar.tasks[-1].description:
            bar.remove_task(line)
            line = bar.add_task(name, total=total or None)
        bar.update(line, completed=done)

    if is_watched:
        later.start()
    try:
        yield report
    finally:
        if is_watched:
            later.cancel()
            later.join()
        if bar.live.is_started:
            bar.stop()
