"""The preferences that hold for one request."""

from collections.abc import Sequence

from langchain_core.messages import BaseMessage, HumanMessage

from earmark.core.ids import storable
from earmark.core.messages import text_of
from earmark.core.preferences import resolved, sifted
from earmark.core.records import Json, Preference
from earmark.core.statements import read_statements
from earmark.core.window import request_of
from earmark.service import knowledge
from earmark.service.calls import Call
from earmark.stores.backend import Sql


def resolve_preferences(sql: Sql, call: Call, window: Sequence[BaseMessage]) -> tuple[Json, list[str]]:
    """Return them, and why any that the user's latest message states was refused."""
    specs, request = knowledge.specs(sql), request_of(window)
    shelves = knowledge.visible(call.user, "preferences", call.thread_id, call.scope)
    stored = knowledge.current_preferences(sql, shelves)
    in_window, in_turn, refused = list[Preference](), list[Preference](), list[str]()
    # Window scope stores nothing, and reads its preferences from the messages that are left.
    for message in window if call.scope == "window" else [request]:
        if not isinstance(message, HumanMessage):
            continue
        accepted, refused = sifted(specs, read_statements(storable(text_of(message))).preferences)
        for said, key, value in accepted:
            fields: Json = {"key": key, "value": value, "thread_id": call.thread_id, "message_id": message.id}
            if said.reach == "turn" and message is request:
                in_turn.append(Preference(source="turn", **fields))
            elif said.reach != "turn" and call.scope == "window":
                in_window.append(Preference(source="thread", **fields))
    return resolved(specs, stored, in_window, call.preferences, in_turn), refused
