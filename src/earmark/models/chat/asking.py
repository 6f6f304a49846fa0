"""Logic that calls a model is written once, as a generator that yields its calls. These run it, sync or async."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable, Generator
from dataclasses import dataclass
from typing import Any, TypeVar

from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.errors import GraphBubbleUp

from earmark.workers import Daemons, in_worker

T = TypeVar("T")
_CANCEL_AGAIN_SECONDS = 0.5


@dataclass(frozen=True)
class Ask:
    """An `internal` call stays out of the message stream."""

    model: Runnable[Any, BaseMessage]
    messages: list[BaseMessage]
    internal: bool = False
    timeout: float | None = None

    @property
    def config(self) -> RunnableConfig | None:
        return {"tags": ["nostream"]} if self.internal else None


# The answer is sent back in; a failure is sent as the exception, for the logic to decide on.
Steps = Generator[Ask, BaseMessage | Exception, T]


def ask(request: Ask) -> BaseMessage:
    if request.timeout is None:
        return request.model.invoke(request.messages, request.config)
    context = contextvars.copy_context()
    call = Daemons().submit(lambda: context.run(request.model.invoke, request.messages, request.config))
    return call.result(request.timeout)


async def aask(request: Ask) -> BaseMessage:
    return await asyncio.wait_for(request.model.ainvoke(request.messages, request.config), request.timeout)


def drive(steps: Steps[T], perform: Callable[[Ask], BaseMessage] = ask) -> T:
    step = _advance(steps, None)
    while isinstance(step, Ask):
        try:
            answer: BaseMessage | Exception = perform(step)
        except GraphBubbleUp:
            raise
        except Exception as error:
            answer = error
        step = _advance(steps, answer)
    return step


async def adrive(steps: Steps[T], perform: Callable[[Ask], Awaitable[BaseMessage]] = aask) -> T:
    """The logic runs in a worker thread, since it uses the database."""
    step: Ask | T = await in_worker(_advance, steps, None)
    while isinstance(step, Ask):
        try:
            answer: BaseMessage | Exception = await _stoppable(perform(step))
        except GraphBubbleUp:
            raise
        except Exception as error:
            answer = error
        step = await in_worker(_advance, steps, answer)
    return step


async def _stoppable(call: Awaitable[T]) -> T:
    """If the caller is cancelled, cancel the call until it ends, so that it does not keep the thread locked.

    Once is not enough: on Python 3.11, a client's `wait_for` drops a cancellation that arrives together with a chunk.
    """
    task = asyncio.ensure_future(call)
    try:
        return await asyncio.shield(task)
    finally:
        while task.cancel():
            await asyncio.wait([task], timeout=_CANCEL_AGAIN_SECONDS)


def _advance(steps: Steps[T], answer: BaseMessage | Exception | None) -> Ask | T:
    try:
        return next(steps) if answer is None else steps.send(answer)
    except StopIteration as done:
        result: T = done.value
        return result
