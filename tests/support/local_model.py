"""A pytest plugin: real models, downloaded once into the user's own cache."""

import os

import pytest

from earmark.errors import EarmarkError
from earmark.models.local.cache import cache_folder
from earmark.models.local.catalog import cached_gguf, find_local
from earmark.models.local.minilm import MiniLM

# Resolved on import, before any test is given a temporary home.
REAL_CACHE = cache_folder()


def downloaded(fetch):
    """What `fetch` returns. If its model or extra is missing, skip the test, or fail it if models are required."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EARMARK_CACHE", str(REAL_CACHE))
        try:
            return fetch()
        except (EarmarkError, ImportError) as error:
            reason = f"this needs a real model: {error}"
    return (pytest.fail if os.environ.get("EARMARK_TEST_REQUIRE_MODELS") == "1" else pytest.skip)(reason)


@pytest.fixture(scope="session")
def _minilm_files():
    downloaded(lambda: MiniLM().embed_query("Ready?"))


@pytest.fixture
def minilm(_minilm_files, monkeypatch):
    """The default embedder works in this test."""
    monkeypatch.setenv("EARMARK_CACHE", str(REAL_CACHE))


@pytest.fixture(scope="session")
def local_gguf():
    """The model's file. As `--model` or EARMARK_MODEL it works from any home."""
    return downloaded(lambda: cached_gguf(find_local("local:135m"), print))


@pytest.fixture(scope="session")
def local_chat(local_gguf):
    from earmark.models.local.server import serve

    with serve(local_gguf) as (chat, _):
        yield chat
