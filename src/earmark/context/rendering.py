"""From a plan and its sources to the messages of a request."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta, timezone
from functools import cache
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from earmark.context import prompt, small_models
from earmark.context.plan import Note, PreferenceRef, Sources, TaskRef
from earmark.context.task import key_of, task_lines
from earmark.text.clipping import clip_text
from earmark.text.messages import block_text
from earmark.text.tokens import count_message, count_text

# A note's keys, in the order of their sections, each with the part of the budget that it counts under.
_PARTS = {
    "preferences": "preferences",
    **dict.fromkeys(("replaced", "facts", "names"), "facts"),
    "pins": "pins",
    "summary": "summary",
    **dict.fromkeys(("left_off", "recalled"), "recall"),
    "pages": "facts",
    "unread": "recall",
    **dict.fromkeys(("unfinished", "task"), "task"),
}


def sections(note: Note, sources: Sources, *, head: bool = False) -> list[tuple[str, str]]:
    """Each section's text, with the part of the budget that it counts under. What is gone is left out."""
    zone, found = timezone(timedelta(minutes=note.get("offset", 0))), list[tuple[str, str]]()
    # Every note of a plan is rendered on every turn, and most have few of these keys.
    for key, part in _PARTS.items():
        if note.get(key):
            found += [(part, text) for text in _texts(key, note, sources, zone, head=head)]
    closing = [
        prompt.today_line(note["today"]) if "today" in note else "",
        prompt.LAST_ROUND if note.get("last_round") else "",
        prompt.manner_line(dict(_values(note["manner"], sources))) if "manner" in note else "",
        small_models.ACKNOWLEDGE if note.get("acknowledge") else "",
        prompt.FORGOT if note.get("forgot") else "",
        *map(prompt.refusal_line, note.get("refused", ())),
    ]
    found.append(("preferences", " ".join(filter(None, closing))))
    return [(part, prompt.defused(text)) for part, text in found if text]


def _texts(key: str, note: Mapping[str, Any], sources: Sources, zone: timezone, *, head: bool) -> list[str]:
    refs = note[key]
    match key:
        case "preferences":
            lines = [prompt.preference_line(*each) for each in _values(refs, sources)]
            return [prompt.section(prompt.PREFERENCES if head else prompt.NEW_PREFERENCES, lines)]
        case "replaced":
            lines = [prompt.ended_line(sources.facts[ref], zone) for ref in refs if ref in sources.facts]
            return [prompt.section(prompt.REPLACED, lines)]
        case "facts":
            return prompt.fact_sections([sources.facts[ref] for ref in refs if ref in sources.facts], zone)
        case "names" | "pages":
            pages = [sources.texts[ref["checksum"]] for ref in refs if ref["checksum"] in sources.texts]
            return ["".join(pages) if key == "names" else prompt.section(prompt.PAGES, pages)]
        case "pins":
            return [pins_section([sources.texts[ref] for ref in refs if ref in sources.texts])]
        case "summary":
            return [_clipped(prompt.SUMMARY, sources.texts.get(refs[0], ""), refs[1])]
        case "unfinished":
            return [_unfinished(ref, sources) for ref in refs]
        case "task":
            return [_clipped(prompt.TASK, "\n".join(task_lines(sources.tasks.get(refs[0], {}))), refs[1])]
    heading = {"left_off": prompt.LEFT_OFF, "recalled": prompt.RECALLED, "unread": prompt.UNREAD}[key]
    return [prompt.section(heading, [prompt.quotation(each, zone) for each in map(sources.quoted, refs) if each])]


def _values(refs: Sequence[PreferenceRef], sources: Sources) -> Iterator[tuple[str, Any]]:
    for ref in refs:
        if "checksum" not in ref:
            yield ref["key"], prompt.NOT_SET
        elif ref["checksum"] in sources.preferences:
            yield ref["key"], sources.preferences[ref["checksum"]]


def _unfinished(ref: TaskRef, sources: Sources) -> str:
    task = sources.tasks.get(ref["checksum"], {})
    heading = prompt.unfinished_heading(ref["day"], ref["days_ago"], key_of(task) if ref["resumable"] else None)
    return _clipped(heading, "\n".join(task_lines(task)), ref["tokens"])


def pins_section(pins: Sequence[str]) -> str:
    return prompt.section(prompt.PINS, [prompt.defused(f"- {pin}") for pin in pins])


def _clipped(heading: str, text: str, tokens: int) -> str:
    text = clip_text(prompt.defused(text), tokens - count_text(heading) - 6) if text else ""
    return prompt.section(heading, [text] if text else [])


def size(note: Note, sources: Sources) -> int:
    """Without the tags around it."""
    return sum(prompt.size(text) for _, text in sections(note, sources))


@cache
def framing() -> int:
    """The most that a note's tags can add, with a message to carry them."""
    return count_message(HumanMessage(f"{prompt.context_block([])}\n\n{prompt.OPENING}"))


def with_notes(messages: Sequence[BaseMessage], notes: Sequence[Note], sources: Sources) -> list[BaseMessage]:
    """The messages with their notes. The first note is the head."""
    placed: dict[int, list[Note]] = {}
    for note in notes:
        # A head cannot go in an assistant's message, so it then gets one of its own, before the first.
        at = -1 if note is notes[0] and messages and messages[0].type != "human" else note["at"]
        placed.setdefault(at, []).append(note)

    def block(at: int) -> str:
        return _block([text for note in placed[at] for _, text in sections(note, sources, head=note is notes[0])])

    result: list[BaseMessage] = [HumanMessage(block(-1) + prompt.OPENING)] if -1 in placed else []
    for index, message in enumerate(messages):
        if index not in placed:
            result.append(message)
        elif not isinstance(message, HumanMessage | ToolMessage):
            result += [message, HumanMessage(block(index) + prompt.GO_ON)]
        elif notes[0].get("small") and isinstance(message, HumanMessage) and isinstance(message.content, str):
            result += _as_exchange(message, placed[index], sources)
        else:
            result.append(_noted(message, text) if (text := block(index)) else message)
    return result


def _as_exchange(message: HumanMessage, notes: Sequence[Note], sources: Sources) -> list[BaseMessage]:
    """For a small model: an earlier exchange in which the user tells it all this, and then their message."""
    said, dated, other, before, after = list[str](), list[str](), list[str](), list[str](), list[str]()
    for note in notes:
        zone = timezone(timedelta(minutes=note.get("offset", 0)))
        facts = {ref: each for ref in note.get("facts", ()) if (each := sources.facts.get(ref))}
        facts = {ref: each for ref, each in facts.items() if each.source != prompt.SHARED}
        quoted = {
            ref["checksum"]: sources.excerpts.get(ref["checksum"])
            for ref in note.get("recalled", ())
            if not ref["outdated"]
        }
        words = {ref: each for ref, each in quoted.items() if each and each.role == "user"}
        said += [small_models.as_name(each.text) if each.topic == "name" else each.text for each in facts.values()]
        said += [each.text for each in words.values()]
        for text, time in (
            *((each.text, each.time) for each in facts.values()),
            *((each.text, each.time) for each in words.values()),
        ):
            day = f" (said on {time.astimezone(zone):%Y-%m-%d})" if time and small_models.needs_date(text) else ""
            dated.append(prompt.defused(text + day))
        rest = note | Note(
            facts=[ref for ref in note.get("facts", ()) if ref not in facts],
            recalled=[ref for ref in note.get("recalled", ()) if ref["checksum"] not in words],
            preferences=[ref for ref in note.get("preferences", ()) if ref["key"] not in prompt.MANNER],
            manner=[],
        )
        before += [prompt.today_line(rest.pop("today"))] if "today" in rest else []
        after += [small_models.ACKNOWLEDGE] if rest.pop("acknowledge", False) else []
        after.append(small_models.manner_line(dict(_values(note.get("manner", ()), sources))))
        other += [text for _, text in sections(rest, sources, head=True)]
    question = message.model_copy(update={"content": prompt.joined([*before, str(message.content), *after])})
    if not (said or other):
        return [question]
    told = _block(other) + "\n".join(dated)
    return [HumanMessage(told.strip()), AIMessage(small_models.said_back(said)), question]


def extra_for_small(note: Note, sources: Sources) -> int:
    """How many more tokens a note takes as an exchange than its sections and tags do."""
    exchange = sum(map(count_message, _as_exchange(empty := HumanMessage(""), [note], sources))) - count_message(empty)
    return max(0, exchange - size(note, sources) - framing())


def _block(texts: Sequence[str]) -> str:
    return prompt.context_block(texts) + "\n\n" if texts else ""


def _noted(message: BaseMessage, block: str) -> BaseMessage:
    """The note comes before a user's words, so that their question is the last thing that the model reads."""
    said: Any = message.content
    if isinstance(message, ToolMessage):
        after = "\n\n" + block.rstrip()
        content = said + after if isinstance(said, str) else [*said, {"type": "text", "text": after}]
    elif isinstance(said, str):
        content = block + said
    elif said and isinstance(said[0], dict) and block_text(said[0]):
        content = [said[0] | {"text": block + said[0]["text"]}, *said[1:]]
    else:
        content = [{"type": "text", "text": block}, *said]
    return message.model_copy(update={"content": content})
