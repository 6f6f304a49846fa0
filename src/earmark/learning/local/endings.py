"""Which known facts a new statement ends, or asks to have forgotten.

Ending a true fact is worse than keeping a stale one. So a fact ends only if the user names it and says that it is over.
"""

import re
from collections.abc import Sequence

from earmark.learning.local.old_facts import OldFact
from earmark.learning.local.subjects import subject_of
from earmark.learning.local.topics import same_fact
from earmark.learning.local.wording import changes
from earmark.learning.local.wording.changes import BROAD, LIKING, is_negative, key_terms, person_of
from earmark.learning.local.wording.plain import plain_wording
from earmark.learning.local.wording.word_classes import REFERS_BACK
from earmark.learning.own_words import fold
from earmark.text.memory_requests import FORGET, asks_to_forget
from earmark.text.terms import content_terms

_DOING = re.compile(r"\b(?:live|work|play|drink|eat|drive|use|take|own|watch|read|speak|study|wear)\b")
_CLAUSE_END = re.compile(r"[;.!–—]|\bbut\b|, (?=(?:i|it)\b)")
# "Delete my name from the letter" is a task. "…from your memory" is not.
_FOR_A_TASK = re.compile(r"\b(?:from|in|on|off|for|out of) (?:th(?!e memory)|my\b|it\b|a\b|now\b)")
_ABOUT_MEMORY = content_terms("memory records notes fact said told mentioned saved stored remember know please pls")
_JUST_SAID = re.compile(r"\W*(?:that|this|(?:that |what )?i (?:just )?(?:said|told you)(?: that)?)(?:,? please)?\W*")


def ended_by(text: str, known: Sequence[OldFact]) -> list[OldFact]:
    """`known` is oldest first. The result is newest first."""
    if not (phrase := next(filter(key_terms, changes.given_up(text)), None)):
        return []
    terms, person = key_terms(phrase), person_of(text)
    near = (old for old in reversed(known) if terms <= old.terms and person_of(old.words) == person)
    return [old for old in near if _is_claimed(phrase, old) and not same_fact(old.words, text)]


def _is_claimed(phrase: str, old: OldFact) -> bool:
    """Whether the old fact claims just what the phrase does, and no more.

    So going off coffee ends neither "I love coffee and long walks" nor "I love coffee cake".
    """

    def matches(claim: str) -> bool:
        terms = key_terms(claim) - {person_of(old.words)}
        return terms == key_terms(phrase) and is_negative(claim) == is_negative(phrase)

    claim = _still_claimed(old.words)
    if LIKING.search(phrase):  # A taste often comes with a remark: "I love jazz; it calms me".
        return any(LIKING.search(clause) and matches(clause) for clause in _CLAUSE_END.split(claim))
    if verb := _DOING.search(phrase):
        return verb[0] in claim and matches(claim)
    return old.subject not in ("name", "home", "health") and matches(claim)


def _still_claimed(words: str) -> str:
    """What is left of a fact that is itself a change.

    "I used to like jazz, but now I prefer folk" claims only folk. "I used to like jazz, but I've gone off it" claims
    the opposite of liking jazz.
    """
    past = next(iter(changes.given_up(words)), "")
    before, used_to, after = fold(words).replace(past, "", 1).partition("used to")
    if not (used_to and key_terms(past)):
        return (before + after).partition(" than ")[0]
    if key_terms(after) and not re.search(REFERS_BACK, re.split(r"[;.!]", after)[0]):
        return after
    return f"like {changes.NEGATIVE.sub('', past)}" if is_negative(past) else f"not like {past}"


def to_forget(request: str, known: Sequence[OldFact], latest: Sequence[OldFact]) -> list[OldFact]:
    """The facts that a request such as "forget that I live in Cork" points to."""
    verb = FORGET.match(folded := fold(request))
    if not (verb and asks_to_forget(folded)):
        return []
    target = folded[verb.end() :]
    if _JUST_SAID.fullmatch(target):
        return list(latest)
    detail = plain_wording(target).removesuffix(" please")
    if named := [old for old in known if detail.removeprefix("that ") in (old.topic, old.plain)]:
        return named
    subject = subject_of(target.removeprefix(" that").strip())
    wanted = key_terms(target, broad=True) - _ABOUT_MEMORY
    # "Delete my dentist appointment" is for a calendar. Only personal details are taken as meant for memory.
    is_for_memory = subject or "memory" in target or (verb["forget"] and re.search(r"\b(?:i|my|me)\b", target))
    if not (wanted and is_for_memory) or _FOR_A_TASK.search(target):
        return []
    own = [old for old in known if person_of(old.words) in (None, *wanted)]
    if subject and wanted <= BROAD | changes.DETAILS:  # As in "where I work".
        return [old for old in own if old.subject == subject and (wanted <= old.terms or subject != "health")]
    return [old for old in own if (wanted - BROAD or wanted) <= old.terms]
