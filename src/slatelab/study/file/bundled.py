"""The studies that come with the package."""

import tomllib
from pathlib import Path

from slatelab.errors import InputError, unknown


def bundled_files() -> dict[str, Path]:
    return {file.stem: file for file in sorted((Path(__file__).parents[2] / "studies").glob("*.toml"))}


def bundled_text(name: str) -> str:
    if name not in bundled_files():
        raise InputError(unknown("bundled study", name, bundled_files()))
    return bundled_files()[name].read_text(encoding="utf-8")


def bundled_studies() -> dict[str, str]:
    """Each bundled study's name, and the question that it asks."""
    return {name: tomllib.loads(bundled_text(name)).get("question", "") for name in bundled_files()}
