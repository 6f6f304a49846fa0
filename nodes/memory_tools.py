"""The memory tools that the model gets. Their names are part of saved threads, and their schemas cost every request."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, Literal, TypeVar

from langchain_core.messages import BaseMessage
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from pydantic import BaseModel

from earmark.context import prompt
from earmark.context import task as rules
from earmark.context.layout import check_pins, recall_allowance
from earmark.context.window import request_of
from earmark.database import Database
from earmark.errors import UsageError
from earmark.history import tasks
from earmark.nodes.run import ToolContext, tool_context
from earmark.nodes.state import State
from earmark.search import reading
from earmark.search.withdrawn import without_withdrawn
from earmark.stores import transcript
from earmark.text.clipping import leading
from earmark.text.ids import storable
from earmark.text.messages import attachments_of, full_text, text_of
from earmark.types import Json
from earmark.workers import in_worker

T = TypeVar("T")
_UNSET: Any = None  # `str | None` would double the size of a parameter's schema.


def _remember(text: str, quote: str, replaces: str = "") -> str:
    context = tool_context()
    database, run = context.database, context.run
    if not run.learns:
        raise UsageError("memory is off in this conversation")
    from earmark.learning.local.remember_tool import remember

    return remember(
        database, run, context.origin("model"), text, quote, replaces, trusted=_only_the_user(context.state)
    )


def _only_the_user(state: State) -> bool:
    """Whether the request holds nothing from outside, such as a tool's result, a file, or what may retell one."""
    results = {each.name for each in state["messages"] if each.type == "tool"} - {"remember", "update_task"}
    retold = state["receipt"]["recalled"] or state.get("summary") or state.get("task", {}).get("last_result")
    return not (retold or results or any(map(attachments_of, state["messages"])))


def _recall(query: str = "", page: str = "", since: str = "", until: str = "", offset: int = 0) -> tuple[str, Json]:
    context = tool_context()
    receipt = context.state["receipt"]
    whole = {str(message.id) for message in context.state["messages"]} - set(receipt["clipped"])
    tokens = min(_result_tokens(receipt), recall_allowance(receipt["budget"]) * (2 if page else 1))
    zone, said = prompt.zone_of(context.state["preferences"]), request_of(context.state["messages"])
    asked = reading.Asked(query, page, since, until, offset, zone=zone, said=text_of(said) if said else "")
    return reading.answer(context.database, context.run, asked, tokens, skip=whole)


def _read_message(id: str, offset: int = 0) -> str:
    context = tool_context()
    run = context.run
    message: BaseMessage | None = next((each for each in context.state["messages"] if each.id == id), None)
    if message is None and run.beyond_window:
        with context.database.reading(run.user, run.thread_id) as (sql, thread):
            entry = transcript.by_id(sql, thread, storable(id))
            message = without_withdrawn(sql, run, [entry.message])[0] if entry else None
    if message is None:
        raise UsageError("this conversation has no message with that id")
    text = full_text(message)
    if not 0 <= offset < len(text):
        raise UsageError(f"offset must be from 0 to {len(text) - 1}")
    page = leading(text[offset:], _result_tokens(context.state["receipt"])) or text[offset]
    stop = offset + len(page)
    return f"{page}\n[{f'next offset: {stop}' if stop < len(text) else 'end'}; {len(text)} characters in all]"


def _result_tokens(receipt: Json) -> int:
    """Small enough not to be clipped in turn."""
    return max(20, int(min(receipt["budget"] // 4, receipt["room"]["window"] // 2)) - 50)


class Step(BaseModel):
    text: str
    status: Literal["todo", "doing", "done", "blocked", "failed"]


def _update_task(
    goal: str = _UNSET,
    steps: list[Step] = _UNSET,
    next_step: str = _UNSET,
    notes: str = _UNSET,
    pin: str = "",
    unpin: str = "",
    resume: str = "",
) -> tuple[str, Json]:
    context = tool_context()
    state = context.state
    if unpin and unpin not in state["pins"]:
        raise UsageError("`unpin` must repeat a pin exactly")
    if pin := pin.strip():
        if not any(pin in text_of(message) for message in state["messages"]):
            raise UsageError("`pin` must be copied word for word from a message")
        # A quarter of the budget stays free, so that the model cannot pin the conversation out of its own window.
        check_pins(state["receipt"], [*state["pins"], pin], share=0.75)
    listed = None if steps is None else [step.model_dump() for step in steps]
    fields = {"goal": goal, "steps": listed, "next_step": next_step, "notes": notes}
    edit = {key: each for key, each in fields.items() if each is not None}
    if resume:
        taken = _taking_over(context, resume.strip())
        edit = dict.fromkeys(rules.FIELDS, "") | rules.edited(taken, edit, add_notes=True)
    if notes and len(rules.edited(state["task"], edit, add_notes=True).get("notes", "")) > rules.MAX_NOTES:
        raise UsageError(f'notes hold {rules.MAX_NOTES} characters: clear them with notes="", then add what matters')
    return "Updated.", {"task": edit, "add_notes": True, "pin": pin, "unpin": unpin}


def _taking_over(context: ToolContext, key: str) -> Json:
    own = context.state["task"]
    if key in rules.taken_over(own):
        return own
    if rules.is_unfinished(own):
        raise UsageError("this conversation has an unfinished task of its own: finish or clear it first")
    with context.database.backend.read() as sql:
        for other in tasks.elsewhere(sql, context.run):
            if rules.key_of(other.task) == key:
                return rules.taking_over(own, other.task)
    raise UsageError("`resume` must be the id of an unfinished task that you were shown")


def _tool(function: Callable[..., Any], description: str, **options: Any) -> BaseTool:
    @wraps(function)
    def refusing(**arguments: Any) -> Any:
        try:
            return function(**arguments)
        except UsageError as error:
            raise ToolException(f"Refused: {error}") from error

    @wraps(function)
    async def awaited(**arguments: Any) -> Any:
        return await in_worker(refusing, **arguments)

    name = function.__name__.lstrip("_")
    return StructuredTool.from_function(
        refusing, awaited, name=name, description=description, handle_tool_error=True, **options
    )


def offered(tools: Sequence[T], database: Database, model: object) -> list[T]:
    """With a learner, the model does not get `remember`. A run that was paused on a call to it can still finish."""
    has_learner = database.learners.would_use_model(model)
    return [tool for tool in tools if not (has_learner and getattr(tool, "name", None) == "remember")]


def make_memory_tools() -> list[BaseTool]:
    return [
        _tool(
            _remember,
            "Save a lasting user fact. quote: their exact words. replaces: a fact it corrects (text='' ends it).",
        ),
        _tool(
            _recall,
            "Search earlier conversations, or read a page and its totals. Dates: YYYY-MM-DD.",
            response_format="content_and_artifact",
        ),
        _tool(
            _update_task,
            "Update the task; omitted fields stay, notes are added. pin: exact text to keep in view.",
            response_format="content_and_artifact",
        ),
        _tool(_read_message, "Read on in a clipped message."),
    ]
