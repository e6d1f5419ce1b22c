"""How every command gives its result."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout

from slatelab.report.blocks import Document


def present(data: Mapping[str, object], document: Callable[[], Document], as_json: bool) -> None:
    """Prints the data as JSON and nothing else, or else shows the document."""
    if as_json:
        print(json.dumps(data, allow_nan=False))
    else:
        from slatelab.report.terminal import show

        show(document())


@contextmanager
def output_diverted() -> Iterator[None]:
    """What a plug-in prints, here or in a worker process, goes to standard error."""
    output = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(output, 1)
        os.close(output)
