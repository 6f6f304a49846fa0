"""A turn's receipt: what the model saw, what was left out, and why. It holds references and counts, not text."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass

from langchain_core.messages import AIMessage, BaseMessage

from earmark.context.plan import QUOTING, Note, Plan, refs
from earmark.text.messages import calls_of
from earmark.types import Cursor, Json

PARTS = ("instructions", "tools", "preferences", "facts", "pins", "task", "summary", "window", "recall")
_MOST_UNSPLIT = 50  # Requests. Past this, a cut sets the earlier ones aside.
_WRITE_PRICE, _READ_PRICE = 1.25, 0.1


@dataclass(frozen=True)
class Request:
    messages: list[BaseMessage]
    plan: Plan
    is_cut: bool
    note: Note  # What it added.
    clipped: list[str]  # The ids of the messages that it shows in part.
    known_facts: int


def new_receipt(turn: str | None, previous: Json) -> Json:
    """It is `open` until the turn's last reply. It takes over the plan of the previous turn's last request."""
    sent = [plan | {"requests": []} for plan in previous.get("sent", [])[-1:]]
    counts = {"requests": [], "evicted": [], "clipped": [], "recalled": [], "overflows": 0}
    return {"turn": turn, "open": True, "summary": None, "cut": None, "usage": None, "sent": sent} | counts


def reopened(receipt: Json) -> Json:
    """For a further agent that answers in the same turn. It adds its requests to those of the others."""
    return receipt | {"open": True, "overflows": 0, "earlier_requests": _all_requests(receipt)}


def own_requests(receipt: Json) -> int:
    """How many requests the agent that is answering has made in this turn."""
    return _all_requests(receipt) - int(receipt.get("earlier_requests", 0))


def _all_requests(receipt: Json) -> int:
    return len(receipt["requests"]) + int(receipt.get("set_aside", 0))


def split(receipt: Json) -> tuple[Json | None, Json]:
    """A long job's earlier part, to be stored once, and the rest, which every step writes again.

    It splits just after a cut, when the plans before the last can no longer change.
    """
    plans, sizes = receipt.get("sent", []), receipt["requests"]
    if len(sizes) <= _MOST_UNSPLIT or len(plans) < 2 or len(plans[-1]["requests"]) > 1:
        return None, receipt
    part = {"sent": plans[:-1], "requests": sizes[:-1], "evicted": receipt["evicted"], "clipped": receipt["clipped"]}
    # The recall tool needs to know which messages of the window are not shown whole.
    rest = {"sent": plans[-1:], "requests": sizes[-1:], "evicted": [], "set_aside": _all_requests(receipt) - 1}
    gone = {*receipt["evicted"]}
    return part, receipt | rest | {"clipped": [each for each in receipt["clipped"] if each not in gone]}


def last_plan(receipt: Json) -> Plan | None:
    """A receipt from release 0.1 has none."""
    plans: list[Plan] = receipt.get("sent", [])
    return plans[-1] if plans else None


def with_request(
    receipt: Json, request: Request, window: Sequence[BaseMessage], cursor: Cursor, thread_id: str
) -> Json:
    """The sizes are the latest request's; `requests` has the total of each in the turn."""
    plan, earlier = request.plan, receipt.get("sent", [])
    earlier = [each for each in earlier if each["requests"]] if request.is_cut else earlier[:-1]
    total, shown = sum(plan["tokens"].values()), {message.id for message in request.messages}
    recalled = [
        {"thread_id": ref["thread_id"] or thread_id, "message_id": ref["message_id"]}
        for ref in refs(reversed(plan["notes"]), *QUOTING)
    ]
    return receipt | {
        "sent": [*earlier, plan | {"requests": [*plan["requests"], plan["last"]]}],
        "cut": plan["reason"] if request.is_cut else receipt.get("cut"),
        "room": {part: plan["room"][part] for part in ("window", "summary")},
        "tokens": {part: plan["tokens"].get(part, 0) for part in PARTS},
        "total": total,
        "requests": [*receipt["requests"], total],
        "messages": sum(message.id in shown for message in window),
        "omitted": [message.id for message in window if message.id not in shown],
        "clipped": list(dict.fromkeys([*receipt["clipped"], *request.clipped])),
        "recalled": recalled,
        "facts": {"shown": len({*refs(plan["notes"], "facts")}), "known": request.known_facts},
        "unsummarized": cursor["start"] - cursor["folded"],
    }


def with_reply(receipt: Json, reply: BaseMessage, ending: str | None, recent_calls: Sequence[str] = ()) -> Json:
    """`recent_calls` is kept only while the turn goes on."""
    receipt = receipt | {"open": bool(calls_of(reply)), "ending": ending, "recent_calls": [*recent_calls]}
    if not receipt["open"]:
        del receipt["recent_calls"]
    return receipt


def with_usage(receipt: Json, answer: BaseMessage) -> Json:
    """Add one model call to the turn's usage."""
    usage = answer.usage_metadata if isinstance(answer, AIMessage) else None
    if not usage:
        return {"usage": None} | receipt
    details: Json = dict(usage.get("input_token_details", {}))

    def detail(ending: str) -> int:
        """OpenAI's client puts the service tier before a key, and Anthropic's the time that a write lasts."""
        return sum(count or 0 for key, count in details.items() if key.endswith(ending))

    counts = {"input_tokens": usage["input_tokens"], "output_tokens": usage["output_tokens"]}
    counts["cached_tokens"] = detail("cache_read")
    if written := max(detail("cache_creation"), detail("_input_tokens")):
        counts["cache_write_tokens"] = written
    before = receipt.get("usage") or {}
    return receipt | {"usage": before | {key: (before.get(key) or 0) + count for key, count in counts.items()}}


def billed_tokens(usage: Json) -> int:
    """The input at the price of plain tokens, where a write to the cache costs 1.25 times that and a read a tenth."""
    read, written = usage.get("cached_tokens") or 0, usage.get("cache_write_tokens") or 0
    return round(int(usage["input_tokens"]) - read - written + read * _READ_PRICE + written * _WRITE_PRICE)


def relinked(receipt: Json, new_id: Callable[[str], str | None]) -> Json:
    """For export and import: name other threads by their new ids, and leave out the excerpts of any that has none."""

    def moved(listed: list[Json]) -> list[Json]:
        pairs = ((each, each["thread_id"] and new_id(each["thread_id"])) for each in listed)
        return [each | {"thread_id": now} for each, now in pairs if now or each["thread_id"] is None]

    result = deepcopy(receipt)
    for holder in (result, *(note for plan in result.get("sent", ()) for note in plan["notes"])):
        holder |= {key: moved(holder[key]) for key in (*QUOTING, "unfinished") if key in holder}
    return result


def without_text(receipt: Json, holds: Callable[[object], bool]) -> Json:
    """For forget. The only words in a receipt are preferences' keys, values given for one call, and refusals."""
    notes = [note for plan in receipt.get("sent", ()) for note in plan["notes"]]

    def words(ref: Json | str) -> object:
        return ref if isinstance(ref, str) else [ref["key"], ref.get("value")]

    keys = ("preferences", "manner", "refused")
    if not any(holds(words(ref)) for holder in (receipt, *notes) for key in keys for ref in holder.get(key, ())):
        return receipt
    result = deepcopy(receipt)
    for holder in (result, *(note for plan in result.get("sent", ()) for note in plan["notes"])):
        holder |= {key: [ref for ref in holder[key] if not holds(words(ref))] for key in keys if key in holder}
    return result
