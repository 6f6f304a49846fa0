"""The turn: its nodes, its edges, and the routes between them.

record → resolve_preferences → [trim → summarize] → model → end
                ↑                                     ↓
                └──────────────── tools ──────────────┘
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Send

from earmark.context.budget import Budget
from earmark.context.pairing import grouped
from earmark.context.receipts import own_requests
from earmark.graph.guard import Guard
from earmark.graph.guarded import GuardedGraph
from earmark.graph.schema import schemas_with
from earmark.graph.wiring import ToolTask, Wiring, bind, hosted_tools
from earmark.memory import Memory, database_of
from earmark.models.chat.tool_schemas import portable
from earmark.nodes.agent import MAX_TOOL_ROUNDS, Agent, Settings, warn_of_no_tools
from earmark.nodes.memory_tools import make_memory_tools, offered
from earmark.nodes.model import model as model_step
from earmark.nodes.preferences import resolve_preferences
from earmark.nodes.record import record
from earmark.nodes.run import Run, Turn
from earmark.nodes.state import Context, State, awaits_reply
from earmark.nodes.summarize import has_backlog, summarize
from earmark.nodes.trim import needs_trim, trim
from earmark.text.messages import calls_of
from earmark.types import Json

_STEPS_PER_ROUND = 10  # Usually three. Trims, summaries and requests that prove too large take more.
_LEAST_STEPS = 10_000


def _turn(wire: Wiring, tools: Sequence[BaseTool], state_schema: type | None) -> StateGraph[Any, Any, Any, Any]:
    state, given = schemas_with(state_schema)
    graph: StateGraph[Any, Any, Any, Any] = StateGraph(state, Context, input_schema=given)
    graph.add_node("record", wire.node(record, early=True))
    graph.add_node("resolve_preferences", wire.node(resolve_preferences, early=True))
    graph.add_node("trim", wire.node(trim))
    graph.add_node("summarize", wire.asking(summarize))
    graph.add_node("model", wire.asking(model_step))
    graph.add_node("tools", wire.tools(tools))

    graph.add_edge(START, "record")
    graph.add_edge("record", "resolve_preferences")
    graph.add_conditional_edges(
        "resolve_preferences", wire.route(after_preferences), ["trim", "summarize", "model", END]
    )
    graph.add_conditional_edges("trim", wire.route(after_trim), ["summarize", "model", END])
    graph.add_conditional_edges("summarize", wire.route(after_summary), ["model", END])
    graph.add_conditional_edges("model", wire.route(after_model), ["tools", "resolve_preferences", END])
    graph.add_edge("tools", "resolve_preferences")
    return graph


def after_preferences(agent: Agent, run: Run, state: State) -> str:
    if not (awaits_reply(state) or run.compact) or _returned_directly(agent, state):
        return END
    return "trim" if needs_trim(agent, run, state) else after_trim(agent, run, state)


def _returned_directly(agent: Agent, state: State) -> bool:
    """Whether this agent's last calls were all to `return_direct` tools, and succeeded."""
    direct = agent.settings.direct_tools
    if not (direct and own_requests(state["receipt"]) and state["messages"][-1].type == "tool"):
        return False
    results = [each for each in grouped(state["messages"])[-1] if isinstance(each, ToolMessage)]
    return all(each.name in direct and each.status != "error" for each in results)


def after_trim(agent: Agent, run: Run, state: State) -> str:
    return "summarize" if has_backlog(agent, run, state) else after_summary(agent, run, state)


def after_summary(agent: Agent, run: Run, state: State) -> str:
    return "model" if awaits_reply(state) and not run.compact else END


def after_model(agent: Agent, run: Run, state: State) -> str | list[Send]:
    if awaits_reply(state):
        return "resolve_preferences"  # The provider's window was smaller than the budget: shrink and try again.
    calls = calls_of(state["messages"][-1]) if state["messages"] else []
    return [Send("tools", ToolTask(call=each)) for each in calls] or END


def build_graph(
    model: BaseChatModel,
    memory: Memory,
    *,
    tools: Sequence[BaseTool | Callable[..., Any] | Json] = (),
    instructions: str | Callable[[Turn], str] = "You are a helpful assistant.",
    budget: Budget | None = None,
    summarizer: BaseChatModel | Literal["extractive"] | None = None,
    default_user: str | None = None,
    memory_tools: bool = True,
    recall: bool = True,
    max_tool_rounds: int = MAX_TOOL_ROUNDS,
    summary_timeout: float = 60,
    served: bool = False,
    state_schema: type | None = None,
) -> CompiledStateGraph[Any, Any, Any, Any]:
    """An agent on `memory`, for sync, async and streaming use.

    `tools` are LangChain tools, documented functions, or a provider's own, such as `{"type": "web_search"}`. A reply
    that calls only `return_direct` tools ends the turn. `default_user` is the user of calls that name none.
    `summarizer` defaults to `model`; "extractive" calls no model. `memory_tools=False` suits a model that cannot call
    tools, and `recall=False` turns automatic recall off. `served=True` leaves the checkpointer and store to a
    LangGraph server, which must be given this memory's. `instructions` may be a function of the run's Turn, and
    `state_schema` is a TypedDict of the application's own keys.
    """
    database = database_of(memory)
    own_tools = make_memory_tools() if memory_tools else []
    with_tools, every = bind(model, tools, offered(own_tools, database, model))
    if memory_tools and not every:
        warn_of_no_tools(model)
        memory_tools = False
    direct = frozenset(tool.name for tool in every if tool.return_direct)
    settings = Settings(budget or Budget(), summarizer, summary_timeout, recall, memory_tools, max_tool_rounds, direct)
    schemas = [*(convert_to_openai_tool(portable(tool)) for tool in every), *map(portable, hosted_tools(tools))]
    text, function = ("", instructions) if callable(instructions) else (instructions, None)
    agent = Agent(database, model, with_tools, schemas, text, settings)
    database.learners.offer(agent.model)
    turn = _turn(Wiring(agent, function), [*every, *(own_tools if memory_tools else ())], state_schema)
    compiled = (
        turn.compile(name="earmark")
        if served
        else turn.compile(memory.checkpointer, store=memory.store, name="earmark")
    )
    # LangGraph's own limit on steps must not end a job that `max_tool_rounds` allows.
    compiled = compiled.with_config(recursion_limit=max(_LEAST_STEPS, _STEPS_PER_ROUND * max_tool_rounds))
    return GuardedGraph.around(compiled, Guard(agent, memory._checkpointer, default_user, served))
