"""Keeps a question that was asked many times from crowding out its answer.

Nothing matches a question as well as an earlier asking of it: an echo. The replies to echoes rank next, even if they
all say "I don't know".
"""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

from earmark.text.chatter import chatter
from earmark.text.passages import ASKS, ONLY_ASKS, Passage, code, unpack

Scored = tuple[float, Passage]

_STEP = 0.3  # Each echo or reply scores at least this much below the one before it.
_COPIES = 3  # The user may say the same thing on several days, and each time may matter.
_BARE = 6  # The most telling terms in a question that only asks.


class Demoted(NamedTuple):
    kept: list[Scored]  # Best first.
    copies: list[Passage]  # They say the same as one that is kept.
    repeats: set[int]  # The ids of the copies, the echoes and their replies.


@cache
def _chatter_codes() -> frozenset[int]:
    return frozenset(map(code, chatter()))


def telling_terms(passage: Passage) -> frozenset[int]:
    return frozenset(unpack(passage.codes)) - _chatter_codes()


def is_bare_question(passage: Passage) -> bool:
    """Whether the user only asks. A longer question tells something too: "I moved to ..., so how do I ...?"."""
    asks = passage.role == "user" and passage.speaker is None and passage.whole and passage.traits & ONLY_ASKS
    return bool(asks) and len(telling_terms(passage)) <= _BARE


def is_echo(passage: Passage, asked: Collection[int]) -> bool:
    """Whether it is a user's question with about the same telling terms as those `asked`."""
    if passage.role != "user" or not passage.whole or not passage.traits & (ASKS | ONLY_ASKS):
        return False
    terms = telling_terms(passage)
    common = len(terms.intersection(asked))
    spare = 1 if passage.traits & ONLY_ASKS and common > 1 else 0
    return 2 * common > len(asked) and len(terms) - common <= spare


def demoted(scored: Sequence[Scored], echoes: Collection[Passage]) -> Demoted:
    """Take passages best first. Score echoes and their replies below the best of the others, and set copies aside."""
    after = {(each.thread, each.position + 1) for each in echoes}
    repeats = {
        each.id
        for _, each in scored
        if each in echoes or (each.role == "assistant" and not each.speaker and (each.thread, each.position) in after)
    }
    ceiling = next((score for score, each in scored if each.id not in repeats), scored[0][0] if scored else 0)
    seen: Counter[object] = Counter()
    kept, copies = [], []
    for score, passage in scored:
        echo = passage in echoes
        said = telling_terms(passage) if echo else (passage.role, passage.speaker, passage.size, passage.codes)
        seen[said] += 1
        if seen[said] > (_COPIES if passage.role == "user" and not echo else 1):
            copies.append(passage)
        elif passage.id in repeats:
            ceiling -= _STEP
            kept.append((min(score, ceiling), passage))
        else:
            kept.append((score, passage))
    return Demoted(sorted(kept, key=lambda pair: -pair[0]), copies, repeats | {each.id for each in copies})
