"""The real server on a loopback port, in an OS thread. A scripted stand-in plays the model, behind its real client."""

import socket
import threading
from contextlib import contextmanager

import httpx
import pytest
import uvicorn

from earmark.memory import database_of
from earmark.stores.server import keys
from earmark.web.api.app import server_app


class Served:
    def __init__(self, memory, app, url):
        self.memory, self.app, self.url = memory, app, url
        self.http = httpx.Client(base_url=url, trust_env=False, verify=False)

    def key(self, user):
        with database_of(self.memory).backend.write("") as sql:
            return keys.add(sql, user, "", 0)

    def caller(self, user="ana", **headers):
        headers["Authorization"] = f"Bearer {self.key(user)}"
        return httpx.Client(base_url=f"{self.url}/v1", headers=headers, trust_env=False, verify=False)


@pytest.fixture
def serve():
    @contextmanager
    def serving(memory, rate=1000):
        app = server_app(memory, rate=rate)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, ws="none"))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            thread = threading.Thread(target=server.run, args=[[listener]])
            thread.start()
            try:
                yield Served(memory, app, f"http://127.0.0.1:{listener.getsockname()[1]}")
            finally:
                server.should_exit = True
                thread.join()

    return serving


@pytest.fixture
def served(serve, memory):
    with serve(memory) as running:
        yield running
