import pytest

from earmark import Memory


@pytest.fixture
def user(tmp_path):
    with Memory.open(tmp_path / "memory.db", embeddings=None) as memory:
        yield memory.user("ana")
