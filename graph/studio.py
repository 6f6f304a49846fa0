"""What langgraph.json names. Nothing is opened until the server asks, and no model is loaded until the first run."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from threading import Lock
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph.state import CompiledStateGraph
from langgraph.store.base import BaseStore
from langgraph_sdk.runtime import ServerRuntime

from earmark.environment import default_user, load_tools, setting
from earmark.errors import AccessError, missing_extra
from earmark.graph.configured import graph_for
from earmark.graph.env_file import load_env_file
from earmark.memory import Memory
from earmark.models.chat.choose import ChosenModel, is_model_configured, open_model
from earmark.scenarios.stand_in import stand_in
from earmark.scenarios.tools import TOOLS

try:
    from starlette.applications import Starlette
    from starlette.middleware import Middleware
    from starlette.responses import JSONResponse

    from earmark.graph.dev_server import ThreadList
    from earmark.graph.served_store import ServedStore
except ImportError as error:
    raise missing_extra("studio", "Studio") from error

__all__ = ["agent", "app", "checkpointer", "demo", "server_memory", "store"]

Graph = CompiledStateGraph[Any, Any, Any, Any]


class _Server:
    """What one server process keeps open. Its methods block, so the event loop calls them in a worker thread."""

    def __init__(self) -> None:
        self._opened = ExitStack()
        self._memory: Memory | None = None
        self._holders = 0
        self._model: ChosenModel | None = None
        self._graphs: dict[str, Graph] = {}
        self._outline: Graph | None = None
        # Two locks, so that threads can be read while a model downloads.
        self._opening, self._loading = Lock(), Lock()

    def memory(self) -> Memory:
        with self._opening:
            if self._memory is None:
                # Not left to langgraph.json's "env", which would beat the environment, as it does not for the chat.
                load_env_file()
                self._memory = self._opened.enter_context(Memory.open())
            return self._memory

    def hold(self) -> Memory:
        with self._opening:
            self._holders += 1
        return self.memory()

    def release(self) -> None:
        with self._opening:
            self._holders -= 1
            if not self._holders:
                self._memory = self._model = self._outline = None
                self._graphs.clear()
                self._opened.close()

    def graph(self, name: str, *, to_run: bool) -> Graph:
        """Drawing a graph and reading its threads need no model, so until the first run a stand-in fills its place."""
        memory = self.memory()
        if not to_run:
            self._outline = self._outline or _served(_stand_in(), memory, [])
            return self._graphs.get(name, self._outline)
        with self._loading:
            if name not in self._graphs:
                tools = TOOLS if name == "demo" else load_tools(None)
                self._graphs[name] = _served(self._demo_model() if name == "demo" else self._chosen(), memory, tools)
            return self._graphs[name]

    def _chosen(self) -> ChosenModel:
        self._model = self._model or self._opened.enter_context(open_model())
        return self._model

    def _demo_model(self) -> ChosenModel:
        """The sample tools are the point of this graph, so it never runs on a model that cannot call them."""
        if setting("EARMARK_MODEL") == "stand-in" or not is_model_configured() or self._chosen().small:
            return _stand_in()
        return self._chosen()


_server = _Server()


def _stand_in() -> ChosenModel:
    return ChosenModel(stand_in("\n\n(stand-in model)"), "stand-in")


def _served(model: ChosenModel, memory: Memory, tools: list[Any]) -> Graph:
    return graph_for(model, memory, tools=tools, user=default_user(), served=True)


def server_memory() -> Memory:
    """The memory behind `checkpointer` and `store`, for an application's own `build_graph(..., served=True)`."""
    return _server.memory()


@asynccontextmanager
async def _held() -> AsyncIterator[Memory]:
    try:
        yield await asyncio.to_thread(_server.hold)
    finally:
        await asyncio.to_thread(_server.release)


@asynccontextmanager
async def checkpointer() -> AsyncIterator[BaseCheckpointSaver[str]]:
    async with _held() as memory:
        yield memory.checkpointer


@asynccontextmanager
async def store() -> AsyncIterator[BaseStore]:
    async with _held() as memory:
        yield ServedStore(memory.store)


async def agent(runtime: ServerRuntime[Any]) -> Graph:
    return await asyncio.to_thread(_server.graph, "agent", to_run=runtime.execution_runtime is not None)


async def demo(runtime: ServerRuntime[Any]) -> Graph:
    return await asyncio.to_thread(_server.graph, "demo", to_run=runtime.execution_runtime is not None)


async def _forbidden(request: object, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 403)


app = Starlette(middleware=[Middleware(ThreadList, memory=server_memory)], exception_handlers={AccessError: _forbidden})
