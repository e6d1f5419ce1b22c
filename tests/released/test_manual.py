"""The examples of the manual at cff4102 still run. `manual/` holds each page's example blocks, unchanged."""

from pathlib import Path

import pytest

from tests import test_docs

RELEASED = sorted(Path(__file__).with_name("manual").glob("*.txt"))


def examples(page):
    return [block for block in test_docs.blocks(page) if test_docs.is_example(*block)]


def test_the_released_pages_are_all_here():
    assert len(RELEASED) == 15
    assert all(map(examples, RELEASED))


@pytest.mark.parametrize("page", RELEASED, ids=lambda page: page.stem)
def test_released_examples_run(page, tmp_path, monkeypatch, cli):
    if examples(page) in map(examples, test_docs.PAGES):
        pytest.skip("today's page has the same examples, and test_docs.py runs them")
    test_docs.test_examples_run(page, tmp_path, monkeypatch, cli)
