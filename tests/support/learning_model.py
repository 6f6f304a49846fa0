"""A pytest plugin: the real classifier of the local path, downloaded once into the user's own cache."""

from importlib import import_module

import pytest

from earmark import Memory
from earmark.learning.local.classifier.weights import Classifier
from earmark.memory import database_of
from local_model import REAL_CACHE, downloaded


@pytest.fixture(scope="session")
def classifier():
    classifier = Classifier(REAL_CACHE)
    downloaded(lambda: import_module("onnxruntime"))
    downloaded(classifier.encoder.load)
    return classifier


@pytest.fixture
def open_learning(classifier):
    """Opens a Memory that learns with the classifier. It is loaded once for all tests."""

    def open_memory(location, **options):
        memory = Memory.open(location, embeddings=None, **options)
        database_of(memory).learners.local.classifier = classifier
        return memory

    return open_memory


@pytest.fixture
def learning_memory(open_learning, location):
    with open_learning(location) as memory:
        yield memory
