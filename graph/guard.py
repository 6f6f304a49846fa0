"""What must happen around a run and cannot happen in a node: by then the input is already stored."""

import dataclasses
from collections.abc import Mapping, Sequence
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
        self.locks = self._services.locks

    def options(self, config: RunnableConfig, context: object = None) -> Json:
        return calls.options_of(config, context, served=self._served)

    def check_caller(self, options: Json) -> None:
        """Refuse another user before they can wait for, or hold up, the thread."""
        calls.look_up(self._services, options)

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
        if isinstance(given, Command):
            update = self._begin(options, [given.update], lease)[0]
            return dataclasses.replace(given, update=update)
        if given is not None and not isinstance(given, Mapping):
            raise UsageError('the input must be a dict, such as {"messages": [("user", "Hello")]}')
        return self._begin(options, [given], lease, new_turn=given is not None)[0]

    def begin_update(self, options: Json, updates: Sequence[Any], lease: Lease) -> list[Any]:
        """As in LangGraph, a caller who names no user may edit any thread."""
        self.before_read(options)
        if options.get("user_id") is None and (thread := calls.look_up(self._services, options)):
            return self._begin(options, updates, lease, owner=thread.user)
        return self._begin(options, updates, lease)

    def _begin(
        self, options: Json, updates: Sequence[Any], lease: Lease, *, new_turn: bool = False, owner: str | None = None
    ) -> list[Any]:
        call, thread = calls.describe(self._services, options, self._default_user if owner is None else owner or None)
        checked = [_checked(values) if isinstance(values, Mapping) else values for values in updates]
        for values in checked:
            if isinstance(values, Mapping):
                self._assistant.check_room(thread.state if thread else {}, values)
        call = dataclasses.replace(call, lease=lease)
        thread = thread or calls.claim(self._services, call)
        if options.get("checkpoint_id") and not options.get("checkpoint_ns"):
            recording.branch(self._services, call, str(options["checkpoint_id"]), self._assistant.limit.ceiling)
        if new_turn:
            recording.rescue_results(self._services, call)
        self._agent.running[call.thread_id] = call
        self._checkpointer.hold_back(call.thread_id)
        return checked

    def settle(self, options: Json, *, edited: bool) -> None:
        """After a run or update that succeeded. One that did not end in a reply has yet to reach the transcript."""
        call: Call = self._agent.running[options["thread_id"]]
        self._checkpointer.release(call.thread_id)
        if edited or call.compact:
            self._assistant.record(call, self._services.checkpointer.values(call.thread_id), manual=True)
        self._services.checkpointer.thin(call.thread_id, self._services.keep_checkpoints)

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
