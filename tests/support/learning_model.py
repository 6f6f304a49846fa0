"""A pytest plugin: the real models that learning uses, downloaded once into the user's own cache."""

from importlib import import_module

import pytest

from earmark import Memory
from earmark.learning.local.classifier.sentence_reader import Reader
from earmark.memory import database_of
from local_model import REAL_CACHE, downloaded


@pytest.fixture(scope="session")
def reader():
    reader = Reader(REAL_CACHE)
    downloaded(lambda: import_module("onnxruntime"))
    downloaded(reader.load)
    return reader


@pytest.fixture
def open_learning(reader):
    """Opens a Memory that learns with the models. They are loaded once for all tests."""

    def open_memory(location, **options):
        memory = Memory.open(location, embeddings=None, **options)
        database_of(memory).learners.local.reader = reader
        return memory

    return open_memory


@pytest.fixture
def learning_memory(open_learning, location):
    with open_learning(location) as memory:
        yield memory
