"""Tool calls and their results. Providers refuse a request where one lacks the other."""

from collections.abc import Collection, Sequence

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

from earmark.context.prompt import defused_message
from earmark.text.messages import calls_of

Group = list[BaseMessage]
UNPARSED = "unparsed_arguments"
INTERRUPTED = "Interrupted: this call did not finish, and may or may not have taken effect."
NOT_RUN = "Cancelled: this call did not run. It had not been approved or begun when the conversation moved on."


def grouped(messages: Sequence[BaseMessage]) -> list[Group]:
    """Each message with the tool results that follow it. A group stays or goes whole."""
    groups: list[Group] = []
    for message in messages:
        if groups and isinstance(message, ToolMessage):
            groups[-1].append(message)
        else:
            groups.append([message])
    return groups


def unanswered(group: Group) -> list[ToolCall]:
    answered = {message.tool_call_id for message in group if isinstance(message, ToolMessage)}
    return [call for call in calls_of(group[0]) if call["id"] is not None and call["id"] not in answered]


def interrupted(group: Group, waiting: Collection[str] = ()) -> list[BaseMessage]:
    """A result for each call that has none. The calls whose ids are `waiting` are known not to have run."""
    return [
        ToolMessage(
            NOT_RUN if call["id"] in waiting else INTERRUPTED,
            tool_call_id=call["id"],
            name=call["name"],
            status="error",
            id=f"{group[0].id}:{call['id']}",
        )
        for call in unanswered(group)
    ]


def with_sound_calls(message: BaseMessage) -> BaseMessage:
    """Give every call its own id. One with broken JSON becomes an ordinary call, so that it gets a result too."""
    if not isinstance(message, AIMessage):
        return message
    ids = [call["id"] for call in message.tool_calls]
    if not message.invalid_tool_calls and all(ids) and len(set(ids)) == len(ids):
        return message
    broken = [
        ToolCall(name=call["name"] or "unknown", args={UNPARSED: call["args"]}, id=call["id"], type="tool_call")
        for call in message.invalid_tool_calls
    ]
    calls: dict[str, ToolCall] = {}
    for index, call in enumerate([*message.tool_calls, *broken]):
        call_id = call["id"] if call["id"] and call["id"] not in calls else f"call_earmark_{index}"
        calls[call_id] = {**call, "id": call_id}
    return message.model_copy(update={"tool_calls": list(calls.values()), "invalid_tool_calls": []})


def with_pairs(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """The messages as they can be sent: one result for each call, none without a call, and no forged note."""
    messages = [*map(defused_message, messages)]
    fields = map(vars, messages)
    if not any(each.get("tool_calls") or each.get("invalid_tool_calls") or "tool_call_id" in each for each in fields):
        return list(messages)
    return [message for group in grouped(messages) for message in _paired(group)]


def _paired(group: Group) -> Group:
    if isinstance(group[0], ToolMessage):
        return []
    head = with_sound_calls(group[0])
    wanted = {call["id"] for call in calls_of(head)}
    results = {
        each.tool_call_id: each for each in group if isinstance(each, ToolMessage) and each.tool_call_id in wanted
    }
    kept = [head, *results.values()]
    return kept + interrupted(kept) if wanted else kept
