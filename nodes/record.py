"""Begins a turn: stores new messages in the transcript, and queues the user's for learning."""

from collections.abc import Sequence
from typing import cast

from langchain_core.messages import BaseMessage, HumanMessage

from earmark.context.budget import check_fits
from earmark.context.task import after_results
from earmark.database import Database
from earmark.history import changes, edits, returning
from earmark.history.reconciling import Reconciled, reconcile, with_interrupted
from earmark.learning import intake, timing
from earmark.nodes.agent import Agent
from earmark.nodes.run import Run
from earmark.nodes.state import State
from earmark.search.withdrawn import without_withdrawn
from earmark.stores import transcript
from earmark.stores.threads import ThreadRow
from earmark.text.messages import not_for_learning, text_of
from earmark.text.tokens import count_text


def record(agent: Agent, run: Run, state: State) -> State:
    agent.database.learners.offer(agent.model, run.user)
    update = store_new(agent.database, run, state, agent.limit.ceiling)
    if any(each.type == "human" for each in state.get("messages", [])[-1:]):
        timing.before_reply(agent.database, run.user)
    return update


def store_new(database: Database, run: Run, state: State, limit: int, *, manual: bool = False) -> State:
    """A `manual` update comes between steps, so its open tool calls may still run and are left open."""
    given, continuing = state.get("messages", []), bool(state.get("cursor"))
    with database.writing(run.user, run.thread_id) as (sql, thread):
        after = _starting_point(state, thread)
        found = reconcile(database, sql, thread, run, given, after["cursor"], continuing=continuing, manual=manual)
        known = without_withdrawn(sql, run, found.known)
        withdrawn = {str(now.id): now for now, before in zip(known, found.known, strict=True) if now is not before}
        for entry in transcript.by_ids(sql, thread, [*withdrawn]) if withdrawn else ():
            edits.overwrite(database, sql, thread, entry, withdrawn[str(entry.message.id)])
        new, after["system"] = _with_system(found, after["system"], limit)
        if not manual:
            new = returning.resent(sql, thread, new)
            new = with_interrupted(sql, thread, found.known, new)

        if not run.learn:
            new = [not_for_learning(each) if isinstance(each, HumanMessage) else each for each in new]

        now, anew = database.now(), thread.size + returning.history_in(new)
        for entry in edits.append(database, sql, thread, [(each, now) for each in new], lasting=run.lasting):
            if isinstance(entry.message, HumanMessage) and run.learns:
                intake.take_in(database, sql, thread, entry, resent=entry.position < anew)

        results = [*found.missed, *new] if continuing else new
        pins = after["pins"]
        after["task"], after["pins"] = after_results(after["task"], pins, results)
        after["cursor"] = after["cursor"] | {"start": found.start, "seen": thread.size}
        if run.called and not manual and any(each.type == "ai" for each in [*found.known, *new][-1:]):
            after["cursor"]["called"] = 1
        if thread.scope == "user" and not run.lasting:
            after["cursor"]["private"] = 1
        if manual and after["task"] != thread.state.get("task", {}):
            thread.updated = max(thread.updated, now.timestamp())
        # Manual pins go in the system message, so one that the model asked for must not count as manual.
        edits.note_state(sql, thread, after, manual=manual and set(after["pins"]) <= set(pins))

    update = cast(State, {key: value for key, value in after.items() if value != state.get(key)})
    window = [message for message in (*known, *new) if message.type != "system"]
    if list(map(id, window)) != list(map(id, given)):
        update["messages"] = window
    return update


def check_room(agent: Agent, held: State, given: State) -> None:
    """Refuse pins or system messages that would leave no room, before they are stored."""
    texts = [text_of(message) for message in given.get("messages", ()) if message.type == "system"]
    if texts or "pins" in given or "system" in given:
        limit, state = agent.limit.current(), held | given
        state["system"] = _system_texts(state.get("system", ()), texts, limit)
        if sum(agent.fixed(state).values()) > sum(agent.fixed(held).values()):
            check_fits(limit, agent.fixed(state))


def _starting_point(state: State, thread: ThreadRow) -> State:
    """A state with no cursor has never met this thread, so all but its input comes from the journal."""
    blank = changes.blank()
    given = {key: value for key, value in state.items() if key in blank}
    if state.get("cursor"):
        return cast(State, blank | given)
    return cast(State, blank | thread.state | {key: value for key, value in given.items() if value})


def _with_system(found: Reconciled, held: Sequence[str], limit: int) -> tuple[list[BaseMessage], list[str]]:
    """The messages to store, and the system texts that hold now."""
    replaced = {text_of(message) for message in found.edited if message.type == "system"}
    held = [text for text in held if text not in replaced]
    # Many clients send their system message on every turn; once is enough for the transcript.
    new = [each for each in found.new if not (each.type == "system" and text_of(each) in held)]
    return new, _system_texts(held, found.system, limit)


def _system_texts(held: Sequence[str], given: Sequence[str], limit: int) -> list[str]:
    """System messages outlive trimming. Old ones give way only when all together pass a quarter of the limit."""
    texts = [text for text in dict.fromkeys([*(each for each in held if each not in given), *given]) if text.strip()]
    while given and texts and texts[0] not in given and sum(map(count_text, texts)) > limit // 4:
        del texts[0]
    return texts
