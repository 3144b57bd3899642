import pytest

from tests.hf import tiny


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    """A tiny model with a chat template, whose outputs depend strongly on its inputs."""
    folder = tmp_path_factory.mktemp("llama")
    return tiny.save(folder, chat_template=tiny.CHAT, initializer_range=0.3)
