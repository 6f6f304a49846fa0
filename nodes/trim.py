"""Moves old messages out of the window. They stay in the transcript."""

from langchain_core.messages import BaseMessage

from earmark.context.layout import kept_free
from earmark.context.receipts import last_plan
from earmark.context.window import evictions, is_crowded
from earmark.nodes.agent import Agent
from earmark.nodes.preferences import preferences_for
from earmark.nodes.request import RequestBuilder
from earmark.nodes.run import Run
from earmark.nodes.state import State
from earmark.stores import transcript
from earmark.text.tokens import count_message, count_text


def needs_trim(agent: Agent, run: Run, state: State) -> bool:
    most = agent.settings.budget.max_messages
    earlier = max((index for index, each in enumerate(state["messages"]) if each.type == "human"), default=0)
    too_many = (most is not None and earlier > most) or is_crowded(state["messages"])
    return run.compact or too_many or _looks_full(agent, state)


def _looks_full(agent: Agent, state: State) -> bool:
    """A quick estimate. Where it misses, the model step finds out and comes back here."""
    if state["cursor"].get("full"):
        return True
    window, receipt = state["messages"], state["receipt"]
    plan = last_plan(receipt)
    if plan and not state["cursor"].get("evicted"):
        size, new = sum(plan["tokens"].values()), window[plan["last"]["messages"] + len(plan["skipped"]) :]
    else:
        size, new = sum(agent.fixed(state).values()) + count_text(state.get("summary", "")), window
    note = kept_free(receipt["budget"]) if agent.settings.recall and window[-1].type == "human" else 0
    return bool(size + sum(map(count_message, new)) + note > receipt["budget"])


def to_evict(agent: Agent, run: Run, state: State, builder: RequestBuilder, *, full: bool) -> list[BaseMessage]:
    most = agent.settings.budget.max_messages
    return evictions(state["messages"], builder.allowance, most, compact=run.compact, full=full)


def trim(agent: Agent, run: Run, state: State) -> State:
    full = not run.compact and _looks_full(agent, state)
    gone = [str(each.id) for each in to_evict(agent, run, state, RequestBuilder(agent, run, state), full=full)]
    window = [message for message in state["messages"] if message.id not in gone]
    with agent.database.reading(run.user, run.thread_id) as (sql, thread):
        ends = [place.position + 1 for place in transcript.known(sql, thread, gone).values()]
        cursor, receipt = state["cursor"].copy(), state["receipt"]
        cursor.update({"start": max([cursor["start"], *ends]), "full": 0})
        cursor["evicted"] = cursor.get("evicted", 0) + len(gone)
        update = State(messages=window, cursor=cursor, receipt=receipt | {"evicted": receipt["evicted"] + gone})
        if not run.beyond_window:  # A preference leaves with the message that stated it.
            update["preferences"], _ = preferences_for(sql, run, window)
    return update
