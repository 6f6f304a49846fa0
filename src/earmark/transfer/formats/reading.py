"""Telling the formats apart, by content alone."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

from earmark.errors import FormatError, UsageError
from earmark.transfer.formats import mistaken, native, plain
from earmark.transfer.formats.fields import Malformed, optional
from earmark.transfer.formats.products import chatgpt, claude, claude_code, librechat, memories, open_webui
from earmark.transfer.formats.records import Contents, Found, ImportedThread, Skipped
from earmark.transfer.formats.sources import Source
from earmark.transfer.formats.stream import Stream
from earmark.types import Json

UNKNOWN = (
    "not an Earmark, ChatGPT or Claude.ai export, one from Claude Code, LibreChat, Open WebUI or mem0,"
    " or a list of messages with role and content"
)
_MOST_UNKNOWN_FIRST = 20  # Unknown records, such as a header line, that may come before the first known one.


class UnknownFormat(FormatError):
    def __init__(self, source: Source, reason: str | None = None) -> None:
        self.reason = reason or UNKNOWN
        super().__init__(f"{source.place} is {reason or f'{UNKNOWN}: give one of those'}")


def read(source: Source, advance: Callable[[int], None]) -> Iterator[Found]:
    """A conversation comes only once it has been read to its end."""
    try:
        yield from _read(source, advance)
    except FormatError as error:
        if kind := mistaken.not_json(source):
            raise FormatError(f"{source.place} is {kind}") from error
        raise


def _read(source: Source, advance: Callable[[int], None]) -> Iterator[Found]:
    """A record is a whole conversation, some memories, or one line of the conversation that fills the file."""
    stream = Stream(source, advance)
    known = False  # Whether any record has been recognized.
    messages: list[Json] = []  # The lines of a plain list.
    log: list[Json] = []  # Claude Code's lines.
    unknown, first_unknown, mistake = 0, "", None
    for key, record in _with_snapshots(stream):
        fields = record if isinstance(record, dict) else {}
        if key == "threads" or (not known and "earmark" in fields):
            yield from _read_native(source, advance)
            return
        if messages and not key and fields.get("conversations") == []:  # ShareGPT's: the stream gave its messages.
            fields, messages = fields | {"conversations": messages}, []
        if remembers := memories.matches(fields):  # An object may hold messages too.
            known = True
            yield from _guarded(stream.place, memories.read(fields, stream.place))
        if claude_code.matches(fields) or (log and "message" in fields):
            known = True
            log.append(fields)
        elif reader := _reader(fields, source, listed=stream.place != source.place):
            known = True
            yield from _attempt(stream.place, reader)
        elif plain.as_message(fields):
            known = True
            messages.append(fields)
        elif log and "type" in fields:
            log.append(fields)
        elif not remembers and fields.get("conversations") != []:
            unknown, first_unknown = unknown + 1, first_unknown or stream.place
            mistake = mistake or mistaken.not_a_conversation(record)
            if not known and unknown > _MOST_UNKNOWN_FIRST:
                break
        if not (messages or log):
            stream.release()
    if unknown and not known:
        raise UnknownFormat(source, mistake)
    if unknown:
        more = f", like {unknown - 1:,} more after it" if unknown > 1 else ""
        yield Skipped(first_unknown, f"neither a conversation nor a message{more}")
    if log and (not messages or any("message" in line for line in log)):  # Or it was a plain list's header.
        yield from _attempt(source.place, partial(claude_code.read, log, source))
    if messages or not known:
        yield from _attempt(source.place, partial(plain.read, {"messages": messages}, source.stem, source.modified))


def _with_snapshots(stream: Stream) -> Iterator[tuple[str, Any]]:
    """The records, with each of LangGraph's state snapshots as an object. `dumps` writes one as an array."""
    records = stream.records()
    for key, record in records:
        if stream.item == 1 and not key and plain.is_langgraph_state(record):  # The file may be a single snapshot.
            following = [each for _, each in islice(records, 1)]
            if following and isinstance(following[0], list):
                record = [record, *following, *(each for _, each in records)]
            else:
                yield from ((key, each) for each in (record, *following))
                continue
        if isinstance(record, list) and len(record) > 4 and isinstance(record[0], dict) and "messages" in record[0]:
            record = {"values": record[0], "created_at": record[4]}
        yield key, record


def _reader(fields: Json, source: Source, *, listed: bool) -> Callable[[], ImportedThread] | None:
    for product in (chatgpt, claude, librechat, open_webui):
        if product.matches(fields):
            return partial(product.read, fields, source.modified)
    if not plain.as_message(fields) and (conversation := plain.as_conversation(fields)):
        own = optional(fields, "name", str) or optional(fields, "title", str)
        return partial(plain.read, conversation, own if own and listed else source.stem, source.modified)
    return None


def _attempt(place: str, reader: Callable[[], ImportedThread]) -> Iterator[Found]:
    def results() -> Iterator[Found]:
        found = reader()
        yield from (Skipped(place, problem) for problem in found.problems if problem)
        if found.entries or found.changes:
            yield found
        elif not any(found.problems):
            yield Skipped(place, "only hidden or empty messages" if found.left_out else "no messages")

    return _guarded(place, results())


def _guarded(place: str, results: Iterable[Found]) -> Iterator[Found]:
    try:
        yield from results
    except (Malformed, UsageError) as error:
        yield Skipped(place, str(error))
    except RecursionError:
        yield Skipped(place, "it is nested too deeply")


def _read_native(source: Source, advance: Callable[[int], None]) -> Iterator[Found]:
    """Check the whole file first, so that a restore never stops half way for a fault in it."""
    head: Json = {}
    origins: dict[str, str] = {}
    projects: dict[str, str] = {}
    fault = None
    for place, key, record in _records(source, lambda _: advance(0)):
        if key != "threads":
            if head or not isinstance(record, dict):
                raise FormatError(f"{source.place} goes on after its export ends: keep one export in each file")
            head = record
        elif not fault:
            try:
                with _placed(place):
                    conversation = native.thread(record)
                origins[str(record["id"])] = conversation.origin
                if conversation.project:
                    projects[str(record["id"])] = conversation.project
            except FormatError as error:
                fault = error  # The version may come later, and explain it.
    if "earmark" not in head:
        raise UnknownFormat(source)
    native.check_version(head, source.place)
    if fault:
        raise fault
    with _placed(source.place):
        if head.get("threads") != []:  # The stream leaves it so, once it has handed out the items.
            raise Malformed("an export must be one object, with an array of threads")
        contents, lasting = Contents(origins, native.declarations(head), projects), native.lasting(head)
    yield contents
    for place, key, record in _records(source, advance):
        if key == "threads":
            with _placed(place):
                conversation = native.thread(record)
            yield conversation
    yield from lasting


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
