"""What must happen around a run and cannot happen in a node: by then the input is already stored."""

import dataclasses
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command

from earmark.access import user_of
from earmark.errors import UsageError
from earmark.history import branching, edits, returning
from earmark.history.checkpointer import MemoryCheckpointer
from earmark.learning.timing import UrgentRead
from earmark.nodes import admission
from earmark.nodes.agent import Agent
from earmark.nodes.run import Run
from earmark.options import depth_of, options_of
from earmark.stores.locks.leases import Lease, fenced
from earmark.stores.threads import ThreadRow
from earmark.text.inputs import checked_message, checked_value
from earmark.types import Json


class Guard:
    def __init__(self, agent: Agent, checkpointer: MemoryCheckpointer, default_user: str | None, served: bool) -> None:
        self._agent = agent
        self._checkpointer = checkpointer
        self._database = agent.database
        self._default_user = admission.register_default_user(self._database, default_user)
        self._served = served

    def options(self, config: RunnableConfig, context: object = None) -> Json:
        return options_of(config, context, served=self._served)

    def _thread(self, options: Json) -> ThreadRow | None:
        return self._database.find_thread(options["thread_id"], options.get("user_id"))

    def hold(self, options: Json) -> AbstractContextManager[Lease]:
        """Another user is refused before they can wait for the thread."""
        return self._database.locks.hold(options["thread_id"], partial(self._thread, options))

    def ahold(self, options: Json) -> AbstractAsyncContextManager[Lease]:
        return self._database.locks.ahold(options["thread_id"], partial(self._thread, options))

    def before_read(self, options: Json) -> None:
        thread, checkpointer = self._thread(options), self._database.checkpointer
        # An imported thread gets its first checkpoint when it is first looked at.
        if thread and thread.size and not checkpointer.count(thread.id):
            with self._database.writing(thread.user, thread.id) as (sql, thread):
                if not checkpointer.count(thread.id):
                    edits.restart(self._database, sql, thread)

    def begin_run(self, options: Json, given: Any, lease: Lease) -> tuple[Run, Any]:
        """Return the run and its input, checked."""
        is_command = isinstance(given, Command)
        if not (given is None or is_command or isinstance(given, Mapping)):
            raise UsageError('the input must be a dict, such as {"messages": [("user", "Hello")]}')
        values, resuming = [given.update if is_command else given], given is None or is_command
        with fenced(lease):
            if is_command and given.resume is not None and not given.goto:
                self._check_paused(options, given.resume)
            run, (checked,) = self._begin(options, values, lease, self._default_user, resuming=resuming)
            self._branch(run, self._earlier_state(options))
            if isinstance(checked, dict) and returning.history_in(checked.get("messages", [])):
                with self._database.reading(run.user, run.thread_id) as (sql, thread):  # Before a checkpoint has it.
                    checked["messages"] = returning.sifted(sql, thread, checked["messages"])
        run = dataclasses.replace(run, called=depth_of(options) > 0)
        return run, dataclasses.replace(given, update=checked) if is_command else checked

    def _check_paused(self, options: Json, answer: object) -> None:
        """A subgraph is resumed through its parent."""
        if not options.get("checkpoint_ns"):
            self._thread(options)  # Another user is refused first.
            place = {key: options[key] for key in ("thread_id", "checkpoint_id") if options.get(key)}
            saved = self._database.checkpointer.get_tuple({"configurable": place})
            writes = (saved and saved.pending_writes) or []
            admission.check_awaited(options, answer, saved.checkpoint if saved else None, writes)

    def begin_update(self, options: Json, updates: Sequence[Any], lease: Lease) -> tuple[Run, list[Any], Json | None]:
        """Return the run, the updates, checked, and the state to branch from once LangGraph has accepted them.

        As in LangGraph, a caller who names no user may edit any thread.
        """
        self.before_read(options)
        thread = self._thread(options)
        user = (user_of(thread.user) or None) if thread else self._default_user
        return *self._begin(options, updates, lease, user, resuming=False), self._earlier_state(options)

    def _begin(
        self, options: Json, updates: Sequence[Any], lease: Lease, user: str | None, *, resuming: bool
    ) -> tuple[Run, list[Any]]:
        checked = [_checked(values) if isinstance(values, Mapping) else values for values in updates]
        inputs = [(self._agent, values) for values in checked if isinstance(values, Mapping)]
        run = admission.admit(self._database, options, user, lease, resuming=resuming, inputs=inputs)
        self._checkpointer.hold_back(lease)
        return run, checked

    def _earlier_state(self, options: Json) -> Json | None:
        if not options.get("checkpoint_id") or options.get("checkpoint_ns"):
            return None
        return branching.earlier_state(self._database, options["thread_id"], str(options["checkpoint_id"]))

    def _branch(self, run: Run, earlier: Json | None) -> None:
        if earlier is not None:
            admission.rewind(self._database, run, earlier, self._agent.limit.ceiling)

    def complete(self, run: Run, *, edited: bool, earlier: Json | None = None) -> UrgentRead:
        """After a run or update that succeeded. One that did not end in a reply has yet to reach the transcript."""
        with fenced(run.lease):
            if run.lease:
                self._checkpointer.release(run.lease)
            self._branch(run, earlier)
            state = self._database.checkpointer.values(run.thread_id) if edited or run.compact else None
            return admission.complete(self._database, run, state, self._agent.limit.ceiling)


def _checked(values: Mapping[str, Any]) -> Json:
    checked: Json = {key: checked_value(value) for key, value in values.items() if key != "messages"}
    if "messages" in values:
        given = values["messages"]
        checked["messages"] = [checked_message(each) for each in (given if isinstance(given, list) else [given])]
    return checked
