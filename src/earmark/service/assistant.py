"""The steps of a turn, for the graph's nodes and the middleware alike.

Each takes the state and returns the keys that change. A `messages` key is the whole new window, except from `reply`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, message_chunk_to_message
from langchain_core.runnables import Runnable

from earmark.core import prompt
from earmark.core.budget import MIN_ROOM, Budget, check_fits
from earmark.core.errors import ModelError
from earmark.core.failures import describe_failure, is_rejection, overflow_limit
from earmark.core.inputs import checked_message
from earmark.core.layout import Layout, Material, Request, fixed_parts
from earmark.core.messages import attachments_of, calls_of, text_of
from earmark.core.pairing import with_sound_calls
from earmark.core.receipts import new_receipt, with_reply
from earmark.core.records import Json
from earmark.core.window import Allowance, evictions, request_of, without_suspects
from earmark.service import knowledge, ledger, recalling, recording
from earmark.service.calls import Call
from earmark.service.limits import Limit
from earmark.service.resolving import resolve_preferences
from earmark.service.services import Services
from earmark.service.steps import Ask, Steps
from earmark.service.summaries import Summarizer
from earmark.stores import journal, transcript

State = Mapping[str, Any]


@dataclass(frozen=True)
class Assistant:
    services: Services
    model: Runnable[Any, Any]  # With its tools bound.
    instructions: str
    tool_tokens: int
    budget: Budget
    limit: Limit
    summarizer: Summarizer
    recall: bool
    memory_tools: bool
    max_tool_rounds: int

    def fixed(self, state: State) -> dict[str, int]:
        return fixed_parts([self.instructions, *state.get("system", ())], self.tool_tokens, state.get("pins", ()))

    def check_room(self, held: State, values: State) -> None:
        """Refuse pins or system messages that would leave no room, before they are stored."""
        given = [text_of(message) for message in values.get("messages", ()) if isinstance(message, SystemMessage)]
        if given or "pins" in values or "system" in values:
            limit, state = self.limit.current(), {**held, **values}
            state["system"] = recording.system_texts(state.get("system", ()), given, limit)
            if sum(self.fixed(state).values()) > sum(self.fixed(held).values()):
                check_fits(limit, self.fixed(state))

    def record(self, call: Call, state: State, *, manual: bool = False) -> Json:
        return recording.record(self.services, call, state, self.limit.ceiling, manual=manual)

    def resolve(self, call: Call, state: State) -> Json:
        """Resolve the preferences, and with them how much room the window has."""
        request, receipt = request_of(state["messages"]), state.get("receipt") or {}
        if call.compact or not request or receipt.get("turn") != request.id or not receipt.get("open"):
            receipt = new_receipt(request.id if request else None)
        with self.services.backend.glance() as sql:
            preferences, refused = resolve_preferences(sql, call, state["messages"])
            limit = min(self.limit.current(), receipt["budget"]) if receipt["overflows"] else self.limit.current()
            call.carried.facts = self._facts(call)
        receipt = receipt | {"budget": limit, "refused": refused}
        layout = self._layout(call, {**state, "preferences": preferences, "receipt": receipt})
        receipt["room"] = {"window": layout.allowance.window, "summary": layout.summary_allowance}
        return {"receipt": receipt} | ({} if preferences == state.get("preferences") else {"preferences": preferences})

    def _facts(self, call: Call) -> list[str]:
        shelves = knowledge.visible(call.user, "facts", call.thread_id, call.scope)
        with self.services.backend.glance() as sql:
            return [fact.text for fact in knowledge.current_facts(sql, shelves)]

    def _layout(self, call: Call, state: State) -> Layout:
        receipt, beyond_window = state["receipt"], call.scope != "window"
        notes = prompt.turn_notes(state["preferences"], self.services.now(), receipt["refused"])
        if self._out_of_rounds(receipt):
            notes.insert(1, prompt.LAST_ROUND)
        material = Material(
            limit=receipt["budget"],
            instructions=[self.instructions, *state.get("system", ())],
            tool_tokens=self.tool_tokens,
            pins=state.get("pins", ()),
            preferences=state["preferences"],
            notes=notes,
            task=state.get("task", {}) if beyond_window else {},
            facts=self._facts(call) if call.carried.facts is None else call.carried.facts,
            summary=state.get("summary", "") if beyond_window else "",
            recall=self.recall and beyond_window,
        )
        return Layout(material)

    def _out_of_rounds(self, receipt: Json) -> bool:
        return len(receipt["requests"]) >= self.max_tool_rounds

    def evictions(self, call: Call, state: State) -> list[BaseMessage]:
        allowance = Allowance(state["receipt"]["room"]["window"], state["receipt"]["budget"])
        return evictions(state["messages"], allowance, self.budget.max_messages, compact=call.compact)

    def trim(self, call: Call, state: State) -> Json:
        gone = [str(message.id) for message in self.evictions(call, state)]
        with self.services.reading(call.user, call.thread_id) as (sql, thread):
            ends = [place.position + 1 for place in transcript.known(sql, thread, gone).values()]
        update = {
            "messages": [message for message in state["messages"] if message.id not in gone],
            "cursor": state["cursor"] | {"start": max([state["cursor"]["start"], *ends])},
            "receipt": state["receipt"] | {"evicted": state["receipt"]["evicted"] + gone},
        }
        if call.scope == "window":  # A preference leaves with the message that stated it.
            update["preferences"] = self.resolve(call, {**state, **update}).get("preferences", state["preferences"])
        return update

    def has_backlog(self, call: Call, state: State) -> bool:
        """A summary that failed is tried again on the next turn, not on this one's next round."""
        wanted = self.budget.summarize and call.scope != "window" and state["receipt"]["summary"] in (None, "updated")
        return wanted and state["cursor"]["folded"] < state["cursor"]["start"]

    def summarize(self, call: Call, state: State) -> Steps[Json]:
        receipt = state["receipt"]
        update, outcome = yield from self.summarizer.fold(call, state, receipt["room"]["summary"], receipt["budget"])
        return update | {"receipt": receipt | {"summary": outcome}}

    def reply(self, call: Call, state: State) -> Steps[Json]:
        """Ask the model and store its message. No message comes back if the request must shrink and be made again."""
        layout = self._layout(call, state)
        request, quoted = self._request(call, state, layout)
        answer = self._lost_reply(call, state) or (yield Ask(self.model, request.messages))
        if isinstance(answer, Exception) and is_rejection(answer):
            plain = without_suspects(state["messages"])
            if plain != state["messages"]:
                request, quoted = self._request(call, {**state, "messages": plain}, layout)
                answer = yield Ask(self.model, request.messages)
        if isinstance(answer, Exception):
            if (window := overflow_limit(answer)) is not None:
                floor = sum(self.fixed(state).values()) + MIN_ROOM
                attached = any(map(attachments_of, request.messages))
                if lower := self.limit.lower(sum(request.tokens.values()), window, floor=floor, attachments=attached):
                    receipt = state["receipt"]
                    return {"receipt": receipt | {"overflows": receipt["overflows"] + 1, "budget": lower}}
            raise ModelError(describe_failure(answer)) from answer
        message = with_sound_calls(checked_message(message_chunk_to_message(answer)))
        if calls_of(message) and self._out_of_rounds(state["receipt"]):
            stopped = f"I stopped after {self.max_tool_rounds} rounds of tool calls, the limit for one turn."
            message = AIMessage(prompt.joined([text_of(message), stopped]))
        return self._store_reply(call, state, message, with_reply(state, request, quoted.excerpts, message))

    def _request(self, call: Call, state: State, layout: Layout) -> tuple[Request, recalling.Quoted]:
        asked = request_of(state["messages"])
        query = text_of(asked) if asked else ""
        quoted = recalling.Quoted(layout.recall_allowance, prompt.zone_of(state["preferences"]))

        def recall(shown: list[str]) -> str:
            found = recalling.search(self.services, call, query, shown, relevant_only=True)
            first_turn = state["cursor"]["start"] == 0 and state["messages"][0] is asked
            ending = recalling.left_off(self.services, call) if first_turn else []
            quoted.add(prompt.LEFT_OFF, ending, share=0.5 if found else 1, reverse=True)
            quoted.add(prompt.RECALLED, found)
            return quoted.text

        def rank(facts: Sequence[str]) -> Sequence[int]:
            return self.services.search.rank_facts(call.user, query, facts)

        return layout.request(state["messages"], pageable=self.memory_tools, rank=rank, recall=recall), quoted

    def _lost_reply(self, call: Call, state: State) -> BaseMessage | None:
        """The reply that reached the transcript but no checkpoint, if the process died between the two."""
        if not call.resuming:
            return None
        with self.services.reading(call.user, call.thread_id) as (sql, thread):
            if thread.size != state["cursor"]["seen"] + 1:
                return None
            (last,) = transcript.between(sql, thread, thread.size - 1, thread.size)
            if not isinstance(last.message, AIMessage) or any(each.id == last.message.id for each in state["messages"]):
                return None
        with self.services.writing(call.user, call.thread_id) as (sql, thread):
            ledger.cut(self.services, sql, thread, last.position, keep_manual=False)
        return last.message

    def _store_reply(self, call: Call, state: State, message: BaseMessage, receipt: Json) -> Json:
        if call.lease:
            call.lease.check()
        with self.services.writing(call.user, call.thread_id) as (sql, thread):
            known = transcript.known(sql, thread, [str(message.id), str(receipt["turn"])])
            # Some servers give every reply the same id.
            if message.id is None or message.id in known:
                message.id = str(uuid4())
            cursor = state["cursor"]
            if cursor["seen"] == thread.size:
                cursor = cursor | {"seen": thread.size + 1}
            ledger.append(self.services, sql, thread, [(message, self.services.now())], shared=call.shared)
            ledger.note_state(sql, thread, state)
            if asked := known.get(receipt["turn"]):
                journal.put_receipt(sql, thread, asked.position, receipt)
        return {"messages": [message], "cursor": cursor, "receipt": receipt}
