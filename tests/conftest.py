import gc
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

import slatelab
from slatelab.cli import main

gc.set_threshold(200_000)  # compiling makes many small objects, and collecting them took a tenth of the time
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


class Exit(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process."""

    def call(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Exit(stop.value.code, *capsys.readouterr())

    return call


@pytest.fixture(scope="session")
def real_logs():
    """The folder of public click logs, which the project may not redistribute."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public click logs are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """The folder of a small sample marketplace."""
    return slatelab.sample(tmp_path_factory.mktemp("shop"), pages=4000)[0].parent


@pytest.fixture(scope="session")
def shop_world(shop):
    files = {"path": "log.parquet", "candidates": "candidates.parquet", "item_features": "items.csv"}
    return {"kind": "log", "visits_per_day": 300} | {key: str(shop / name) for key, name in files.items()}
