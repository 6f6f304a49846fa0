"""Folds what left the window into the summary."""

from earmark.core.records import Json
from earmark.nodes.agent import Agent
from earmark.nodes.state import State
from earmark.service.calls import Call
from earmark.service.steps import Steps


def summarize(agent: Agent, call: Call, state: State) -> Steps[Json]:
    return agent.assistant.summarize(call, state)
