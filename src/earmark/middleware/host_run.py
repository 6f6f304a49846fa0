"""The start and the end of a host agent's run, for which LangChain gives middleware no hook."""

from contextlib import AsyncExitStack
from typing import Any, Self

from langchain_core.callbacks import AsyncCallbackHandler
from langgraph.channels import UntrackedValue
from langgraph.types import Command

from earmark import _langgraph
from earmark.nodes.admission import check_awaited
from earmark.options import options_of


class RunStart(UntrackedValue[None]):
    """A key of the state that holds nothing. LangGraph loads it as each run starts, even one with no step to take."""

    def from_checkpoint(self, checkpoint: None) -> Self:
        if loop := _langgraph.starting_loop():
            given, options = loop.input, options_of(loop.config, served=True)  # Checked before the input is saved.
            if isinstance(given, Command) and given.resume is not None and not (given.goto or loop.is_nested):
                check_awaited(options, given.resume, loop.checkpoint, loop.checkpoint_pending_writes)
            if isinstance(loop.stack, AsyncExitStack):
                loop.manager.handlers = [*loop.manager.handlers, _CleanUp(loop.stack)]
        return super().from_checkpoint(checkpoint)


class _CleanUp(AsyncCallbackHandler):
    """A web server cancels a run again at every await, which skips the clean-up that would cancel its model call.

    LangGraph does shield this callback, so the clean-up is finished here.
    """

    def __init__(self, stack: AsyncExitStack) -> None:
        self._stack = stack

    async def on_chain_error(self, error: BaseException, **details: Any) -> None:
        await self._stack.__aexit__(type(error), error, None)
