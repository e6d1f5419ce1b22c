from importlib.util import find_spec

import pytest


@pytest.fixture
def extra():
    if not find_spec("numba_cuda"):
        pytest.skip('numba-cuda is not installed: pip install ".[cuda]"')


@pytest.fixture
def kernels(extra, monkeypatch):
    """Puts a stand-in in the card's place, and lists the kernels that are launched on it."""
    from tests.cuda import stand_in

    monkeypatch.setattr(
        "slatelab.study.execution.cuda.BATCHES_AT_ONCE", 2
    )  # so that even two runs share their stages
    return stand_in.install(monkeypatch)
