"""Where a turn goes next. An ordinary turn passes trimming and summarizing by."""

from langgraph.graph import END
from langgraph.types import Send

from earmark.core.messages import calls_of
from earmark.core.window import awaits_reply
from earmark.nodes.agent import Agent
from earmark.nodes.state import State
from earmark.service.calls import Call


def after_preferences(agent: Agent, call: Call, state: State) -> str:
    if not (awaits_reply(state["messages"]) or call.compact):
        return END
    return "trim" if agent.assistant.evictions(call, state) else after_trim(agent, call, state)


def after_trim(agent: Agent, call: Call, state: State) -> str:
    return "summarize" if agent.assistant.has_backlog(call, state) else after_summary(agent, call, state)


def after_summary(agent: Agent, call: Call, state: State) -> str:
    return "model" if awaits_reply(state["messages"]) and not call.compact else END


def after_model(agent: Agent, call: Call, state: State) -> str | list[Send]:
    if awaits_reply(state["messages"]):
        return "resolve_preferences"  # The provider's window was smaller than the budget: shrink and try again.
    calls = calls_of(state["messages"][-1]) if state["messages"] else []
    return [Send("tools", {"call": each}) for each in calls] or END
