import pytest

from tests.memory.minds import Minds


@pytest.fixture
def begin(start):
    """Like `start`, with learning on and a script of its own for each of the model's jobs."""
    return lambda *tools, **changes: start(*tools, model=Minds(), **{"learn_facts": True, **changes})


@pytest.fixture(autouse=True)
def prompt_background_jobs(monkeypatch):
    """An idle worker looks for timers, and then for their jobs, twice a second."""
    monkeypatch.setattr("loopline_core.store.queue.SWEEPS_PER_LEASE", 100)
    monkeypatch.setattr("loopline_core.store.queue.WAIT_SECONDS", 0.05)
