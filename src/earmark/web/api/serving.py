"""Runs the server, in this process or in several."""

import logging
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial

import uvicorn
from fastapi import FastAPI
from uvicorn.supervisors import Multiprocess

from earmark.errors import UsageError
from earmark.memory import Memory, database_of
from earmark.models.chat.choose import open_model
from earmark.stores.server import keys
from earmark.web.api.app import server_app

_SHUTDOWN_SECONDS = 300  # For the turns in flight.


@dataclass(frozen=True)
class Settings:
    db: str | None
    model: str | None
    budget: int | None
    rate: int


@contextmanager
def _opened(settings: Settings, notify: Callable[[str], None]) -> Iterator[FastAPI]:
    """The memory closes first, since its learner may be calling the model."""
    logging.basicConfig(format="earmark: %(message)s")  # Before the MCP library sets up its own.
    logging.getLogger("mcp").setLevel(logging.CRITICAL)  # It quotes the requests that it refuses.
    with open_model(settings.model, notify=notify) as chosen, Memory.open(settings.db) as memory:
        with database_of(memory).backend.read() as sql:
            if not keys.every(sql):
                notify("There are no keys yet. Make one with: earmark keys add --user ID")
        yield server_app(memory, chosen, budget=settings.budget, rate=settings.rate)


def _worker_app(settings: Settings) -> FastAPI:
    opened = ExitStack()
    app = opened.enter_context(_opened(settings, lambda notice: None))
    app.router.on_shutdown.append(opened.close)
    return app


def serve(settings: Settings, host: str, port: int, workers: int, notify: Callable[[str], None]) -> None:
    """Until SIGINT or SIGTERM. With several workers it still opens everything once here, to name any fault."""
    configured = partial(
        uvicorn.Config,
        log_config=None,
        access_log=False,  # A URL can hold the name of a page or thread.
        ws="none",
        server_header=False,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        timeout_worker_healthcheck=60,
    )
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (")[0].lower()
        raise UsageError(f"cannot listen on {host}, port {port} ({reason}): choose another --host or --port") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each word of a stream could wait for the last.
    with listener, suppress(KeyboardInterrupt):
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # uvicorn raises it again once it has stopped.
        with _opened(settings, notify) as app:
            name = f"[{host}]" if ":" in host else host
            url = f"http://{name}:{listener.getsockname()[1]}"
            notify(f"Serving at {url}/v1, with the inspector at {url}/. Press Ctrl-C to stop.")
            if workers == 1:
                uvicorn.Server(configured(app)).run([listener])
                return
        config = configured(partial(_worker_app, settings), factory=True, workers=workers)
        Multiprocess(config, sockets=[listener]).run()
