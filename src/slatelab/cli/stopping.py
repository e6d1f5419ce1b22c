"""Ctrl-C stops every command soon, whatever it is doing.

KeyboardInterrupt alone does not. Native code delays it, a callback from the compiler swallows it, and Python
waits at exit for every thread, even one that is compiling.
"""

import gc
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory
from threading import Event, Thread

_STOPPED = 128 + signal.SIGINT
_PATIENCE = 1.3  # seconds in which a command may end by itself; a study takes one to keep its runs
_QUIET_TRACKER = "ignore:resource_tracker"  # it frees the semaphores of a process that left, and says so


@contextmanager
def stopped_by_ctrl_c() -> Iterator[None]:
    """The watch outlasts the block, so that it covers the wait at exit."""
    pressed = Event()

    def interrupt(*_: object) -> None:
        pressed.set()
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # a background job ignores it
        signal.signal(signal.SIGINT, interrupt)
    signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup)  # written to at once, whereas a handler waits for the main thread
    Thread(target=_watch, args=(signals,), daemon=True).start()
    os.environ["PYTHONWARNINGS"] = ",".join(filter(None, [os.environ.get("PYTHONWARNINGS"), _QUIET_TRACKER]))
    try:
        yield
    except BaseException:
        if pressed.is_set():  # DuckDB, for one, raises an error of its own in its place
            sys.exit(_STOPPED)
        raise


def _watch(signals: int) -> None:
    while signal.SIGINT not in os.read(signals, 64):
        pass
    time.sleep(_PATIENCE)
    try:
        _tidy()
    finally:
        os._exit(_STOPPED)


def _tidy() -> None:
    """What an ordinary exit would have done."""
    sys.setswitchinterval(1e-5)  # or each system call below waits 5 ms for a busy thread
    import psutil

    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.terminate()
    for holder in gc.get_referrers(TemporaryDirectory):
        if type(holder) is TemporaryDirectory:  # every unfinished file is in one
            with suppress(OSError):
                holder.cleanup()
    if sys.stderr.isatty():
        from rich.console import Console

        Console(stderr=True).show_cursor()  # a progress bar hides it
