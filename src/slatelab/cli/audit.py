"""`slatelab audit`."""

from slatelab.cli import options
from slatelab.cli.output import present
from slatelab.cli.reading import Reading, reads_log


@reads_log
def command(log: options.LogFiles, *, reading: Reading, as_json: options.Json = False) -> None:
    """Show what a click log holds, and which questions it can answer."""
    from slatelab.logs.audit import audit
    from slatelab.report.commands import audit_document

    result = audit(log, **reading)
    present(result.to_dict(), lambda: audit_document(result), as_json)
