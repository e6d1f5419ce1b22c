"""How an error names a reading option, for the command line and for a study file."""

import json


def option(key: str, *values: object) -> str:
    """A key of `ReadOptions`, with the values to choose from."""
    flags = " or ".join(f"--{key.replace('_', '-')} {value}" for value in values)
    return f"{flags} (in a study file, {key} = {' or '.join(map(json.dumps, values))})"


def column_option(ours: str, theirs: str = "") -> str:
    return f'--column {ours}={theirs} (in a study file, {ours} = "{theirs}" under columns)'


def event_option(name: str, kind: str) -> str:
    return f'--event {name}={kind} (in a study file, {name} = "{kind}" under event_types)'
