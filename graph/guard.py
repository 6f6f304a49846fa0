"""What must happen around a run and cannot happen in a node: by then the input is already stored."""

import dataclasses
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command

from earmark.core.errors import UsageError
from earmark.core.ids import checked_name
from earmark.core.inputs import checked_message, checked_value
from earmark.core.records import Json
from earmark.core.task import check_shape
from earmark.nodes.agent import Agent
from earmark.service import calls, ledger, recording
from earmark.service.calls import Call, Lease
from earmark.service.checkpoints import MemoryCheckpointer


class Guard:
    def __init__(self, agent: Agent, checkpointer: MemoryCheckpointer, default_user: str | None, served: bool) -> None:
        self._agent = agent
        self._checkpointer = checkpointer
        self._assistant = agent.assistant
        self._services = agent.assistant.services
        self._default_user = None if default_user is None else checked_name(default_user, "default_user")
        self._services.default_users.add(self._default_user)
        self._served = served

    def options(self, config: RunnableConfig, context: object = None) -> Json:
        return calls.options_of(config, context, served=self._served)

    def hold(self, options: Json) -> AbstractContextManager[Lease]:
        """Another user is refused before they can wait for the thread."""
        return self._services.locks.hold(options["thread_id"], partial(calls.look_up, self._services, options))

    def ahold(self, options: Json) -> AbstractAsyncContextManager[Lease]:
        return self._services.locks.ahold(options["thread_id"], partial(calls.look_up, self._services, options))

    def before_read(self, options: Json) -> None:
        thread = calls.look_up(self._services, options)
        checkpointer = self._services.checkpointer
        # An imported thread gets its first checkpoint when it is first looked at.
        if thread and thread.size and not checkpointer.count(thread.id):
            with self._services.writing(thread.user, thread.id) as (sql, thread):
                if not checkpointer.count(thread.id):
                    ledger.restart(self._services, sql, thread)

    def begin_run(self, options: Json, given: Any, lease: Lease) -> Any:
        """Return the input, checked."""
        is_command = isinstance(given, Command)
        if not (given is None or is_command or isinstance(given, Mapping)):
            raise UsageError('the input must be a dict, such as {"messages": [("user", "Hello")]}')
        values = [given.update if is_command else given]
        (checked,) = self._begin(options, values, lease, self._default_user, resuming=given is None or is_command)
        self._branch(options, self._earlier_state(options))
        return dataclasses.replace(given, update=checked) if is_command else checked

    def begin_update(self, options: Json, updates: Sequence[Any], lease: Lease) -> tuple[list[Any], Json | None]:
        """Return the updates, checked, and the state to branch from once LangGraph has accepted them.

        As in LangGraph, a caller who names no user may edit any thread.
        """
        self.before_read(options)
        thread = calls.look_up(self._services, options)
        user = (thread.user or None) if thread else self._default_user
        return self._begin(options, updates, lease, user, resuming=False), self._earlier_state(options)

    def _begin(
        self, options: Json, updates: Sequence[Any], lease: Lease, user: str | None, *, resuming: bool
    ) -> list[Any]:
        call, thread = calls.describe(self._services, options, user, resuming=resuming)
        checked = [_checked(values) if isinstance(values, Mapping) else values for values in updates]
        for values in checked:
            if isinstance(values, Mapping):
                self._assistant.check_room(thread.state if thread else {}, values)
        if thread is None:
            calls.claim(self._services, call)
        self._agent.running[call.thread_id] = dataclasses.replace(call, lease=lease)
        self._checkpointer.hold_back(call.thread_id)
        return checked

    def _earlier_state(self, options: Json) -> Json | None:
        if not options.get("checkpoint_id") or options.get("checkpoint_ns"):
            return None
        return recording.earlier_state(self._services, options["thread_id"], str(options["checkpoint_id"]))

    def _branch(self, options: Json, earlier: Json | None) -> None:
        if earlier is not None:
            call = self._agent.running[options["thread_id"]]
            recording.branch(self._services, call, earlier, self._assistant.limit.ceiling)

    def settle(self, options: Json, *, edited: bool, earlier: Json | None = None) -> None:
        """After a run or update that succeeded. One that did not end in a reply has yet to reach the transcript."""
        call: Call = self._agent.running[options["thread_id"]]
        self._checkpointer.release(call.thread_id)
        self._branch(options, earlier)
        if edited or call.compact:
            self._assistant.record(call, self._services.checkpointer.values(call.thread_id), manual=True)
        self._services.checkpointer.thin(call.thread_id, self._services.keep_checkpoints)
        self.end(options)

    def is_running(self, options: Json) -> bool:
        return options["thread_id"] in self._agent.running

    def end(self, options: Json) -> None:
        self._agent.running.pop(options["thread_id"], None)
        self._checkpointer.release(options["thread_id"])


def _checked(values: Mapping[str, Any]) -> Json:
    checked: Json = {key: checked_value(value) for key, value in values.items() if key != "messages"}
    check_shape(checked)
    if "messages" in values:
        given = values["messages"]
        checked["messages"] = [checked_message(each) for each in (given if isinstance(given, list) else [given])]
    return checked
