"""`slatelab.sample`: the files of a made-up marketplace, to try things on."""

from pathlib import Path

from slatelab.errors import InputError
from slatelab.files import write_table

PAGES = 12_000
_FEWEST, _MOST = 1_000, 2_000_000
_FILES = (
    "log.parquet",
    "candidates.parquet",
    "items.csv",
    "new_model.parquet",
    "test.parquet",
    "test_candidates.parquet",
)


def sample(folder: str | Path, pages: int = PAGES, seed: int = 1) -> list[Path]:
    """Writes a log, its candidates and items, a new model's scores, and the log of an A/B test of that model.

    No file is ever replaced.
    """
    from slatelab.logs.marketplace import Marketplace

    if not _FEWEST <= pages <= _MOST:
        raise InputError(f"pages is {pages:,}; give from {_FEWEST:,} to {_MOST:,}")
    if seed < 0:
        raise InputError(f"seed is {seed}; give 0 or more")
    paths = [Path(folder, name) for name in _FILES]
    for path in filter(Path.exists, paths):
        raise InputError(f"{path} already exists; name another folder")
    shop = Marketplace(seed, pages)
    frames = shop.files() | shop.test_files()
    return [write_table(frames[path.stem], path) for path in paths]
