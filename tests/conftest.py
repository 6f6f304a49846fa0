import gc
import os
import re
import runpy
import signal
from pathlib import Path

import pytest

from earmark import Memory

pytest_plugins = ["local_model", "learning_model", "postgres_server", "chat_setup"]

# Models are downloaded once, into the real cache, though every test has a home of its own.
_HUB_CACHE = os.environ.get("HF_HOME") or os.path.expanduser("~/.cache/huggingface")  # noqa: PTH111
_SETTINGS = ("OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "OLLAMA_", "EARMARK_", "XDG_")
_STARTUP = Path(__file__).parent / "support" / "startup"


def pytest_configure():
    runpy.run_path(str(_STARTUP / "sitecustomize.py"))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(_STARTUP)]))
    # A shell's background job ignores SIGINT, and the processes that tests interrupt would inherit that.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    gc.freeze()  # Each full collection would otherwise look through all the imported modules.


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """Skip a file that imports an extra which is not installed: some have no wheel for some machines."""
    report = yield
    if report.failed and (missing := re.search(r"No module named '(gguf|mcp|psycopg)'", str(report.longrepr))):
        report.outcome, report.longrepr = "skipped", (str(collector.path), 1, f"{missing[1]} is not installed")
    return report


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(_SETTINGS) and not name.startswith("EARMARK_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("HF_HOME", _HUB_CACHE)
    monkeypatch.setenv("EARMARK_LEARNING", "rules")  # On the local path, tests that want the classifier ask for it.
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    return folder


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    """A new, empty database. A test that uses this is part of the contract that every backend keeps."""
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else str(tmp_path / "memory.db")


@pytest.fixture
def memory(request, location):
    """As by default, a model reads its messages: a stand-in, unless the test is marked `local_path`."""
    from stand_in_learner import learner

    reader = "auto" if request.node.get_closest_marker("local_path") else learner()
    with Memory.open(location, embeddings=None, learner=reader) as opened:
        yield opened
