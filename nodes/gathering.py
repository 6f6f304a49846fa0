"""Reads what memory can add to a request: the state, facts and pages, other threads' tasks, and excerpts."""

from collections.abc import Mapping, Sequence

from langchain_core.messages import BaseMessage

from earmark.context import layout, notes, prompt, rendering, small_models
from earmark.context.layout import Layout, Material
from earmark.context.plan import ExcerptRef, Note, PageRef, Plan, Sources, fact_ref, refs
from earmark.context.quoting import fitting_excerpts, in_time_order, quoted
from earmark.context.stopping import stopped
from earmark.context.window import request_of
from earmark.facts import knowledge, views
from earmark.facts.records import Facts, Record
from earmark.facts.views import View
from earmark.history import tasks
from earmark.history.sources import keep_state
from earmark.lazy import cached_property
from earmark.learning.withholding import may_offer
from earmark.nodes.agent import Agent
from earmark.nodes.run import Run
from earmark.nodes.state import State
from earmark.search import excerpts, selection
from earmark.search.query.cues import asks_about_oneself
from earmark.search.selection import Selection
from earmark.search.unread import unread
from earmark.stores import journal
from earmark.text.messages import full_text, text_of
from earmark.types import Excerpt

_MOST_CORRECTIONS = 10


class Gatherer:
    """For one request. What it reads is kept in `sources`, and what it returns refers to those."""

    def __init__(self, agent: Agent, run: Run, state: State) -> None:
        self._agent, self._run, self._state = agent, run, state
        self._database = agent.database
        self._window = state["messages"]
        self._asked = request_of(self._window)
        self._zone = prompt.zone_of(state["preferences"])
        self._limit: int = state["receipt"]["budget"]
        self.sources = Sources()
        keep_state(state, self.sources)
        self.stop = stopped(state["receipt"], self._window, agent.settings.max_tool_rounds)
        self.system_pins = self._system_pins()
        self.material = self._gather()

    def _system_pins(self) -> list[str]:
        """Those that the application set with `update_state`."""
        if not (pins := self._state.get("pins")):
            return []
        with self._database.reading(self._run.user, self._run.thread_id) as (sql, thread):
            by_hand = journal.pins_set_by_hand(sql, thread)
        return [pin for pin in pins if pin in by_hand]

    def _gather(self) -> Material:
        state, run, preferences = self._state, self._run, []
        for key, each in state["preferences"].items():
            if each["source"] != "default":
                ref = self.sources.preference(key, each["value"])
                if each["source"] == "turn" or not run.beyond_window:  # Neither kind is saved.
                    ref.update({"message": each["message_id"]} if "message_id" in each else {"value": each["value"]})
                preferences.append(ref)
        task = state.get("task", {}) if run.beyond_window else {}
        if any(each.type == "tool" and each.name == task.get("last_tool") for each in self._window):
            task = notes.without_last_result(task)
        fixed = self._agent.fixed(state)
        return Material(
            limit=self._limit,
            fixed=fixed,
            now=self._database.now().astimezone(self._zone),
            preferences=preferences,
            pins=[pin for pin in state.get("pins", ()) if pin not in self.system_pins],
            summary=state.get("summary", "") if run.beyond_window else "",
            task=task,
            refused=state["receipt"]["refused"],
            forgot=bool(state["receipt"].get("forgot")),
            last_round=self.stop is not None,
            recall=self._agent.settings.recall and run.beyond_window,
            small=self._agent.small and self._limit - sum(fixed.values()) >= small_models.LEAST_BUDGET,
        )

    @cached_property
    def facts(self) -> Facts:
        with self._database.backend.quick_read() as sql:
            return knowledge.facts(sql, self._run.reads("facts"))

    @cached_property
    def _head(self) -> list[Record]:
        return selection.head_facts(self.facts, self.material.now)

    @cached_property
    def layout(self) -> Layout:
        """How a cut would share the budget."""
        tokens, tools = 0 if self.material.small else self._limit // 40, self._agent.settings.memory_tools
        names = self._kept(selection.page_names(self.facts, self.material.now, tokens, can_read_on=tools))
        return layout.lay_out(self.material, [each.shown for each in self._head], names, self.sources)

    def _kept(self, pages: Mapping[View, str]) -> list[PageRef]:
        for text in pages.values():
            self.sources.text(text)
        return [view.reference(text) for view, text in pages.items()]

    def pages_changed_by_hand(self, plan: Plan) -> bool:
        """A note can add the page as it now stands, but what was edited by hand should not stay in view."""
        return any(
            revision.source in notes.BY_HAND and (revision.saved or 0) > view.as_of and record.values[0].until
            for view in self._changed_pages(plan)
            for record in views.records_of(self.facts, view.key)
            for revision in record.revisions
        )

    def _changed_pages(self, plan: Plan) -> list[View]:
        changed = []
        for ref in {ref["page"]: ref for ref in refs(plan["notes"], "pages")}.values():
            view = views.view_of(ref, self.facts) if ref["as_of"] < self.facts.last_saved else None
            now = view and views.text_of(self.facts, view._replace(as_of=self.facts.last_saved))
            if view and now != self.sources.texts.get(ref["checksum"]):
                changed.append(view)
        return changed

    def for_message(
        self, plan: Plan, note: Note, kept: Sequence[BaseMessage], body: Sequence[BaseMessage], tokens: int
    ) -> Note:
        """The note, with what the user's message calls for from beyond the window. The most needed parts go first."""
        base, question = rendering.size(note, self.sources), text_of(self._asked) if self._asked else ""

        def left() -> int:
            return tokens - (rendering.size(note, self.sources) - base)

        note = self._with_corrections(plan, note, left() // 4)
        found = self._selected(plan, question, left() * 5 // 6)
        latest = {ref["page"]: ref["checksum"] for ref in refs(plan["notes"], "pages")}
        note["pages"] = [ref for ref in self._kept(found.pages) if latest.get(ref["page"]) != ref["checksum"]]
        wanted = notes.unshown([each.shown for each in (*self._head, *found.facts)], plan, {m.id for m in kept if m.id})
        fitting = layout.fitting_facts(wanted, min(left() // 2, plan["room"]["facts"]), self._zone)
        note["facts"] = [*dict.fromkeys([*note.get("facts", ()), *map(self.sources.fact, fitting)])]
        if not (self._asked and self._run.beyond_window):
            return note
        with self._database.backend.quick_read() as sql:
            waiting = unread(sql, self._run, self.facts)
            unfinished = tasks.asked_about(sql, self._run, question) if self._run.lasting else []
            unfinished = [each for each in unfinished if may_offer(sql, each[0], each[1], self.facts)]
        note["unread"] = self._unread(plan, waiting, min(left() // 2, layout.unread_allowance(self._limit)))
        resumable = self._agent.settings.memory_tools
        note |= notes.for_tasks(unfinished, plan, self.material, self.sources, left() * 3 // 4, resumable=resumable)
        return note | self._recalled(plan, note, kept, body, min(left(), layout.recall_allowance(self._limit)), found)

    def _with_corrections(self, plan: Plan, note: Note, tokens: int) -> Note:
        """What this thread's messages or summary say, and the user has changed elsewhere since. It must come last."""
        told, note = {*refs([*plan["notes"], note], "replaced")}, note.copy()
        changed = self.facts.changed_elsewhere.get(self._run.thread_id, [])[-_MOST_CORRECTIONS:]
        for record, old in changed:
            if fact_ref(old) not in told:
                successor = record if record.is_current else self.facts.get(old.replaced_by or "")
                new = [self.sources.fact(successor.shown)] if successor and successor.is_current else []
                more = Note(replaced=[self.sources.fact(old)], facts=new)
                if (tokens := tokens - rendering.size(more, self.sources)) >= 0:
                    note["replaced"] = [*note.get("replaced", ()), *more["replaced"]]
                    note["facts"] = [*note.get("facts", ()), *new]
        return note

    def _selected(self, plan: Plan, question: str, tokens: int) -> Selection:
        """With each page that the request shows already, if it has changed."""
        tools, tokens = self._agent.settings.memory_tools, tokens - prompt.size(prompt.PAGES)
        template = selection.view_at(self.facts, "", self.material.now, tokens, can_read_on=tools)
        shown = {*notes.facts_shown(plan)}
        head = [each for each in self._head if fact_ref(each.fact) in shown]
        found = selection.select(
            self._database, self._run, self.facts, question, template, shown=head, as_pages=not self.material.small
        )
        for old in filter(self._has_news, self._changed_pages(plan)):
            room = min(old.tokens, tokens - sum(map(prompt.size, found.pages.values())))
            view = old._replace(as_of=template.as_of, today=template.today, tokens=room)
            if all(each.key != view.key for each in found.pages):
                if not views.text_of(self.facts, view):  # All of it has ended, and the old copy must not stand.
                    view = view._replace(past=True)
                found.pages[view] = views.text_of(self.facts, view)
        found.pages = {view: text for view, text in found.pages.items() if text}
        return found

    def _has_news(self, view: View) -> bool:
        """False if the page changed only through messages that the model still has."""
        seen = {(self._run.thread_id, each.id) for each in self._window}
        return any(
            (revision.saved or 0) > view.as_of and seen.isdisjoint(revision.sources)
            for record in views.records_of(self.facts, view.key)
            for revision in record.revisions
        )

    def _unread(self, plan: Plan, waiting: Sequence[Excerpt], tokens: int) -> list[ExcerptRef]:
        shown = {ref["checksum"] for ref in refs(plan["notes"], "unread")}
        fitting = fitting_excerpts(prompt.UNREAD, waiting, tokens, self._zone)
        return [ref for ref in self._references(fitting) if ref["checksum"] not in shown]

    def _references(self, quotes: Sequence[Excerpt]) -> list[ExcerptRef]:
        return [self.sources.excerpt(each, self._run.thread_id) for each in quotes]

    def _recalled(
        self,
        plan: Plan,
        note: Note,
        kept: Sequence[BaseMessage],
        body: Sequence[BaseMessage],
        tokens: int,
        beside: Selection,
    ) -> Note:
        if not (self.material.recall and self._asked and tokens > 0):
            return Note()
        found, ending = excerpts.unasked(
            self._database,
            self._run,
            text_of(self._asked),
            shown=[str(each.id) for each in kept],
            opening=self._state["cursor"]["start"] == 0 and self._window[0] is self._asked,
            tokens=tokens,
            zone=self._zone,
            beside=beside,
        )
        if self.material.small and not self._run.shared and asks_about_oneself(text_of(self._asked)):
            found = [each for each in found if each.role != "assistant"]  # It would repeat its own earlier mistakes.
        if not (found or ending):
            return Note()
        zone = self._zone
        shown = "\n".join(map(full_text, rendering.with_notes(body, [*plan["notes"], note], self.sources)))
        ending = fitting_excerpts(prompt.LEFT_OFF, ending, tokens // 2 if found else tokens, zone, shown=shown)[::-1]
        section = quoted(prompt.LEFT_OFF, ending, zone)
        found = fitting_excerpts(
            prompt.RECALLED, found, tokens - prompt.size(section), zone, shown=f"{shown}\n{section}"
        )
        return Note(left_off=self._references(ending), recalled=self._references(in_time_order(found)))
