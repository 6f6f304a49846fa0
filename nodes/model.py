"""Builds the request, asks the model, and stores its reply with the receipt."""

from uuid import uuid4

from langchain_core.messages import AIMessage, BaseMessage, message_chunk_to_message

from earmark import log
from earmark.context.budget import MIN_ROOM
from earmark.context.pairing import with_sound_calls
from earmark.context.plan import refs
from earmark.context.receipts import Request, split, with_reply, with_request, with_usage
from earmark.context.stopping import last_reply, recent_calls
from earmark.database import Database
from earmark.errors import ModelError
from earmark.history import edits
from earmark.models.chat.asking import Ask, Steps
from earmark.models.chat.failures import (
    describe_failure,
    is_filtered_reply,
    is_over_in_bytes,
    is_rejection,
    overflow_limit,
    refuses_tools,
)
from earmark.models.chat.stop_reasons import ending_of, filtered_reply, made_safe
from earmark.models.chat.wrappers import client_of
from earmark.nodes.agent import Agent
from earmark.nodes.request import RequestBuilder
from earmark.nodes.run import Run
from earmark.nodes.state import State
from earmark.nodes.trim import to_evict
from earmark.stores import journal, transcript, waiting_calls
from earmark.text.inputs import checked_message
from earmark.text.messages import attachments_of, block_text, calls_of
from earmark.types import Json


def model(agent: Agent, run: Run, state: State) -> Steps[State]:
    """No message comes back if the window must be trimmed, or the request shrunk, first."""
    database, cursor = agent.database, state["cursor"]
    if lost := _lost_reply(database, run, state):
        return _store_reply(database, run, state, *lost)
    with log.span("search_memory", run.thread_id):
        builder = RequestBuilder(agent, run, state)
        request = builder.grown()
        if isinstance(request, str):
            if "evicted" not in cursor and to_evict(agent, run, state, builder, full=request == "window full"):
                return State(cursor=cursor | {"full": 1})
            request = builder.cut(request)
            log.event("cut", run.user, run.thread_id, reason=request.plan["reason"], evicted=cursor.get("evicted", 0))
    if recalled := len([*refs([request.note], "left_off", "recalled")]):
        log.event("recall", run.user, run.thread_id, excerpts=recalled)
    offers_tools = agent.has_tools
    answer = yield Ask(agent.model, request.messages)
    if isinstance(answer, Exception) and offers_tools and refuses_tools(answer):
        agent.drop_tools()
        return (yield from model(agent, run, state))
    if isinstance(answer, Exception) and is_filtered_reply(answer):
        answer = filtered_reply()
    if isinstance(answer, Exception) and is_rejection(answer):
        plainer = builder.cut("request refused")
        if _rejectable(plainer) != _rejectable(request):
            request = plainer
            answer = yield Ask(agent.model, request.messages)
    if isinstance(answer, Exception):
        return _with_lower_limit(agent, state, request, answer)
    message = made_safe(with_sound_calls(checked_message(message_chunk_to_message(answer))))
    if builder.stop:
        message = last_reply(message, builder.stop, agent.settings.max_tool_rounds)
    receipt = with_usage(with_request(state["receipt"], request, state["messages"], cursor, run.thread_id), answer)
    calls = recent_calls(state["receipt"], state["messages"])
    receipt = with_reply(receipt, message, builder.stop or ending_of(answer), calls)
    return _store_reply(database, run, state, message, receipt)


def _rejectable(request: Request) -> tuple[list[int], int]:
    """What a provider may object to in earlier turns: unanswered messages, attachments and reasoning."""
    blocks = (block for each in request.messages if isinstance(each.content, list) for block in each.content)
    return request.plan["skipped"], sum(isinstance(block, dict) and not block_text(block) for block in blocks)


def _with_lower_limit(agent: Agent, state: State, request: Request, error: Exception) -> State:
    """Raise, unless the request was too large and a smaller one can be made."""
    attached = any(map(attachments_of, request.messages))
    if (window := overflow_limit(error)) is not None and not (attached and is_over_in_bytes(error)):
        floor = sum(agent.fixed(state).values()) + MIN_ROOM
        if lower := agent.limit.lower(sum(request.plan["tokens"].values()), window, floor=floor, attachments=attached):
            receipt = state["receipt"]
            return State(receipt=receipt | {"overflows": receipt["overflows"] + 1, "budget": lower})
    raise ModelError(describe_failure(error, client_of(agent.model))) from error


def _lost_reply(database: Database, run: Run, state: State) -> tuple[BaseMessage, Json] | None:
    """The reply and receipt that were stored but reached no checkpoint, if the process died between the two."""
    if not run.resuming:
        return None
    with database.reading(run.user, run.thread_id) as (sql, thread):
        if thread.size != state["cursor"]["seen"] + 1:
            return None
        last = transcript.at(sql, thread, thread.size - 1)
        if not isinstance(last.message, AIMessage) or any(each.id == last.message.id for each in state["messages"]):
            return None
    with database.writing(run.user, run.thread_id) as (sql, thread):
        receipt = journal.last_receipt(sql, thread)
        edits.cut(database, sql, thread, last.position, keep_manual=False)
    same_turn = receipt.get("turn") == state["receipt"]["turn"]
    return last.message, receipt if same_turn else with_reply(state["receipt"], last.message, None)


def _store_reply(database: Database, run: Run, state: State, message: BaseMessage, receipt: Json) -> State:
    with database.writing(run.user, run.thread_id) as (sql, thread):
        known = transcript.known(sql, thread, [str(message.id), str(receipt["turn"])])
        # Some servers give every reply the same id.
        if message.id is None or message.id in known:
            message.id = str(uuid4())
        cursor = state["cursor"].copy()
        cursor.pop("evicted", None)
        cursor.pop("full", None)
        cursor.pop("called", None)
        if cursor["seen"] == thread.size:
            cursor = cursor | {"seen": thread.size + 1}
        edits.append(database, sql, thread, [(message, database.now())], lasting=run.lasting)
        if calls := calls_of(message):
            waiting_calls.reset(sql, thread, str(message.id), (call["id"] for call in calls))
        edits.note_state(sql, thread, state)
        if asked := known.get(receipt["turn"]):
            part, receipt = split(receipt)
            if part:
                journal.add_part(sql, thread, thread.size - 2, part)  # At the request's last message.
            journal.update_receipt(sql, thread, asked.position, receipt)
            receipt = receipt if calls else journal.whole(sql, thread, asked.position, receipt)
    if asked and part and calls:  # A job can write thousands of checkpoints before its turn ends.
        database.checkpointer.thin(run.thread_id, database.keep_checkpoints)
    return State(messages=[message], cursor=cursor, receipt=receipt)
