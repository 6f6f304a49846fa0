from contextlib import ExitStack

import pytest

from earmark import Memory


@pytest.fixture
def open_with(location):
    """Opens the test's database with a learner."""
    with ExitStack() as opened:
        yield lambda model, **options: opened.enter_context(
            Memory.open(location, embeddings=None, learner=model, **options)
        )
