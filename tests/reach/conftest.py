import pytest

from tests.reach.site import Site


@pytest.fixture
async def site():
    async with Site() as started:
        yield started
