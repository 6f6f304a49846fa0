"""Reads what memory can add to a request: the state, facts, other threads' tasks, and excerpts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from langchain_core.messages import BaseMessage

from earmark.context import layout, notes, prompt, rendering, small_models
from earmark.context.layout import Layout, Material
from earmark.context.plan import Note, Plan, Sources
from earmark.context.quoting import fitting_excerpts, quoted
from earmark.context.receipts import own_requests
from earmark.context.window import request_of
from earmark.history import tasks
from earmark.history.sources import keep_state
from earmark.nodes.agent import Agent
from earmark.nodes.run import Run
from earmark.nodes.state import State
from earmark.search import excerpts, showing
from earmark.search.query.cues import asks_about_oneself
from earmark.stores import journal
from earmark.stores.backend import Sql
from earmark.text.messages import full_text, text_of
from earmark.types import Fact

_RECENT_FACTS, _CLOSEST_FACTS = 20, 6  # For one note, once there are more facts than fit.


def out_of_rounds(agent: Agent, state: State) -> bool:
    return own_requests(state["receipt"]) >= agent.settings.max_tool_rounds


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
        self.known_facts: int = state["receipt"].get("facts", {}).get("known", 0)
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
            last_round=out_of_rounds(self._agent, state),
            recall=self._agent.settings.recall and run.beyond_window,
            small=self._agent.small and self._limit - sum(fixed.values()) >= small_models.LEAST_BUDGET,
        )

    @cached_property
    def layout(self) -> Layout:
        """How a cut would share the budget."""
        with self._database.backend.quick_read() as sql:
            standing = showing.standing(sql, self._run, self._most_facts)
            self.known_facts = standing.total
            laid_out = self._laid_out(standing)
            if laid_out.all_facts or not self._run.shared:
                return laid_out
            # Shared knowledge must not crowd out the user's own facts. It is then shown where it bears on a message.
            return self._laid_out(showing.standing(sql, replace(self._run, shared=()), self._most_facts))

    def _laid_out(self, standing: showing.Standing) -> Layout:
        newest, core, _ = standing
        facts = [layout.as_shown(*each) for each in newest], [layout.as_shown(*each) for each in core]
        return layout.lay_out(self.material, *facts, self.known_facts, self.sources)

    @property
    def _most_facts(self) -> int:
        return max(1, self._limit // 2 // layout.TOKENS_PER_FACT)

    def standing(self, sql: Sql, plan: Plan) -> showing.Standing:
        return showing.standing(sql, self._run, self._most_facts if plan["all_facts"] else _RECENT_FACTS)

    def closest_facts(self, plan: Plan) -> list[str]:
        """At a cut, when the head could not hold every fact."""
        room = plan["room"]["facts"] - plan["tokens"].get("facts", 0)
        return self._fitting(self._closest(self._most_facts, fill=True), plan, set(), room)

    def new_facts(self, plan: Plan, kept: Sequence[BaseMessage], standing: showing.Standing) -> list[str]:
        newest, self.known_facts = [layout.as_shown(*each) for each in standing.newest], standing.total
        said = {each.id for each in kept} - {None}
        if plan["all_facts"] and len(newest) == standing.total:
            fitting = self._fitting(newest, plan, said, plan["room"]["facts"] - plan["tokens"].get("facts", 0))
            if len(fitting) == len(notes.unshown(newest, plan, said)):
                return fitting
        recent = [fact for fact in newest[-_RECENT_FACTS:] if fact.time and fact.time.timestamp() >= plan["time"]]
        return self._fitting(
            [*self._closest(_CLOSEST_FACTS), *reversed(recent)], plan, said, plan["room"]["facts"] // 4
        )

    def _closest(self, limit: int, *, fill: bool = False) -> list[Fact]:
        query = text_of(self._asked) if self._asked else ""
        found = showing.closest(self._database, self._run, query, limit, fill=fill)
        return [layout.as_shown(*each) for each in found]

    def _fitting(self, facts: Sequence[Fact], plan: Plan, said: set[str | None], tokens: int) -> list[str]:
        return [*map(self.sources.fact, layout.fitting_facts(notes.unshown(facts, plan, said), tokens, self._zone))]

    def from_elsewhere(
        self, plan: Plan, note: Note, kept: Sequence[BaseMessage], body: Sequence[BaseMessage], tokens: int
    ) -> Note:
        """What the user's message calls for from beyond the window. A task comes before excerpts."""
        offered = Note()
        if self._asked and self._run.lasting:
            with self._database.backend.quick_read() as sql:
                found = tasks.asked_about(sql, self._run, text_of(self._asked))
            resumable = self._agent.settings.memory_tools
            offered = notes.for_tasks(found, plan, self.material, self.sources, tokens * 3 // 4, resumable=resumable)
        return offered | self._recalled(
            plan, note | offered, kept, body, tokens - rendering.size(offered, self.sources)
        )

    def _recalled(
        self, plan: Plan, note: Note, kept: Sequence[BaseMessage], body: Sequence[BaseMessage], tokens: int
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
        left_off, recalled = (
            [self.sources.excerpt(each, self._run.thread_id) for each in part] for part in (ending, found)
        )
        return Note(left_off=left_off, recalled=recalled)
