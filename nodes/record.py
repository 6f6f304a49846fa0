"""Stores new messages in the transcript, and learns from what the user states."""

from earmark.core.records import Json
from earmark.nodes.agent import Agent
from earmark.nodes.state import State, with_new_window
from earmark.service.calls import Call


def record(agent: Agent, call: Call, state: State) -> Json:
    return with_new_window(agent.assistant.record(call, state))
