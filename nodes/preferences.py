"""Resolves the preferences again before each further request of a turn, since a tool may have changed them."""

from earmark.core.records import Json
from earmark.nodes.agent import Agent
from earmark.nodes.state import State, with_new_window
from earmark.service.calls import Call


def resolve_preferences(agent: Agent, call: Call, state: State) -> Json:
    # Tool results come here straight from the tools, and must be stored before they can leave the window.
    update = agent.assistant.record(call, state)
    return with_new_window(update | agent.assistant.resolve(call, {**state, **update}))
