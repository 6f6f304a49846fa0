"""Moves old messages out of the window. They stay in the transcript."""

from earmark.core.records import Json
from earmark.nodes.agent import Agent
from earmark.nodes.state import State, with_new_window
from earmark.service.calls import Call


def trim(agent: Agent, call: Call, state: State) -> Json:
    return with_new_window(agent.assistant.trim(call, state))
