"""The inspector's server, on a loopback port."""

import os
import secrets
import socket
from typing import Self

import uvicorn

from earmark.errors import UsageError
from earmark.memory import Memory
from earmark.web.api.app import rest_app
from earmark.web.inspector.protection import TokenCheck

MAX_BODY = 128 * 1024


class Server:
    """It listens as soon as it is made, so `url` can be opened before `run` begins to answer."""

    def __init__(
        self, memory: Memory, user_id: str, port: int = 0, project: str | None = None, flags: str = ""
    ) -> None:
        """The page opens in `project`, and puts `flags` in the commands that it suggests."""
        if not 0 <= port <= 65535:
            raise UsageError("--port must be from 0 to 65535")
        token, app = secrets.token_urlsafe(24), rest_app(memory, max_body_size=MAX_BODY)
        app.state.launch = {"project": project, "flags": flags}
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            reason = os.strerror(error.errno or 0).lower()
            raise UsageError(f"cannot listen on port {port} ({reason}): choose another, or leave --port out") from error
        port = self._socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}/{token}/"
        config = uvicorn.Config(
            TokenCheck(app, token, port, user_id),
            log_config=None,
            access_log=False,  # It would hold the token.
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=5,
        )
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Answer until `stop` or a signal."""
        self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._socket.close()
