import pytest

from tests.judging.world import fair


@pytest.fixture
def world(server):
    """A mock server whose models answer by their names and whose judge is fair."""
    server.reply = fair
    return server
