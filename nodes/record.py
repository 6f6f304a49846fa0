"""Begins a turn: stores new messages in the transcript, and learns from what the user states."""

from earmark.core.records import Json
from earmark.core.window import awaits_reply
from earmark.nodes.agent import Agent
from earmark.nodes.state import State, with_new_window
from earmark.service.calls import Call


def record(agent: Agent, call: Call, state: State) -> Json:
    update = agent.assistant.record(call, state)
    recorded = {**state, **update}
    # The turn's first resolution happens here, since a step of its own would add a sixth to the turn's cost.
    if awaits_reply(recorded["messages"]) or call.compact:
        update |= agent.assistant.resolve(call, recorded)
    return with_new_window(update)
