"""The window: when and where to cut it, and how to fit it into a request."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, pairwise

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from earmark.context.budget import MIN_ROOM
from earmark.context.pairing import Group, grouped, with_pairs
from earmark.context.plan import Shape
from earmark.text.clipping import cleared, clip_message, even_share
from earmark.text.messages import attachments_of, full_text, text_of, without_reasoning
from earmark.text.tokens import count_message

# A cut keeps this share of the allowance. Rare, deep cuts save summaries and keep the prompt's start cached.
_KEPT = 0.2
_CURRENT = 0.6  # The share of the allowance that a request or tool result gets if it is too long to show whole.
# Each step handles the whole window, cleared results included. These two keep a late step as quick as an early one.
_MOST_IN_TURN = 400  # Messages.
_MOST_HELD = 16  # Times the allowance.
_MIN_CLIP = 24
_CLOSING = 40  # Tokens for the user's message that must follow calls which are merged into one assistant's message.

Clips = list[list[int]]  # A message's index, and the tokens that it may take.


def request_of(messages: Sequence[BaseMessage]) -> HumanMessage | None:
    """The user's message that began the current turn."""
    return next((message for message in reversed(messages) if isinstance(message, HumanMessage)), None)


def since_given(messages: Sequence[BaseMessage], given: Collection[str | None]) -> list[BaseMessage]:
    """The messages whose ids are `given`, and those that come after them."""
    last = max((index for index, each in enumerate(messages) if each.id in given), default=-1)
    return [each for index, each in enumerate(messages) if index > last or each.id in given]


def unanswered_indexes(messages: Sequence[BaseMessage]) -> list[int]:
    """The user's earlier messages that got no reply. A provider may have refused those."""
    return [index for index, pair in enumerate(pairwise(messages)) if pair[0].type == "human" == pair[1].type]


def is_crowded(messages: Sequence[BaseMessage]) -> bool:
    """Whether the current turn has too many messages in the window, however small they are."""
    return len(messages) > _MOST_IN_TURN and request_of(messages[-_MOST_IN_TURN:]) is None


@dataclass(frozen=True)
class Allowance:
    window: int
    limit: int  # Of the whole request.
    pageable: bool  # Whether the model has `read_message`.

    @property
    def per_message(self) -> int:
        """Where older messages are clipped at a cut."""
        return self.limit // 4


class _Window:
    """The request and the newest group are `current`: they are never cut, only clipped."""

    def __init__(self, groups: list[Group], allowance: Allowance) -> None:
        self.groups = groups
        users = [index for index, group in enumerate(groups) if isinstance(group[0], HumanMessage)]
        self.request = users[-1] if users else 0
        self.previous_request = users[-2] if len(users) > 1 else 0
        self.current = sorted({self.request, len(groups) - 1}) if groups else []
        self.older = [index for index in range(len(groups)) if index not in self.current]
        self._allowance = allowance
        self.sizes = {index: self._older_size(groups[index]) for index in self.older}
        size = sum(_size(groups[index]) for index in self.current)
        whole = groups and groups[-1][-1].type == "tool" and size <= allowance.window
        self.current_size = size if whole else min(size, int(allowance.window * _CURRENT))
        self.room = allowance.window - self.current_size  # For the older groups.
        self.roomy = min(self.room, allowance.window // 2)  # If they take no more, the next cut is some way off.

    def _older_size(self, messages: Iterable[BaseMessage]) -> int:
        return sum(min(count_message(each), self._allowance.per_message) for each in messages)

    @cached_property
    def cleared_sizes(self) -> dict[int, int]:
        clear = partial(cleared, pageable=self._allowance.pageable)
        return {index: self._older_size(map(clear, self.groups[index])) for index in self.older}

    def must_shrink(self, start: int, *, full: bool) -> bool:
        return self.size_from(start) > (self.roomy if full else self.room)

    def clearing_is_enough(self, start: int) -> bool:
        lean = sum(size for index, size in self.cleared_sizes.items() if index >= start)
        return lean <= self.roomy and sum(map(_size, self.groups[start:-1])) <= _MOST_HELD * self._allowance.window

    def to_clear(self) -> int:
        """How many messages lose their long tool results. The newest results stay, as far as there is room."""
        spare = min(self.room - sum(self.cleared_sizes.values()), int(self._allowance.window * _KEPT))
        for index in reversed(self.older):
            spare -= (saved := self.sizes[index] - self.cleared_sizes[index])
            if saved and spare < 0:
                return sum(map(len, self.groups[: index + 1]))
        return 0

    def size_from(self, start: int) -> int:
        return sum(size for index, size in self.sizes.items() if index >= start)

    def start_within(self, tokens: int) -> int:
        """The first group of the longest run of newest older groups that fits."""
        for index in reversed(self.older):
            tokens -= self.sizes[index]
            if tokens < 0:
                return index + 1
        return 0


def evictions(
    messages: Sequence[BaseMessage],
    allowance: Allowance,
    max_messages: int | None,
    *,
    compact: bool = False,
    full: bool = False,
) -> list[BaseMessage]:
    """The messages that must leave the window, oldest first. To `compact` is to keep only the latest turn.

    A request that is `full` may be so because of its notes. Cutting only those would leave it full again soon.
    None leave for lack of room if it is enough to clear old tool results, which `fit` then does.
    """
    crowded = is_crowded(messages)
    if max_messages is None and not (compact or full or crowded) and _size(messages) <= allowance.window:
        return []
    window = _Window(grouped(messages), allowance)
    start = window.request if compact else 0
    if max_messages is not None:
        earlier = sum(len(group) for group in window.groups[start : window.request])
        while earlier > max_messages:
            earlier -= len(window.groups[start])
            start += 1
    room = window.room
    if window.must_shrink(start, full=full) and not window.clearing_is_enough(start):
        cut = window.start_within(min(room, int(allowance.window * _KEPT)))
        # "Shorten that" needs the turn before, however deep the cut.
        if window.size_from(window.previous_request) <= room * 0.75:
            cut = min(cut, window.previous_request)
        while cut < window.request and not isinstance(window.groups[cut][0], HumanMessage):
            cut += 1
        start = max(start, cut)
    if crowded:
        recent = grouped(messages[-int(_MOST_IN_TURN * _KEPT) :])
        start = max(start, len(window.groups) - len(recent) + 1)
    return [message for index in window.older if index < start for message in window.groups[index]]


def _size(group: Sequence[BaseMessage]) -> int:
    return sum(map(count_message, group))


def shaped(messages: Sequence[BaseMessage], shape: Shape) -> list[BaseMessage]:
    """The messages as a request shows them: validly paired, and clipped."""
    plain = [*map(without_reasoning, messages[: shape["plain"]]), *messages[shape["plain"] :]]
    paired = with_pairs([*map(_without_attachments, plain[: shape["bare"]]), *plain[shape["bare"] :]])
    old = shape.get("cleared", 0)
    paired[:old] = [cleared(message, pageable=shape["pageable"]) for message in paired[:old]]
    for index, tokens in shape["clips"]:
        if index < len(paired):
            paired[index] = clip_message(paired[index], tokens, pageable=shape["pageable"])
    for index, tokens in reversed(shape["merged"]):
        if index < len(paired):
            group = grouped(paired[index:])[0]
            paired[index : index + len(group)] = [_merged(group, tokens)]
    return paired


def _without_attachments(message: BaseMessage) -> BaseMessage:
    note = {"content": f"{text_of(message)}\n[attachments left out]"}
    return message.model_copy(update=note) if attachments_of(message) else message


def _merged(group: Group, tokens: int) -> BaseMessage:
    kind = HumanMessage if isinstance(group[0], HumanMessage) else AIMessage
    return clip_message(kind("\n".join(map(full_text, group)), id=group[0].id), tokens, pageable=False)


def fit(messages: Sequence[BaseMessage], allowance: Allowance, shape: Shape, *, full: bool) -> tuple[list[int], Shape]:
    """At a cut: the indexes of the messages to leave out, and the shape that brings the rest within the allowance."""
    pageable, cap = shape["pageable"], allowance.per_message
    window = _Window(grouped(shaped(messages, shape)), allowance)
    if window.must_shrink(0, full=full) and (old := window.to_clear()):
        shape = shape | {"cleared": old}
        window = _Window(grouped(shaped(messages, shape)), allowance)
    groups, room = window.groups, window.room
    # Clipping cannot shrink the framing of very many calls, so these are the sizes after it.
    older = {index: _size(_capped(groups[index], cap, pageable)) for index in window.older}
    while older and sum(older.values()) > room:
        del older[min(older)]
    caps, merged = dict.fromkeys(older, cap), {}
    room = allowance.window - sum(older.values())
    if sum(_size(groups[index]) for index in window.current) > room:
        # These must be clipped in any case. Clipping them further leaves room for the next messages, and saves a cut.
        room = min(room, max(window.current_size, MIN_ROOM))
    for index, later in zip(window.current, [*window.current[1:], None], strict=False):
        share = room - (0 if later is None else min(_size(groups[later]), room // 2))
        if (even := _even_cap(groups[index], share, pageable)) is None:
            merged[index] = share - _CLOSING
            room -= count_message(_merged(groups[index], merged[index])) + _CLOSING
        else:
            caps[index] = even
            room -= _size(_capped(groups[index], even, pageable))

    # `with_pairs` keeps every group but one of stray results, which can only come first.
    given = [group for group in grouped(messages) if group[0].type != "tool"]
    kept = sorted([*caps, *merged])
    shown = {id(message) for index in kept for message in given[index]}
    skipped = [index for index, message in enumerate(messages) if id(message) not in shown]
    result: Shape = shape | {
        "plain": len(messages) - len(skipped),
        "bare": shape["bare"] - sum(index < shape["bare"] for index in skipped),
        "clips": [],
        "merged": [],
    }
    at, starts = 0, [0, *accumulate(map(len, groups))]
    if "cleared" in shape:
        result["cleared"] = sum(len(groups[index]) for index in kept if starts[index] < shape["cleared"])
    for index in kept:
        if index in merged:
            result["merged"].append([at, merged[index]])
        else:
            result["clips"] += _clips(groups[index], caps[index], at)
        at += len(groups[index])
    return skipped, result


def fit_more(new: Sequence[BaseMessage], at: int, left: int, window: int, *, pageable: bool) -> Clips | None:
    """Between cuts: how to clip paired messages that start at index `at`, or None if they need a cut.

    Only what a cut could not show whole either is clipped.
    """
    size = _size(new)
    if size <= left:
        return []
    room = min(int(window * _CURRENT), left * 4 // 5)
    cap = _even_cap([*new], room, pageable) if size > window and room >= window // 3 else None
    return None if cap is None else _clips(new, cap, at)


def _clips(messages: Sequence[BaseMessage], cap: int, at: int) -> Clips:
    return [[at + index, cap] for index, message in enumerate(messages) if count_message(message) > cap]


def _capped(group: Group, cap: int, pageable: bool) -> Group:
    return [clip_message(message, cap, pageable=pageable) for message in group]


def _even_cap(group: Group, room: int, pageable: bool) -> int | None:
    """None if there are more messages than there is room for."""
    if _size(group) <= room:
        return room
    cap = even_share(map(count_message, group), room)
    return cap if cap >= _MIN_CLIP and _size(_capped(group, cap, pageable)) <= room else None
