"""Resolves the preferences that hold for the next request, and opens the turn's receipt."""

from collections.abc import Sequence

from langchain_core.messages import BaseMessage, HumanMessage

from earmark.context.receipts import new_receipt, reopened
from earmark.context.window import request_of
from earmark.facts import knowledge
from earmark.facts.revisions import FORGOTTEN
from earmark.learning.stated import read_stated
from earmark.nodes.agent import Agent
from earmark.nodes.record import record
from earmark.nodes.run import Run
from earmark.nodes.state import State, awaits_reply
from earmark.preferences import saved
from earmark.preferences.precedence import resolved
from earmark.preferences.specs import sifted
from earmark.stores import journal
from earmark.stores.backend import Sql
from earmark.text.ids import storable
from earmark.text.messages import speaker_of, text_of
from earmark.types import Json, Preference


def resolve_preferences(agent: Agent, run: Run, state: State) -> State:
    """It runs again before each further request of a turn, since a tool may have changed a preference."""
    request, receipt = request_of(state.get("messages", [])), state.get("receipt") or {}
    turn_id = request.id if request else None
    same_turn = receipt.get("turn") == turn_id and receipt.get("open") and not run.compact
    # Tool results come straight here, and must be stored before they can leave the window.
    update = record(agent, run, state) if receipt.get("open") else State()
    state = state | update
    if not (awaits_reply(state) or run.compact):
        return update
    with agent.database.reading(run.user, run.thread_id, quick=True) as (sql, thread):
        if not same_turn:
            # The journal has the last request that was answered, even if a crash kept it from the state.
            previous = journal.last_receipt(sql, thread) or receipt
            joining = turn_id and previous.get("turn") == turn_id and "sent" in previous and not run.compact
            receipt = reopened(previous) if joining else new_receipt(turn_id, previous)
        preferences, refused = preferences_for(sql, run, state["messages"])
        if request and (forgot := _forgotten_by(sql, run, request)):
            receipt = receipt | {"forgot": forgot}
        limit = min(agent.limit.current(), receipt["budget"]) if receipt["overflows"] else agent.limit.current()
    update["receipt"] = receipt | {"budget": limit, "refused": refused}
    if preferences != state.get("preferences"):
        update["preferences"] = preferences
    return update


def _forgotten_by(sql: Sql, run: Run, message: BaseMessage) -> int:
    """How many facts have ended because this message of the user's asked to forget them."""
    if not read_stated(storable(text_of(message))).asks_of_memory:
        return 0
    endings = (each.revisions[-1] for each in knowledge.facts(sql, run.reads("facts")).changed)
    return sum((each.mark, each.thread_id, each.turn_id) == (FORGOTTEN, run.thread_id, message.id) for each in endings)


def preferences_for(sql: Sql, run: Run, window: Sequence[BaseMessage]) -> tuple[Json, list[str]]:
    """Return them, and why any that the user's latest message states was refused."""
    specs, request = saved.specs(sql), request_of(window)
    stored = saved.current(sql, run.reads("preferences"), speaker_of(request) if request else None)
    in_window, in_turn, refused = list[Preference](), list[Preference](), list[str]()
    # With no memory beyond the window, nothing is stored: preferences are read from the messages that are left.
    for message in [request] if run.beyond_window else window:
        if not isinstance(message, HumanMessage):
            continue
        accepted, refused = sifted(specs, read_stated(storable(text_of(message))).preferences)
        for said, key, value in accepted:
            fields: Json = {"key": key, "value": value, "thread_id": run.thread_id, "message_id": message.id}
            if said.reach == "turn" and message is request:
                in_turn.append(Preference(source="turn", **fields))
            elif said.reach != "turn" and not run.beyond_window:
                in_window.append(Preference(source="thread", **fields))
    return resolved(specs, stored, in_window, run.preferences, in_turn), refused
