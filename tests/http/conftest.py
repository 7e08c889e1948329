import pytest

from loopline import tool
from tests.support.api import serve

__all__ = ["serve"]


@pytest.fixture
def done():
    return []


@pytest.fixture
def restart(done):
    @tool(effect="sensitive")
    def restart(name: str) -> str:
        """Restart a service."""
        done.append(name)
        return f"restarted {name}"

    return restart
