import pytest

from tests.support.minds import begin  # noqa: F401
from tests.support.timers import prompt_timers  # noqa: F401


@pytest.fixture
def small(begin):  # noqa: F811
    """A system whose model takes 20,000 characters, with no tools but the test's."""

    async def small_system(*tools, **changes):
        system = await begin(*tools, **changes)
        for name in set(system.runtime.toolbox._tools) - {each.__name__ for each in tools}:
            system.runtime.toolbox.remove(name)
        system.model.budget = 20_000
        return system

    return small_system
