"""The hooks that LangChain's agent calls."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Literal, NotRequired, cast

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage, RemoveMessage, SystemMessage, ToolMessage
from langgraph.config import get_config
from langgraph.types import Command

from earmark import _langgraph
from earmark.context.budget import Budget, ceiling
from earmark.context.window import since_given
from earmark.errors import AccessError, UsageError, missing_extra
from earmark.learning import timing
from earmark.memory import Memory, database_of
from earmark.middleware import turn
from earmark.middleware.host_run import RunStart
from earmark.models.chat import asking
from earmark.models.chat.adapting import adapted
from earmark.models.chat.tool_schemas import portable
from earmark.models.chat.wrappers import bindable
from earmark.nodes import admission
from earmark.nodes.agent import MAX_TOOL_ROUNDS, Agent, Settings
from earmark.nodes.memory_tools import make_memory_tools, offered
from earmark.nodes.run import Run
from earmark.nodes.state import State, with_new_window
from earmark.nodes.tools import arun_tool, run_tool
from earmark.options import depth_of, options_of
from earmark.stores.locks.step_locks import Hold
from earmark.types import Cursor, Json
from earmark.workers import in_worker

try:
    from langchain.agents.middleware.types import (
        AgentMiddleware,
        AgentState,
        ExtendedModelResponse,
        ModelRequest,
        ModelResponse,
        OmitFromInput,
        PrivateStateAttr,
        ToolCallRequest,
    )

    from earmark.middleware.schemas import schemas_of
except ImportError as error:
    raise missing_extra("middleware", "earmark.middleware") from error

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
    cursor: NotRequired[Annotated[Cursor, OmitFromInput]]
    # As a subgraph: the ids of earlier messages that came from the transcript, and that the parent must not get.
    earmark_borrowed: NotRequired[Annotated[list[str], PrivateStateAttr]]
    earmark_run: NotRequired[Annotated[None, RunStart, PrivateStateAttr]]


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
        max_tool_rounds: int = MAX_TOOL_ROUNDS,
        summary_timeout: float = 60,
    ) -> None:
        self._database = database_of(memory)
        self._settings = Settings(
            budget or Budget(), summarizer, summary_timeout, recall, memory_tools, max_tool_rounds
        )
        self._default_user = admission.register_default_user(self._database, default_user)
        self._locks = self._database.locks.steps
        self._locks.in_use = True
        self._latest: tuple[_Request, Agent] | None = None
        self.tools = make_memory_tools() if memory_tools else []

    def _agent(self, request: _Request) -> Agent:
        """The host may change its model, tools or prompt on any call, so the Agent is reused only while they stay."""
        latest = self._latest  # Read once, since another OS thread may replace it.
        if latest and _has_same_setup(latest[0], request):
            return latest[1]
        schemas, instructions = schemas_of(request), request.system_message or ""
        agent = Agent(
            self._database, request.model, bindable(adapted(request.model)), schemas, instructions, self._settings
        )
        if latest and _refused_tools(*latest) and latest[1].limit.model_key == agent.limit.model_key:
            agent.drop_tools(quietly=True)
        self._latest = request.override(messages=[], state={"messages": []}), agent
        return agent

    def _with_own_tools(self, request: _Request) -> _Request:
        return request.override(tools=offered(request.tools, self._database, request.model)) if self.tools else request

    def wrap_model_call(
        self, request: _Request, handler: Callable[[_Request], _Response]
    ) -> ExtendedModelResponse[Any]:
        request, responses = self._with_own_tools(request), list[_Response]()

        def perform(ask: asking.Ask) -> BaseMessage:
            if ask.internal:
                return asking.ask(ask)
            responses.append(handler(self._as_asked(request, ask)))
            return responses[-1].result[0]

        with self._locks.step(*_place()) as hold:
            return asking.drive(self._model_step(hold, request, responses), perform)

    async def awrap_model_call(
        self, request: _Request, handler: Callable[[_Request], Awaitable[_Response]]
    ) -> ExtendedModelResponse[Any]:
        request, responses = self._with_own_tools(request), list[_Response]()

        async def perform(ask: asking.Ask) -> BaseMessage:
            if ask.internal:
                return await asking.aask(ask)
            responses.append(await handler(self._as_asked(request, ask)))
            return responses[-1].result[0]

        async with self._locks.astep(*_place()) as hold:
            return await asking.adrive(self._model_step(hold, request, responses), perform)

    def _as_asked(self, request: _Request, ask: asking.Ask) -> _Request:
        first, *rest = cast(list[Any], ask.messages)
        if self._agent(request).has_tools:
            request = request.override(tools=[*map(portable, request.tools)])
        else:
            request = request.override(tools=[], tool_choice=None)
        system, messages = (first, rest) if isinstance(first, SystemMessage) else (None, [first, *rest])
        return request.override(model=cast(BaseChatModel, ask.model), system_message=system, messages=messages)

    def _model_step(
        self, hold: Hold, request: _Request, responses: list[_Response]
    ) -> asking.Steps[ExtendedModelResponse[Any]]:
        database, held = self._database, cast(State, dict(request.state))
        try:
            agent = self._agent(request)
            run = self._run(hold, held, agent)
        except (AccessError, UsageError) as error:
            # A step that raises cannot change the state. This one takes the input out; the run's last step raises.
            hold.refusal = error
            return _response(held, held | turn.without_input(database, hold.thread_id, held), [])
        # `held` is the host's state as it came, `given` is that with ids, and `state` is what the turn makes of it.
        state = given = held | {"messages": turn.with_ids(database, run, held["messages"])}
        copies = dict(zip(map(id, held["messages"]), given["messages"], strict=True))
        shown = [copies.get(id(each), each) for each in request.messages]
        if not hold.begun:
            hold.begun = True
            travel = bool(get_config().get("metadata", {}).get("checkpoint_id"))
            state = given | turn.caught_up(agent, run, given, own_checkpointer=_saved_here(), time_travel=travel)
        turn.withdraw(database, run, given, hold.reply_id)
        state, reply = yield from turn.until_reply(agent, run, state, given["messages"], shown)
        hold.reply_id = reply.id if reply else None
        if _is_subgraph() and not given.get("cursor"):
            own = {each.id for each in since_given(state["messages"], {each.id for each in given["messages"]})}
            borrowed = [each.id for each in state["messages"] if each.id not in own]
            state = cast(State, {**state, "earmark_borrowed": borrowed})
        last = responses[-1] if responses else ModelResponse([])
        return _response(held, state, [reply, *last.result[1:]] if reply else [], last.structured_response)

    def _run(self, hold: Hold, state: State, agent: Agent | None = None) -> Run:
        hold.check()
        return turn.admit(self._database, _options(), self._default_user, hold.lease, state, agent)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result]) -> Any:
        with self._locks.step(*_place()) as hold:
            return run_tool(self._database, self._run(hold, request.state), request, handler)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Result]]
    ) -> Any:
        async with self._locks.astep(*_place()) as hold:
            run = await in_worker(self._run, hold, request.state)
            return await arun_tool(self._database, run, request, handler)

    def after_agent(self, state: _State, runtime: object) -> Json | None:
        with self._locks.step(*_place()) as hold:
            urgent_read = self._finish(hold, cast(State, state))
        timing.wait_for(urgent_read)
        return _for_parent(state)

    async def aafter_agent(self, state: _State, runtime: object) -> Json | None:
        async with self._locks.astep(*_place()) as hold:
            urgent_read = await in_worker(self._finish, hold, cast(State, state))
        await timing.await_for(urgent_read)
        return _for_parent(state)

    def _finish(self, hold: Hold, state: State) -> timing.UrgentRead:
        hold.over = True
        if hold.refusal:
            raise hold.refusal
        if hold.stale:  # Its reply is stored already, and its state is out of date.
            return None
        run = self._run(hold, state)
        turn.withdraw(self._database, run, state, hold.reply_id)
        limit = state.get("receipt", {}).get("budget") or ceiling(self._settings.budget.tokens, None)
        # The host may have added to the state since the reply, as a structured response does.
        return admission.complete(self._database, run, state if state.get("cursor") else None, limit)


def _options() -> Json:
    return options_of(get_config(), served=True)


def _place() -> tuple[object, str, str]:
    """The run, its thread, and this agent's place in the graph that it is a node of, if any."""
    options = _options()
    return _langgraph.run_identity(options), options["thread_id"], options["checkpoint_ns"].rpartition("|")[0]


def _is_subgraph() -> bool:
    return depth_of(_options()) > 1


def _for_parent(state: _State) -> Json | None:
    """A parent appends the messages that are new to it, so it would put earlier ones after the user's latest."""
    borrowed = set(state.get("earmark_borrowed", ()))
    gone = [RemoveMessage(str(each.id)) for each in state["messages"] if each.id in borrowed]
    return {"messages": gone} if gone else None


def _saved_here() -> bool:
    """Whether the host uses Earmark's checkpointer. By attribute, since a LangGraph server wraps it in a proxy."""
    return hasattr(_langgraph.checkpointer_of(_options()), "hold_back")


def _has_same_setup(one: _Request, other: _Request) -> bool:
    return (
        one.model is other.model
        and one.system_message == other.system_message
        and one.response_format is other.response_format
        and [*map(id, one.tools)] == [*map(id, other.tools)]
    )


def _refused_tools(request: _Request, agent: Agent) -> bool:
    return bool(request.tools) and not agent.has_tools


def _response(
    before: State, after: State, added: list[BaseMessage], structured: object = None
) -> ExtendedModelResponse[Any]:
    update = {key: value for key, value in after.items() if key in _KEYS and value != before.get(key)}
    if after["messages"] != before["messages"]:
        update["messages"] = [*after["messages"], *added]
    return ExtendedModelResponse(ModelResponse(added, structured), with_new_window(update))
