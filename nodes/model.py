"""Builds the request, asks the model, and stores its reply with the receipt."""

from earmark.core.records import Json
from earmark.nodes.agent import Agent
from earmark.nodes.state import State
from earmark.service.calls import Call
from earmark.service.steps import Steps


def model(agent: Agent, call: Call, state: State) -> Steps[Json]:
    return agent.assistant.reply(call, state)
