"""The graph: its nodes and edges."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph

from earmark.core.budget import Budget
from earmark.graph import routes
from earmark.graph.guard import Guard
from earmark.graph.guarded import GuardedGraph
from earmark.graph.wiring import Wiring
from earmark.nodes.agent import Agent, equip
from earmark.nodes.model import model as model_node
from earmark.nodes.preferences import resolve_preferences
from earmark.nodes.record import record
from earmark.nodes.state import Context, Input, State
from earmark.nodes.summarize import summarize
from earmark.nodes.trim import trim
from earmark.service.memory import Memory, services_of
from earmark.service.options import Options, make_assistant


def build_graph(
    model: BaseChatModel,
    memory: Memory,
    *,
    tools: Sequence[BaseTool | Callable[..., Any]] = (),
    instructions: str = "You are a helpful assistant.",
    budget: Budget | None = None,
    summarizer: BaseChatModel | Literal["extractive"] | None = None,
    default_user: str | None = None,
    memory_tools: bool = True,
    recall: bool = True,
    max_tool_rounds: int = 25,
    summary_timeout: float = 60,
    served: bool = False,
) -> CompiledStateGraph[Any, Any, Any, Any]:
    """An agent on `memory`, for sync, async and streaming use.

    `summarizer` defaults to `model`; "extractive" calls no model. `memory_tools=False` suits a model that cannot call
    tools, and `recall=False` turns automatic recall off. `served=True` leaves the checkpointer and store to a
    LangGraph server, which must be given this memory's.
    """
    services = services_of(memory)
    tool_node, bound, schemas, memory_tools = equip(model, tools, memory_tools)
    options = Options(budget or Budget(), summarizer, summary_timeout, recall, memory_tools, max_tool_rounds)
    agent = Agent(make_assistant(services, model, bound, schemas, instructions, options), tool_node)
    builder = _edges(Wiring(agent))
    compiled = (
        builder.compile(name="earmark")
        if served
        else builder.compile(memory.checkpointer, store=memory.store, name="earmark")
    )
    return GuardedGraph.around(compiled, Guard(agent, memory._checkpointer, default_user, served))


def _edges(wire: Wiring) -> StateGraph[Any, Any, Any, Any]:
    graph: StateGraph[Any, Any, Any, Any] = StateGraph(State, Context, input_schema=Input)
    graph.add_node("record", wire.node(record))
    graph.add_node("resolve_preferences", wire.node(resolve_preferences))
    graph.add_node("trim", wire.node(trim))
    graph.add_node("summarize", wire.asking(summarize))
    graph.add_node("model", wire.asking(model_node))
    graph.add_node("tools", wire.tools())

    graph.add_edge(START, "record")
    for ready in ("record", "resolve_preferences"):
        graph.add_conditional_edges(ready, wire.route(routes.after_preferences), ["trim", "summarize", "model", END])
    graph.add_conditional_edges("trim", wire.route(routes.after_trim), ["summarize", "model", END])
    graph.add_conditional_edges("summarize", wire.route(routes.after_summary), ["model", END])
    graph.add_conditional_edges("model", wire.route(routes.after_model), ["tools", "resolve_preferences", END])
    graph.add_edge("tools", "resolve_preferences")
    return graph
