"""Helpers for tests that talk to a provider's mock through the graph and the middleware."""

import pytest

from earmark import build_graph
from talk import build_agent, config

LONG = "You sell train tickets, and you answer briefly. " * 100

both = pytest.mark.parametrize("build", [build_graph, build_agent], ids=["graph", "middleware"])


def on(*providers):
    return pytest.mark.parametrize("server", providers, indirect=True)


def say(graph, content="Hello.", **place):
    return graph.invoke({"messages": [("user", content)]}, config(**place))


def marks(request):
    return [(block.role, block.mark) for block in request.blocks if block.mark]
