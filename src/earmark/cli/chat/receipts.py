"""A turn's receipt in words."""

from collections.abc import Iterable, Iterator

from earmark.cli.chat.thread import ChatThread
from earmark.cli.listings import label
from earmark.cli.terminal import counted, one_line
from earmark.context.receipts import PARTS
from earmark.history.replay import Replay
from earmark.types import Excerpt, Json, Thread

_BAR = 30
_QUOTED = 60
_SHOWN = 200
_EXAMPLES = 3
_KINDS = {
    "system": "System messages",
    "preference": "Preferences",
    "fact": "Facts",
    "replaced": "Facts marked as no longer true",
    "page": "Pages",
    "pin": "Pins",
    "summary": "Summary of earlier messages",
    "task": "Task",
    "unfinished": "Unfinished tasks of other threads",
    "unread": "Messages that waited for the learner",
    "left_off": "The end of the last thread",
    "recalled": "Recalled",
}
_LEFT_OUT = {
    "clipped": "Clipped to fit",
    "evicted": "Left the window in this turn",
    "omitted": "In the window, but not sent",
}


def receipt_text(receipt: Json, heading: str, conversation: ChatThread, threads: Iterable[Thread]) -> str:
    """A receipt holds only ids, so the words are looked up now, and what was forgotten stays so."""

    def quoted(message_id: str, thread_id: str | None = None) -> str:
        words = conversation.words(message_id, thread_id)
        return "(since removed)" if words is None else f'"{one_line(words, _QUOTED)}"'

    labels = {each.id: f"thread {label(each)}" for each in threads} | {conversation.id: "this thread"}
    lines = [f"{heading}: {quoted(receipt['turn'])}", *_sizes(receipt)]
    if requests := conversation.replay(receipt):
        lines += _items(requests[-1], labels)
    else:  # Release 0.1 named only the excerpts.
        lines.append(f"Recalled: {counted(len(receipt['recalled']), 'excerpt')}")
        for each in receipt["recalled"]:
            place = one_line(labels.get(each["thread_id"], "a deleted thread"))
            lines.append(f"  {place}: {quoted(each['message_id'], each['thread_id'])}")
    for key, title in _LEFT_OUT.items():
        if ids := receipt[key]:
            lines += [f"{title}: {counted(len(ids), 'message')}", *(f"  {quoted(each)}" for each in ids[:_EXAMPLES])]
            lines += [f"  and {len(ids) - _EXAMPLES} more"] if len(ids) > _EXAMPLES else []
    if not any(receipt[key] for key in _LEFT_OUT):
        lines.append("Nothing was clipped or evicted in this turn.")
    return "\n".join([*lines, *_events(receipt)])


def _items(request: Replay, labels: dict[str, str]) -> Iterator[str]:
    for kind, title in _KINDS.items():
        items = [item for item in request.items if item.kind == kind]
        if kind == "recalled":
            yield f"{title}: {counted(len(items), 'excerpt')}"
        elif items:
            yield f"{title}:"
        for item in items:
            if item.text is None:
                yield "  (since removed)"
            elif isinstance(item.source, Excerpt):
                place = one_line(labels.get(item.source.thread_id, "another thread"))
                yield f'  {place}{", outdated" if item.source.outdated else ""}: "{one_line(item.text, _SHOWN)}"'
            else:
                lines = item.text.splitlines() if kind == "page" else [item.text]
                yield from (f"  {one_line(line, _SHOWN)}" for line in lines)
    if not request.exact:
        yield "Some of what was sent has been forgotten or edited since, so this is not all that the model saw."


def _sizes(receipt: Json) -> Iterator[str]:
    yield f"Sent about {receipt['total']:,} tokens, of a budget of {receipt['budget']:,}:"
    facts = receipt["facts"]
    notes = {"window": counted(receipt["messages"], "message"), "facts": f"{facts['shown']} of {facts['known']} known"}
    for part in PARTS:
        tokens = receipt["tokens"][part]
        bar = "#" * round(_BAR * tokens / max(1, receipt["total"]))
        yield "  ".join(filter(None, [f"  {part:<12} {tokens:>7,}", bar, notes.get(part)]))


def _events(receipt: Json) -> Iterator[str]:
    if receipt.get("cut"):
        yield f"The request was built afresh ({receipt['cut']})."
    elif receipt.get("sent"):
        yield "The request was the previous one plus more, so a provider can read most of it from its cache."
    if receipt.get("ending"):
        yield f"The reply was {receipt['ending']}."
    if receipt["summary"]:
        yield "Summary: updated" if receipt["summary"] == "updated" else f"Summary: put off ({receipt['summary']})"
    if receipt["unsummarized"]:
        yield f"Outside both the window and the summary, but searchable: {counted(receipt['unsummarized'], 'message')}"
    if len(receipt["requests"]) > 1:
        yield f"Requests in this turn, in tokens: {', '.join(map(str, receipt['requests']))} (the last is shown)"
    if receipt["overflows"]:
        yield f"The provider refused {counted(receipt['overflows'], 'request')} as too long, so the budget was lowered."
    for reason in receipt["refused"]:
        yield f"Not saved: {one_line(reason)}"
    if usage := receipt["usage"]:
        yield (
            f"The provider counted {usage['input_tokens']:,} tokens in ({usage['cached_tokens'] or 0:,} cached)"
            f" and {usage['output_tokens']:,} out"
            + (f"; {written:,} were written to its cache." if (written := usage.get("cache_write_tokens")) else ".")
        )
    else:
        yield "The provider reported no usage."
