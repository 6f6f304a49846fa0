"""Folding what left the window into the rolling summary."""

import logging
import time
from collections.abc import Mapping
from typing import Any, Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage

from earmark.core.failures import describe_failure, overflow_limit
from earmark.core.inputs import encodable
from earmark.core.messages import text_of
from earmark.core.records import Entry, Json
from earmark.core.summary import extract, summary_request
from earmark.core.tokens import REQUEST_OVERHEAD, count_message, count_text
from earmark.service.calls import Call
from earmark.service.limits import Limit
from earmark.service.services import Services
from earmark.service.steps import Ask, Steps
from earmark.stores import transcript

_log = logging.getLogger("earmark")

_MAX_CHUNKS = 4  # In one step, so that a long backlog slows several turns a little and none a lot.
_PAGE = 400
_REST = 4  # After a timeout, in timeouts: a hung summarizer must not delay every turn.


class Summarizer:
    def __init__(
        self, services: Services, model: BaseChatModel | Literal["extractive"], limit: Limit, timeout: float
    ) -> None:
        self._services = services
        self._model = model
        self._limit = limit
        self._timeout = timeout
        self._resting_until = 0.0

    def fold(self, call: Call, state: Mapping[str, Any], allowance: int, limit: int) -> Steps[tuple[Json, str]]:
        """The new summary and cursor, and how it went. On any failure the backlog waits for a later turn."""
        summary, cursor, outcome = state.get("summary", ""), dict(state["cursor"]), "updated"
        for _ in range(_MAX_CHUNKS):
            with self._services.reading(call.user, call.thread_id) as (sql, thread):
                stop = min(cursor["start"], cursor["folded"] + _PAGE)
                backlog = transcript.between(sql, thread, cursor["folded"], stop)
            if not backlog:
                cursor["folded"] = cursor["start"]
                break
            folded = yield from self._fold_chunk(summary, backlog, allowance, limit)
            if isinstance(folded, str):
                outcome = folded
                break
            summary, count = folded
            cursor["folded"] += count
        return {"summary": summary, "cursor": cursor}, outcome

    def _fold_chunk(
        self, summary: str, backlog: list[Entry], allowance: int, limit: int
    ) -> Steps[tuple[str, int] | str]:
        """The new summary and how many entries it took in, or why there is none."""
        if isinstance(self._model, str):
            return extract(summary, backlog, allowance), len(backlog)
        if time.monotonic() < self._resting_until:
            return "timed out"
        messages, count = summary_request(summary, backlog, min(limit, self._limit.current()), allowance)
        if not count or allowance <= 0:
            return "no room"
        answer = yield Ask(self._model, messages, internal=True, timeout=self._timeout)
        if isinstance(answer, Exception):
            return self._failed(answer, summary, messages)
        text = encodable(text_of(answer)).strip()
        if not text:
            return "empty"
        return (text, count) if count_text(text) <= allowance else "too long"

    def _failed(self, error: Exception, summary: str, messages: list[BaseMessage]) -> tuple[str, int] | str:
        if isinstance(error, TimeoutError) and not error.args:
            self._resting_until = time.monotonic() + self._timeout * _REST
            return "timed out"
        sent, window = REQUEST_OVERHEAD + sum(map(count_message, messages)), overflow_limit(error)
        if window is not None and self._limit.lower(sent, window):
            return summary, 0
        _log.info("the summary was put off: %s", describe_failure(error))
        return "failed"
