"""Builds a request: the previous one plus more where it can, and afresh where it must."""

from collections.abc import Sequence

from langchain_core.messages import BaseMessage, HumanMessage

from earmark.access import shared_name_of
from earmark.context import layout, notes, prompt, rendering, small_models
from earmark.context.layout import Layout
from earmark.context.pairing import with_pairs
from earmark.context.plan import (
    QUOTING,
    Mark,
    Note,
    Plan,
    Reason,
    Shape,
    checksum,
    refs,
    request_checksum,
    with_positions,
)
from earmark.context.receipts import Request, last_plan
from earmark.context.window import Allowance, fit, fit_more, request_of, shaped, unanswered_indexes
from earmark.history.sources import look_up
from earmark.lazy import cached_property
from earmark.learning.restating import taken_back
from earmark.learning.stated import read_stated
from earmark.nodes.agent import Agent, run_instructions
from earmark.nodes.gathering import Gatherer
from earmark.nodes.run import Run
from earmark.nodes.state import State
from earmark.stores import transcript
from earmark.stores.backend import Sql
from earmark.stores.threads import ThreadRow
from earmark.text.clipping import is_worth_clearing
from earmark.text.messages import text_of
from earmark.text.tokens import count_message


class RequestBuilder:
    def __init__(self, agent: Agent, run: Run, state: State) -> None:
        self._agent, self._run, self._state = agent, run, state
        self._database = agent.database
        self._window = state["messages"]
        self._asked = request_of(self._window)
        self._limit: int = state["receipt"]["budget"]
        self._system = [*map(checksum, state.get("system", ()))]
        self._setup = checksum([agent.setup, run_instructions(state), run.scope, run.owners])
        self._found = Gatherer(agent, run, state)
        self.stop = self._found.stop
        self._pins = [*map(checksum, self._found.system_pins)]

    @property
    def layout(self) -> Layout:
        return self._found.layout

    @cached_property
    def _gone(self) -> str:
        ids = sorted(each.id for each in taken_back(self._found.facts))
        return checksum(ids) if ids else ""

    @property
    def allowance(self) -> Allowance:
        return Allowance(self.layout.room["window"], self._limit, self._agent.settings.memory_tools)

    def cut(self, reason: Reason) -> Request:
        """After a refusal, it leaves out what the provider may have objected to in earlier turns."""
        refused = reason == "request refused"
        dropped = unanswered_indexes(self._window) if refused else []
        indexes = [index for index in range(len(self._window)) if index not in dropped]
        given = [self._window[index] for index in indexes]
        earlier = next((index for index, each in enumerate(given) if each is self._asked), 0)
        pageable = self.allowance.pageable
        shape = Shape(pageable=pageable, plain=len(given), bare=earlier if refused else 0, clips=[], merged=[])
        skipped, shape = fit(given, self.allowance, shape, full=reason == "window full")
        kept = [each for index, each in enumerate(given) if index not in skipped]
        body = shaped(kept, shape)
        plan = Plan(
            reason=reason,
            setup=self._setup,
            gone=self._gone,
            shared=[*filter(None, map(shared_name_of, self._run.shared))],
            system=self._system,
            pins=self._pins,
            notes=[],
            shape=shape,
            spans=[],
            skipped=sorted([*dropped, *(indexes[index] for index in skipped)]),
            room=self.layout.room,
            tokens=self._found.material.fixed | {"pins": prompt.size(rendering.pins_section(self._found.system_pins))},
            last=Mark(messages=0, notes=0, checksum=request_checksum([])),
            requests=[],
        )
        with self._database.reading(self._run.user, self._run.thread_id) as (sql, thread):
            plan = _with_messages(plan, _positions(sql, thread, kept), body)
        plan = self._with_note(plan, self.layout.head, body)
        note = self._fitted_to_model(self.layout.note | Note(at=_asked_at(body)))
        left = self._limit - sum(self._with_note(plan, note, body)["tokens"].values()) - self._overhead(body)
        note = self._found.for_message(plan, note, kept, body, min(left, layout.note_allowance(self._limit)))
        return self._finished(plan, note, kept, body, unchanged=0)

    def grown(self) -> Request | Reason:
        """The previous request plus what is new, or the reason why there must be a cut."""
        if (plan := last_plan(self._state["receipt"])) is None:
            return "first request"
        if (plan["setup"], plan["system"], plan["pins"]) != (self._setup, self._system, self._pins):
            return "new setup"
        if self._state["cursor"].get("evicted"):
            return "window full"
        summary = plan["notes"][0].get("summary", [checksum("")])[0]
        kept = [each for index, each in enumerate(self._window) if index not in plan["skipped"]]
        old, new = kept[: plan["last"]["messages"]], kept[plan["last"]["messages"] :]
        opens_turn = any(each is self._asked for each in new)
        with self._database.reading(self._run.user, self._run.thread_id) as (sql, thread):
            current = look_up(sql, thread, self._run, self._found.facts, plan, self._found.sources)
            positions = _positions(sql, thread, new)
        before = shaped(old, plan["shape"])
        sent = rendering.with_notes(before, plan["notes"], self._found.sources)
        if (
            (request_checksum(sent), summary) != (plan["last"]["checksum"], checksum(self._found.material.summary))
            or (new and new[0].type == "tool")
            or (plan.get("gone", "") != self._gone and any(refs(plan["notes"], *QUOTING)))
            or (opens_turn and notes.shows_removed(plan, self._found.material, self._found.sources, current))
            or (opens_turn and self._found.pages_changed_by_hand(plan))
        ):
            return "something changed"

        left = self._limit - sum(plan["tokens"].values())
        at, shape = len(with_pairs(old)), plan["shape"]
        clips = fit_more(with_pairs(new), at, left, plan["room"]["window"], pageable=shape["pageable"])
        if clips is None:
            return "window full"
        plan = plan | {"gone": self._gone, "shape": shape | {"clips": [*shape["clips"], *clips]}}
        body = shaped(kept, plan["shape"]) if clips else [*before, *with_pairs(new)]
        plan = _with_messages(plan, positions, body[len(before) :])
        if opens_turn:
            note = notes.for_turn(plan, self._found.material, self._found.sources, current) | Note(at=_asked_at(body))
            if self._found.material.small and note["replaced"]:
                return "something changed"  # A small model repeats whatever it can see.
            note = self._fitted_to_model(note)
            note = self._found.for_message(plan, note, kept, body, layout.note_allowance(self._limit))
        else:
            note = (notes.between_rounds(plan, self._found.material) if new else Note()) | Note(at=len(body) - 1)
        request = self._finished(plan, note, kept, body, unchanged=len(sent))
        return request if sum(request.plan["tokens"].values()) <= self._limit else "window full"

    def _fitted_to_model(self, note: Note) -> Note:
        """A small model follows a manner only beside the question, and a date that it does not need derails it."""
        material = self._found.material
        if not material.small:
            return note
        asked = text_of(self._asked) if self._asked else ""
        note = note | Note(manner=material.manner, today=material.now.date().isoformat())
        if small_models.only_tells(asked):
            note["acknowledge"] = bool(read_stated(asked).preferences)
        if not small_models.needs_date(asked):
            del note["today"]
        return note

    def _with_note(self, plan: Plan, note: Note, body: Sequence[BaseMessage]) -> Plan:
        """A note that says nothing is kept only as the head, or to give the user's side the last word."""
        is_head, tokens = not plan["notes"], dict(plan["tokens"])
        sections = rendering.sections(note, self._found.sources, head=is_head)
        stands_alone = body[note["at"]].type not in ("human", "tool")
        if not (sections or is_head or stands_alone):
            return plan
        for part, text in sections:
            tokens[part] = tokens.get(part, 0) + prompt.size(text)
        if sections or stands_alone:
            tokens["window"] += rendering.framing()
            if self._found.material.small:
                tokens["window"] += rendering.extra_for_small(note, self._found.sources)
        return plan | {"notes": [*plan["notes"], notes.compact(note)], "tokens": tokens}

    def _overhead(self, body: Sequence[BaseMessage]) -> int:
        """What a note may yet take beyond its sections."""
        extra = small_models.MOST_EXTRA if self._found.material.small else 0
        return extra + rendering.framing() * (1 if body[-1].type in ("human", "tool") else 2)

    def _finished(
        self, plan: Plan, note: Note, kept: Sequence[BaseMessage], body: Sequence[BaseMessage], *, unchanged: int
    ) -> Request:
        """The first `unchanged` messages were the previous request."""
        plan = self._with_note(plan, note, body)
        if plan["notes"][-1]["at"] < len(body) - 1:
            plan = self._with_note(plan, Note(at=len(body) - 1), body)
        messages = rendering.with_notes(body, plan["notes"], self._found.sources)
        total = request_checksum(messages[unchanged:], plan["last"]["checksum"])
        last = Mark(messages=len(kept), notes=len(plan["notes"]), checksum=total)
        cuts = [*plan["shape"]["clips"], *plan["shape"]["merged"]]
        old = plan["shape"].get("cleared", 0)
        paired = with_pairs(kept) if cuts or old else []
        clipped = [str(each.id) for each in paired[:old] if is_worth_clearing(each)]
        clipped += [str(paired[index].id) for index, _ in cuts if index < len(paired)]
        system = self._agent.system_message(self._state, self._found.system_pins)
        return Request(
            [*system, *messages], plan | {"last": last}, not unchanged, note, clipped, len(self._found.facts.current)
        )


def _asked_at(body: Sequence[BaseMessage]) -> int:
    """The index of the user's latest message, or else of the last one."""
    return max((index for index, each in enumerate(body) if isinstance(each, HumanMessage)), default=len(body) - 1)


def _positions(sql: Sql, thread: ThreadRow, messages: Sequence[BaseMessage]) -> list[int]:
    ids = [str(message.id) for message in messages]
    known = transcript.known(sql, thread, ids)
    return [known[each].position for each in ids if each in known]


def _with_messages(plan: Plan, positions: Sequence[int], shaped: Sequence[BaseMessage]) -> Plan:
    window = plan["tokens"].get("window", 0) + sum(map(count_message, shaped))
    return plan | {"spans": with_positions(plan["spans"], positions), "tokens": plan["tokens"] | {"window": window}}
