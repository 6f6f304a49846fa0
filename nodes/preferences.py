"""Resolves the preferences before each request, so that an edit made meanwhile counts at once."""

from langchain_core.messages import ToolMessage

from earmark.core.records import Json
from earmark.core.window import awaits_reply
from earmark.nodes.agent import Agent
from earmark.nodes.state import State, with_new_window
from earmark.service.calls import Call


def resolve_preferences(agent: Agent, call: Call, state: State) -> Json:
    messages = state["messages"]
    if not (awaits_reply(messages) or call.compact):
        return {}
    # Tool results come here straight from the tools, and must be stored before they can leave the window.
    recorded = agent.assistant.record(call, state) if messages and isinstance(messages[-1], ToolMessage) else {}
    return with_new_window(recorded) | agent.assistant.resolve(call, {**state, **recorded})
