"""A JSON or JSON Lines file as a stream of records, so that only one is in memory at a time."""

import codecs
import json
import math
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import chain
from typing import Any, NamedTuple

import ijson

from earmark.errors import FormatError, StorageError
from earmark.transfer.formats.sources import DAMAGED_ZIP, Source

MAX_DEPTH = 100
MAX_REPLIES = 10_000  # Nested one inside another.
MAX_DIGITS = 2000
_NESTING = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
_DIGITS = bytes.maketrans(b"123456789", b"0" * 9)
_LINE = re.compile(rb"[^\n]+\s*|\s+")  # With the blank lines after it.
_CHUNK = 2**16
# An escape that the next chunk may finish, an escaped backslash, a surrogate pair, and half of one.
_ESCAPES = re.compile(
    rb"(\\.{0,10}\Z)|\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f][0-9a-f]{2})", re.DOTALL | re.IGNORECASE
)


class Limit(NamedTuple):
    size: int
    values: int


CONVERSATION = Limit(64 * 2**20, 2_000_000)
OWN_THREAD = Limit(512 * 2**20, 20_000_000)  # Earmark's threads can grow for years, and hold receipts too.
_STREAMED = {"conversations": CONVERSATION, "threads": OWN_THREAD}


class Stream:
    def __init__(self, source: Source, advance: Callable[[int], None]) -> None:
        """`advance` is told how many of the file's bytes have been read."""
        self._source = source
        self._advance = advance
        self._line = 1
        self.item = 0  # The number of the array's item that is being read.
        self._limit = CONVERSATION
        self._size = self._values = 0

    @property
    def place(self) -> str:
        return f"{self._source.place}, item {self.item}" if self.item else self._source.place

    def release(self) -> None:
        """The caller holds no record any more, so the limits count from here."""
        self._size = self._values = 0

    def records(self) -> Iterator[tuple[str, Any]]:
        """Each item of a top-level array, or of a `conversations` or `threads` one, and each other top-level value.

        They come with the array's key, or "". An object's streamed arrays are left in it, empty.
        """
        events = self._events()
        for event, value in events:
            if event == "start_array":
                yield from self._items("", events)
            elif event != "start_map":
                yield "", value
            else:
                fields: dict[str, Any] = {}
                for event, key in events:
                    if event == "end_map":
                        break
                    first = next(events)
                    if key in _STREAMED and first[0] == "start_array":
                        self._limit, fields[key] = _STREAMED[key], []
                        yield from self._items(key, events)
                    else:
                        fields[key] = self._value(first, events)
                yield "", fields

    def _items(self, key: str, events: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
        for first in events:
            if first[0] == "end_array":
                break
            self.item += 1
            yield key, self._value(first, events)
        self.item = 0

    def _value(self, first: tuple[str, Any], events: Iterator[tuple[str, Any]]) -> Any:
        builder, key = ijson.ObjectBuilder(), None
        depths = [0]  # Of each open object or array.
        for event, value in chain([first], events):
            if type(value) is Decimal:
                value = float(value) if math.isfinite(value) else None
            builder.event(event, value)
            step = _NESTING.get(event, 0)
            if step > 0:  # LibreChat nests each reply in the `children` of the one before, however long the chat.
                depths.append(depths[-1] + (-1 if key == "children" and event == "start_array" else 1))
            elif step < 0:
                depths.pop()
            key = value if event == "map_key" else None
            self._values += step >= 0 and event != "map_key"
            if depths[-1] >= MAX_DEPTH or len(depths) > 2 * MAX_REPLIES:
                raise self._error(
                    f"it is nested over the limit of {MAX_DEPTH} levels, or {MAX_REPLIES:,} replies: flatten it"
                )
            if self._values > self._limit.values:
                raise self._error(f"a conversation is over the limit of {self._limit.values:,} values: split it")
            if len(depths) == 1:
                break
        return builder.value

    def _events(self) -> Iterator[tuple[str, Any]]:
        events = ijson.sendable_list()
        parser = ijson.basic_parse_coro(events, multiple_values=True)
        try:
            for chunk in self._without_long_numbers(self._chunks()):
                # A line at a time, since the parser does not say where it failed.
                for line in _LINE.findall(chunk):
                    self._size += len(line)
                    if self._size > self._limit.size:
                        raise self._error(f"a conversation is over the limit of {self._limit.size >> 20} MiB: split it")
                    try:
                        parser.send(line)
                    finally:
                        yield from events
                        events.clear()
                    self._line += line.count(b"\n")
        except (ijson.JSONError, ArithmeticError) as error:
            raise self._error(
                "this is not valid JSON, which has no comments, trailing commas or NaN: mend it"
            ) from error
        try:
            parser.close()
        except ijson.JSONError as error:
            raise self._error("the file is empty or truncated: download or export it again") from error
        yield from events

    def _without_long_numbers(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """ijson's C parser crashes the process on a number of over 4,300 digits. Some chunk holds half of one."""
        quoted = 0  # 1 if the chunk begins inside a string, where digits do no harm.
        for chunk in chunks:
            parts = chunk.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"')
            if b"0" * MAX_DIGITS in b" ".join(parts[quoted::2]).translate(_DIGITS):
                raise FormatError(f"{self._source.place} has a number of {MAX_DIGITS:,} digits or more: shorten it")
            quoted = (quoted + len(parts) - 1) % 2
            yield chunk

    def _chunks(self) -> Iterator[bytes]:
        """The file in UTF-8, without the halves of surrogate pairs that the parser refuses."""
        held = b""

        def mended(found: re.Match[bytes]) -> bytes:
            nonlocal held
            held = found[1] or b""
            return b"" if held else rb"\ufffd" if found[2] else found[0]

        for text in self._texts():
            chunk, held = held + text.encode(), b""
            yield _ESCAPES.sub(mended, chunk)
        yield _ESCAPES.sub(mended, held + b" " * 11)

    def _texts(self) -> Iterator[str]:
        try:
            with self._source.open() as file:
                data = file.read(_CHUNK)
                decoder = codecs.getincrementaldecoder(json.detect_encoding(data))()
                while data:
                    self._advance(file.tell())
                    yield decoder.decode(data)
                    # The parser reads a long string again with each chunk, so chunks grow with their record.
                    data = file.read(max(_CHUNK, min(self._size // 4, 2**23)))
                if decoder.getstate()[0]:
                    raise self._error("the file is truncated: download or export it again")
        except UnicodeDecodeError as error:
            self._line += error.object[: error.start].count(b"\n")
            self.item = 0
            raise self._error("this is not UTF-8 or UTF-16 text: give a JSON file, saved as UTF-8") from error
        except DAMAGED_ZIP as error:
            raise self._error("the zip is damaged: download it again") from error
        except OSError as error:
            raise StorageError(f"cannot read {self._source.place}: {error.strerror}") from error

    def _error(self, problem: str) -> FormatError:
        return FormatError(f"{self.place}, line {self._line}: {problem}")
