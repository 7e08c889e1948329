import pytest

from tests.memory.minds import Minds


@pytest.fixture
def begin(start):
    """Like `start`, with learning on and a script of its own for each of the model's jobs."""
    return lambda *tools, **changes: start(*tools, model=Minds(), **{"learn_facts": True, **changes})
