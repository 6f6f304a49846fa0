"""Adds what left the window to the rolling summary."""

import logging
import time
from functools import reduce

from langchain_core.messages import BaseMessage

from earmark import log
from earmark.context.receipts import with_usage
from earmark.context.summary import extract, summary_request
from earmark.facts import knowledge
from earmark.learning.withholding import for_summary
from earmark.models.chat.adapting import for_one_call
from earmark.models.chat.asking import Ask, Steps
from earmark.models.chat.failures import describe_failure, overflow_limit
from earmark.models.chat.stop_reasons import ending_of
from earmark.nodes.agent import Agent
from earmark.nodes.request import RequestBuilder
from earmark.nodes.run import Run
from earmark.nodes.state import State
from earmark.stores import transcript
from earmark.text.ids import storable
from earmark.text.messages import text_of, without_thinking
from earmark.text.tokens import REQUEST_OVERHEAD, count_message, count_text
from earmark.types import Entry

_log = logging.getLogger("earmark")

_MAX_CHUNKS = 4  # In one step, so that a long backlog slows several turns a little and none a lot.
_PAGE = 600  # Messages: more than a job's window holds, so that one cut needs one summary.
_PAUSE = 4  # After a timeout, no summary is tried for this many timeouts: a hung model must not delay every turn.

# The new summary and how many messages it took in, or why there is none.
_Outcome = tuple[str, int] | str


def has_backlog(agent: Agent, run: Run, state: State) -> bool:
    """A summary that failed is tried again on the next turn, not on this one's next round."""
    wanted = agent.settings.budget.summarize and run.beyond_window and state["receipt"]["summary"] in (None, "updated")
    return wanted and state["cursor"]["folded"] < state["cursor"]["start"]


def summarize(agent: Agent, run: Run, state: State) -> Steps[State]:
    """On any failure, the backlog waits for a later turn."""
    receipt, summary, cursor, status = state["receipt"], state.get("summary", ""), state["cursor"].copy(), "updated"
    allowance, answers = RequestBuilder(agent, run, state).layout.room["summary"], list[BaseMessage]()
    for _ in range(_MAX_CHUNKS):
        with agent.database.reading(run.user, run.thread_id) as (sql, thread):
            backlog = transcript.between(sql, thread, cursor["folded"], min(cursor["start"], cursor["folded"] + _PAGE))
            backlog = for_summary(backlog, thread.id, knowledge.facts(sql, run.reads("facts")))
        if not backlog:
            cursor["folded"] = cursor["start"]
            break
        outcome = yield from _extended(agent, summary, backlog, allowance, receipt["budget"], answers)
        if isinstance(outcome, str):
            status = outcome
            break
        summary, count = outcome
        cursor["folded"] += count
    log.event("summary", run.user, run.thread_id, status=status, messages=cursor["folded"] - state["cursor"]["folded"])
    return State(summary=summary, cursor=cursor, receipt=reduce(with_usage, answers, receipt) | {"summary": status})


def _extended(
    agent: Agent, summary: str, backlog: list[Entry], allowance: int, limit: int, answers: list[BaseMessage]
) -> Steps[_Outcome]:
    """The model's answer is added to `answers`, since it is billed whether or not it is used."""
    if isinstance(agent.summarizer, str):
        return extract(summary, backlog, allowance), len(backlog)
    if time.monotonic() < agent.no_summary_until:
        return "timed out"
    messages, count = summary_request(summary, backlog, min(limit, agent.summary_limit.current()), allowance)
    if not count or allowance <= 0:
        return "no room"
    answer = yield Ask(for_one_call(agent.summarizer), messages, internal=True, timeout=agent.settings.summary_timeout)
    if isinstance(answer, Exception):
        return _failed(agent, answer, summary, messages)
    answers.append(answer)
    text = without_thinking(storable(text_of(answer))).strip()
    if ending := ending_of(answer):
        return ending
    if not text:
        return "empty"
    return (text, count) if count_text(text) <= allowance else "too long"


def _failed(agent: Agent, error: Exception, summary: str, messages: list[BaseMessage]) -> _Outcome:
    if isinstance(error, TimeoutError) and not error.args:
        agent.no_summary_until = time.monotonic() + agent.settings.summary_timeout * _PAUSE
        return "timed out"
    sent, window = REQUEST_OVERHEAD + sum(map(count_message, messages)), overflow_limit(error)
    if window is not None and agent.summary_limit.lower(sent, window):
        return summary, 0
    _log.info("the summary was put off: %s", describe_failure(error))
    return "failed"
