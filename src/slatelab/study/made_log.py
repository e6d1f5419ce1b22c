"""`[make_log]`: a study that first simulates the log that it is about."""

import atexit
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from slatelab.errors import InputError
from slatelab.study.export import Simulation
from slatelab.study.file.text import StudyText


def with_made_log(text: StudyText, folder: Path | None) -> StudyText:
    """The study with `world.path` set to the log, which is kept in the folder if there is one."""
    if folder is None:
        folder = Path(tempfile.mkdtemp(prefix="slatelab-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    try:
        simulation = Simulation.of(text.table["make_log"])
    except InputError as error:
        raise InputError(f"{text.origin}: make_log: {error}") from error
    name = f"log-{replace(text, table=text.table['make_log']).hash}.parquet"
    path = simulation.write(folder.resolve() / name)
    return replace(text.changed({"world.path": str(path)}), written=text.table)
