"""The inspector's page, in headless Chromium. Any script error, policy violation or outside request fails a test."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from earmark import Memory
from serving import serving

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="package")
def tab():
    """Opening a tab costs more than most tests do, so they share one."""
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        stop = pytest.fail if os.environ.get("EARMARK_TEST_REQUIRE_BROWSER") == "1" else pytest.skip
        stop("there is no chromium on PATH")
    expect.set_options(timeout=15_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS).new_page()


@pytest.fixture
def memory(tmp_path):
    """The page is the same on every backend."""
    with Memory.open(tmp_path / "memory.db", embeddings=None) as opened:
        yield opened


@pytest.fixture
def server(memory):
    return serving(memory, flags="--db m.db --user ana")


@pytest.fixture
def page(tab, server, monkeypatch):
    """The tab, reset, with `goto` taking addresses relative to this test's own server."""
    problems, goto = [], tab.goto
    with server as url:
        listeners = {
            "pageerror": lambda error: problems.append(error),
            "console": lambda line: "Failed to load resource" in line.text or problems.append(line.text),
            "request": lambda request: request.url.startswith((url, "blob:")) or problems.append(request.url),
        }
        for event, listener in listeners.items():
            tab.on(event, listener)
        tab.set_viewport_size({"width": 1280, "height": 720})
        tab.emulate_media(color_scheme="light")
        tab.set_default_timeout(15_000)
        monkeypatch.setattr(tab, "goto", lambda address: goto(url + address))
        yield tab
        for event, listener in listeners.items():
            tab.remove_listener(event, listener)
        tab.unroute_all()
        goto(url + "static/icon.svg")  # It runs no script, so nothing more is asked of this server or stored for it.
        tab.evaluate("sessionStorage.clear()")
    assert problems == []
