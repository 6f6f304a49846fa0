"""Earmark's memory for an agent made with LangChain's `create_agent`."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Annotated, Any, Literal, NotRequired

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage, SystemMessage, ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command

from earmark.core.budget import Budget
from earmark.core.errors import AccessError, UsageError, missing_extra
from earmark.core.ids import checked_name
from earmark.core.records import Json
from earmark.core.results import describe_error, error_result
from earmark.service import calls, hosted, results, steps
from earmark.service.assistant import Assistant
from earmark.service.calls import Call
from earmark.service.hosted_locks import HostedLocks, Run
from earmark.service.memory import Memory, services_of
from earmark.service.options import Options, make_assistant
from earmark.service.tools import make_memory_tools
from earmark.service.turns import ToolContext, running_tool

try:
    from langchain.agents.middleware.types import (
        AgentMiddleware,
        AgentState,
        ExtendedModelResponse,
        ModelRequest,
        ModelResponse,
        OmitFromInput,
        ToolCallRequest,
    )
except ImportError as error:
    raise missing_extra("middleware", "earmark.middleware") from error

__all__ = ["MemoryMiddleware"]

_Request = ModelRequest[Any]
_Response = ModelResponse[Any]
_Result = ToolMessage | Command[Any]


class _State(AgentState[Any]):
    task: NotRequired[dict[str, Any]]
    pins: NotRequired[list[str]]
    summary: NotRequired[Annotated[str, OmitFromInput]]
    preferences: NotRequired[Annotated[dict[str, Any], OmitFromInput]]
    receipt: NotRequired[Annotated[dict[str, Any], OmitFromInput]]
    system: NotRequired[Annotated[list[str], OmitFromInput]]
    cursor: NotRequired[Annotated[dict[str, int], OmitFromInput]]


_KEYS = _State.__annotations__.keys() - AgentState.__annotations__.keys()


class MemoryMiddleware(AgentMiddleware[_State, Any, Any]):
    """List it after any middleware that adds to the prompt or the tools, so that the budget covers those too.

    The options are those of `build_graph`.
    """

    state_schema = _State

    def __init__(
        self,
        memory: Memory,
        *,
        budget: Budget | None = None,
        summarizer: BaseChatModel | Literal["extractive"] | None = None,
        default_user: str | None = None,
        memory_tools: bool = True,
        recall: bool = True,
        max_tool_rounds: int = 25,
        summary_timeout: float = 60,
    ) -> None:
        self._services = services_of(memory)
        self._options = Options(budget or Budget(), summarizer, summary_timeout, recall, memory_tools, max_tool_rounds)
        self._default_user = None if default_user is None else checked_name(default_user, "default_user")
        self._services.default_users.add(self._default_user)
        memory._checkpointer.checks_owners = True
        self._locks = HostedLocks(self._services.locks)
        self._latest: tuple[_Request, Assistant] | None = None
        self.tools = make_memory_tools() if memory_tools else []

    def _assistant(self, request: _Request) -> Assistant:
        """The host may change its model, tools or prompt on any call."""
        if self._latest:
            last, assistant = self._latest
            same = last.model is request.model and last.system_message == request.system_message
            if same and list(map(id, last.tools)) == list(map(id, request.tools)):
                return assistant
        schemas = [convert_to_openai_tool(tool) for tool in request.tools]
        schemas += [spec.json_schema for spec in getattr(request.response_format, "schema_specs", ())]
        instructions = request.system_prompt or ""
        assistant = make_assistant(self._services, request.model, request.model, schemas, instructions, self._options)
        self._latest = request.override(messages=[], state={"messages": []}), assistant
        return assistant

    def wrap_model_call(
        self, request: _Request, handler: Callable[[_Request], _Response]
    ) -> ExtendedModelResponse[Any]:
        responses: list[_Response] = []

        def perform(ask: steps.Ask) -> BaseMessage:
            if ask.internal:
                return steps.ask(ask)
            responses.append(handler(_with_messages(request, ask.messages)))
            return responses[-1].result[0]

        with self._locks.step(*_place()) as run:
            return steps.run(self._model_step(run, request, responses), perform)

    async def awrap_model_call(
        self, request: _Request, handler: Callable[[_Request], Awaitable[_Response]]
    ) -> ExtendedModelResponse[Any]:
        responses: list[_Response] = []

        async def perform(ask: steps.Ask) -> BaseMessage:
            if ask.internal:
                return await steps.aask(ask)
            responses.append(await handler(_with_messages(request, ask.messages)))
            return responses[-1].result[0]

        async with self._locks.astep(*_place()) as run:
            return await steps.arun(self._model_step(run, request, responses), perform)

    def _model_step(
        self, run: Run, request: _Request, responses: list[_Response]
    ) -> steps.Steps[ExtendedModelResponse[Any]]:
        given: Json = dict(request.state)
        try:
            call, assistant = self._call(run, given), self._assistant(request)
            hosted.check_input(assistant, call, given)
        except (AccessError, UsageError) as error:
            # A step that raises cannot change the state. This one takes the input out; the run's last step raises.
            run.refusal = error
            return _response(given, given | hosted.without_input(self._services, run.thread_id, given), [])
        state = given
        if not run.begun:
            run.begun = True
            travel = bool(get_config().get("metadata", {}).get("checkpoint_id"))
            state = given | hosted.caught_up(
                self._services, call, given, own_checkpointer=_saved_here(), time_travel=travel
            )
        hosted.withdraw(self._services, call, given, run.reply_id)
        state, reply = yield from hosted.turn(assistant, call, state, given["messages"], request.messages)
        run.reply_id = reply.id if reply else None
        last = responses[-1] if responses else ModelResponse([])
        return _response(given, state, [reply, *last.result[1:]] if reply else [], last.structured_response)

    def _call(self, run: Run, state: Mapping[str, Any]) -> Call:
        return hosted.admit(self._services, _options(), self._default_user, run.lease, state)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result]) -> Any:
        with (
            self._locks.step(*_place()) as run,
            running_tool(ToolContext(self._services, self._call(run, request.state), request.state)),
        ):
            try:
                output = results.settled(request.tool_call) or handler(request)
            except Exception as error:
                output = _failed(request, error)
            return results.kept(request.tool_call, output)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Result]]
    ) -> Any:
        async with self._locks.astep(*_place()) as run:
            call = await asyncio.to_thread(self._call, run, request.state)
            with running_tool(ToolContext(self._services, call, request.state)):
                try:
                    output = await asyncio.to_thread(results.settled, request.tool_call) or await handler(request)
                except Exception as error:
                    output = _failed(request, error)
                return await asyncio.to_thread(results.kept, request.tool_call, output)

    def after_agent(self, state: _State, runtime: object) -> None:
        with self._locks.step(*_place()) as run:
            self._finish(run, state)

    async def aafter_agent(self, state: _State, runtime: object) -> None:
        async with self._locks.astep(*_place()) as run:
            await asyncio.to_thread(self._finish, run, state)

    def _finish(self, run: Run, state: _State) -> None:
        run.over = True
        if run.refusal:
            raise run.refusal
        call = self._call(run, state)
        hosted.withdraw(self._services, call, state, run.reply_id)
        hosted.finish(self._services, call, state, self._options.budget.tokens, own_checkpointer=_saved_here())


def _options() -> Json:
    return calls.options_of(get_config(), served=True)


def _place() -> tuple[object, str]:
    """The run, known by the control object that its steps share, and its thread."""
    options = _options()
    return options["__pregel_runtime"].control, options["thread_id"]


def _saved_here() -> bool:
    # By attribute, since a LangGraph server wraps the checkpointer in a proxy.
    return hasattr(_options().get("__pregel_checkpointer"), "checks_owners")


def _with_messages(request: _Request, messages: list[Any]) -> _Request:
    system = messages[0] if isinstance(messages[0], SystemMessage) else None
    return request.override(system_message=system, messages=messages[1:] if system else messages)


def _response(
    before: Json, after: Json, added: list[BaseMessage], structured: object = None
) -> ExtendedModelResponse[Any]:
    update = {key: after[key] for key in _KEYS if key in after and after[key] != before.get(key)}
    if after["messages"] != before["messages"]:
        update["messages"] = {"__overwrite__": [*after["messages"], *added]}
    return ExtendedModelResponse(ModelResponse(added, structured), Command(update=update))


def _failed(request: ToolCallRequest, error: Exception) -> ToolMessage:
    if isinstance(error, GraphBubbleUp):
        raise error
    return error_result(request.tool_call, describe_error(error))
