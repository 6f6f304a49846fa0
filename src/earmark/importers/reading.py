"""Telling the formats apart, by content alone."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from earmark.core.errors import FormatError, UsageError
from earmark.core.records import Json
from earmark.importers import chatgpt, claude, native, plain
from earmark.importers.fields import Malformed, optional, required
from earmark.importers.records import Contents, Conversation, Found, Lasting, Skipped
from earmark.importers.sources import Source
from earmark.importers.stream import Stream

UNKNOWN = "not an Earmark, ChatGPT or Claude.ai export, nor a list of messages with role and content"
_PATIENCE = 20  # Unknown records, such as a header line, that may come before the first known one.


class UnknownFormat(FormatError):
    def __init__(self, source: Source) -> None:
        super().__init__(f"{source.place} is {UNKNOWN}: give one of those")


def read(source: Source, advance: Callable[[int], None]) -> Iterator[Found]:
    """A conversation comes only once it has been read to its end."""
    stream, known = Stream(source, advance), False
    messages: list[Json] = []
    unknown: list[Skipped] = []
    for key, record in stream.records():
        fields = record if isinstance(record, dict) else {}
        if key == "threads" or (not known and "earmark" in fields):
            yield from _read_native(source, advance)
            return
        if plain.is_message(fields):
            messages.append(fields)
        elif found := _conversation(fields, stream.place, source):
            yield found
        elif fields.get("conversations") != []:
            unknown.append(Skipped(stream.place, "neither a conversation nor a message"))
            if not known and len(unknown) > _PATIENCE:
                break
            continue
        known = True
        if not messages:
            stream.release()
    if unknown and not known:
        raise UnknownFormat(source)
    yield from unknown
    if messages:
        yield _attempt(source.place, lambda: plain.read(messages, source.stem, source.modified))
    elif not known:
        yield Skipped(source.place, "no messages")


def _conversation(fields: Json, place: str, source: Source) -> Conversation | Skipped | None:
    if "mapping" in fields and fields.keys() & {"current_node", "create_time", "conversation_id", "title", "id"}:
        return _attempt(place, lambda: chatgpt.read(fields, source.modified))
    if "chat_messages" in fields:
        return _attempt(place, lambda: claude.read(fields, source.modified))
    messages = fields.get("messages")
    if messages == [] or (isinstance(messages, list) and any(map(plain.is_message, messages))):
        own = optional(fields, "name", str) or optional(fields, "title", str)
        name = own if own and place != source.place else source.stem
        return _attempt(place, lambda: plain.read(messages, name, source.modified))
    return None


def _attempt(place: str, reader: Callable[[], Conversation]) -> Conversation | Skipped:
    try:
        found = reader()
    except (Malformed, UsageError) as error:
        return Skipped(place, str(error))
    return found if found.entries or found.changes else Skipped(place, "no messages")


def _read_native(source: Source, advance: Callable[[int], None]) -> Iterator[Found]:
    """Check the whole file first, so that a restore never stops half way for a fault in it."""
    head: Json = {}
    origins: dict[str, str] = {}
    fault = None
    for place, key, record in _records(source, lambda _: advance(0)):
        if key != "threads":
            if head or not isinstance(record, dict):
                raise FormatError(f"{source.place} goes on after its export ends: keep one export in each file")
            head = record
        elif not fault:
            try:
                with _placed(place):
                    origin = native.thread(record).origin
                    origins[str(record["id"])] = origin
            except FormatError as error:
                fault = error  # The version may come later, and explain it.
    if "earmark" not in head:
        raise UnknownFormat(source)
    native.check_version(head, source.place)
    if fault:
        raise fault
    with _placed(source.place):
        required(head.get("threads"), list, "threads")
        contents, lasting = Contents(origins, native.declarations(head)), Lasting(native.shelves(head))
    yield contents
    for place, key, record in _records(source, advance):
        if key == "threads":
            with _placed(place):
                conversation = native.thread(record)
            yield conversation
    yield lasting


def _records(source: Source, advance: Callable[[int], None]) -> Iterator[tuple[str, str, Any]]:
    stream = Stream(source, advance)
    for key, record in stream.records():
        yield stream.place, key, record
        stream.release()


@contextmanager
def _placed(place: str) -> Iterator[None]:
    try:
        yield
    except (Malformed, UsageError) as error:
        raise FormatError(f"{place}: {error}; mend the file, or export it again") from error
