"""Which known facts a new statement ends, or asks to have forgotten.

Ending a true fact is worse than keeping a stale one. So a fact ends only on evidence of a change, about the same
thing and the same person. The entailment model only confirms that: alone, it says that a cat contradicts a dog.
"""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from earmark.learning.local.old_facts import OldFact
from earmark.learning.local.topics import JOB, fact_topic, is_single_valued, plain_wording, subject_of, takes_over
from earmark.learning.local.wording import changes
from earmark.learning.local.wording.changes import ADDITION, LIKING, is_negative, person_of, things
from earmark.learning.local.wording.word_classes import REFERS_BACK
from earmark.learning.own_words import fold
from earmark.learning.requests import FORGET
from earmark.text.terms import content_terms
from earmark.text.tokens import is_common_word

if TYPE_CHECKING:
    from earmark.learning.local.classifier.sentence_reader import Reader

_MAX_COMPARED = 12
_CONTRADICTS = 0.9
# A person has one of each at a time, so news of one bears on the old fact even if they share no word.
_ONE_AT_A_TIME = ("home", "employer", "job", "name", "age", "phone", "email", "address", "partner", "vehicle")
_MANAGER = ("my manager", "my boss")
_ROLES = ("manager", "boss", "dentist", "doctor", "gp", "therapist", "landlord", "accountant", "supervisor", "coach")
_OFTEN_SEVERAL = ("medicine", "diet", "study")
_PAST = re.compile(r"(?:i|we) (?:was|were|grew up|lived|worked|studied|went|met|had|am from|come from)\b|i'm from\b")
_DOING = re.compile(r"\b(?:live|work|play|drink|eat|drive|use|take|own|watch|read|speak|study|wear|go)")
_HAVING = re.compile(r"(?:i|we)(?:'ve got| have| own) an? |my \w+(?:'s name)? is (?:called|named)\b")
_LONG_AGO = re.compile(r"\b(?:as a (?:child|kid|teenager|student)|when i was|years ago|in 19\d\d|back then)\b")
_NO_SUBJECT = re.compile(r"(?:just |finally )?(?:\w{3,}ed|sold|gave|quit|left|got|went|came|took|cut|lost|bought) \w")
_LEAVING_WORK = re.compile(r"\b(?:quit|left|lost) my job\b")
# Each of these events ends a state with which it shares no word.
_LIFE_EVENTS = tuple(
    (re.compile(event), re.compile(state))
    for event, state in (
        (
            r"\b(?:i|i've|i'm|just|finally) (?:\w+ly |just )?retired\b(?! (?:the|my|it|a)\b)",
            rf"i (?:work [af]|am an? {JOB})",
        ),
        (r"^(?:i |i've |just |finally )*(?:graduated|dropped out)\b", r"i (?:am (?:studying|a student)|study)\b"),
        (r"^(?:i |we |just )*(?:had (?:the|my|our) baby|gave birth)\b", r"(?:i am|we're) .*\b(?:pregnant|expecting)"),
        (
            r"^(?:we|i|i'm|got|just|me and \w+|\w+ and i)\b.{0,20}\b(?:broke up|split up|divorced)\b",
            r"(?:i am|(?:i have )?been) (?:\w+ly )?(?:married|engaged|dating)\b|i have a (?:wife|husband|\w+friend)\b"
            r"|my (?:wife|husband|partner|\w+friend)(?:'s name is| is called| is named)\b",
        ),
    )
)
# "Delete my name from the letter" is a task. "…from your memory" is not.
_FROM_ELSEWHERE = re.compile(r"\b(?:from|in|on|off|out of) (?!(?:your |the )?(?:memory|records|notes)\b)(?:th|my|it)")
_ABOUT_ME = re.compile(r"\b(?:my|i|i'm|me|mis?|mon|ma|mes|meine?n?|mi[ao]|meu|minha|saya|мо[йюи])\b|我")
_ABOUT_MEMORY = content_terms("memory records notes fact said told mentioned saved stored remember know please pls")
_JUST_SAID = re.compile(r"\W*(?:that|this|(?:that |what )?i (?:just )?(?:said|told you)(?: that)?)(?:,? please)?\W*")


def ended_by(
    text: str, subject: str | None, known: Sequence[OldFact], reader: "Reader | None", *, is_change: bool
) -> list[OldFact]:
    """`known` is oldest first, and holds only what the same speaker said earlier. The result is newest first."""
    if changes.has_not_happened(text):
        return []
    named, person = things(text, broad=True), person_of(text)
    sharing = [old for old in reversed(known) if not named.isdisjoint(old.things)]
    sharing.sort(key=lambda old: -len(things(text) & old.things))
    ended = [
        old
        for old in sharing[:_MAX_COMPARED]
        if _same_person(text, person, old) and _undoes(text, subject, old, reader, is_change=is_change)
    ]
    if role := re.search(r"\bmy new (\w+) is (?!an? |so |very |really )", fold(text)):
        held_by = re.compile(rf"my (?:new )?{role[1]}(?:'s name)? is (?:called |named |dr\.? )?\w+\W*$")
        if role[1] in _ROLES and _has_a_name(text[role.end() - 3 :]):
            ended += (old for old in known if held_by.match(fold(old.words)) and _has_a_name(old.words))
    for event, state in _LIFE_EVENTS if is_change else ():
        if event.search(fold(text)):
            ended += (old for old in known if state.match(old.plain))
    gives_value = is_single_valued(text) and takes_over(text)
    if gives_value and fact_topic(text) in _MANAGER:
        ended += (old for old in known if old.topic in _MANAGER)
    if (is_change or gives_value) and not person and not ADDITION.search(fold(text)):
        ended += _superseded(text, subject, known, reader, is_change=is_change)
    return sorted({*ended}, key=lambda old: old.order, reverse=True)


def _same_person(text: str, person: str | None, old: OldFact) -> bool:
    other = person_of(old.words)
    return (person is None or person in old.things) and (other is None or other in content_terms(text))


def _undoes(text: str, subject: str | None, old: OldFact, reader: "Reader | None", *, is_change: bool) -> bool:
    """Whether the text names what the old fact is about, and says that it no longer holds."""
    held = _still_claimed(old.words)
    if old.subject in ("home", "employer") and re.search(r"\bleft [A-Z]", text):
        subject = old.subject  # Only the old fact shows whether "I left Alder" is about a town or a firm.
    if _PAST.match(fold(old.words)) or (subject and old.subject and _differ(subject, old.subject)):
        return False
    theirs = things(held) - {person_of(old.words)} or things(held)
    phrases = changes.given_up(text)
    if re.match(changes.DEATH, fold(text)):
        return things(phrases[-1]) <= old.things and _HAVING.match(held) is not None
    for phrase in phrases:
        # In "I loved jazz, but I've gone off it", the rest of the sentence names the thing.
        gone = things(phrase) or (things(text) if len(phrases) == 1 else set())
        if gone <= changes.BROAD and not gone >= theirs:  # "Her films" are not all films.
            continue
        shared = gone & old.things & things(held, broad=True)
        if shared and (2 * len(shared) > len(gone) or shared >= theirs or _names(text, shared)):
            if _one_of_a_list(held, shared, text):
                return False
            is_plain = gone <= theirs and (not reader or subject == old.subject == "home")
            if _same_claim(phrase, held) or (is_plain and _is_habit(phrase, old, held)):
                return True
            return reader is not None and _contradicts(reader, text, old)
    if reader is None or any(map(things, phrases)) or re.search(r"\b(?:today|tonight|this week)\b", fold(text)):
        return False
    # With no wording of change to go by, the two must be about the very same thing.
    ours = things(text)
    shared = ours & theirs
    if not shared or _one_of_a_list(held, shared, text):
        return False
    opposite = is_negative(text) != is_negative(held)
    # The entailment model knows little of other languages.
    is_english = re.search(r"\b(?:i|im|my|we)\b", fold(f"{text} {old.words}"))
    if not is_english and is_change and opposite and 3 * len(shared) >= 2 * len(theirs):
        return reader.likeness(text, old.words) > 0.4
    same_thing = shared == ours == theirs or (is_change and (shared in (ours, theirs) or _names(text, shared)))
    return same_thing and (opposite or is_change) and _contradicts(reader, text, old)


def _contradicts(reader: "Reader", text: str, old: OldFact) -> bool:
    """Chat often drops the "I", and the entailment model then sees no link between the two."""
    subject = "I " if _NO_SUBJECT.match(fold(text)) else ""
    return reader.infer(subject + text, old.words).contradicts >= _CONTRADICTS


def _differ(subject: str, other: str) -> bool:
    related = ({"employer", "job"}, {"home", "address"}, {"health", "medicine"}, {"job", "study"})
    return subject != other and {subject, other} not in related


def _still_claimed(words: str) -> str:
    """What is left of a fact that is itself a change.

    "I used to like jazz, but now I prefer folk" claims only folk. "I used to like jazz, but I've gone off it" claims
    the opposite of liking jazz.
    """
    rest, past = changes.without_the_past(words), changes.given_up(words)
    before, used_to, after = rest.partition("used to")
    if not (past and used_to):
        return rest
    if things(after) and not re.search(REFERS_BACK, re.split(r"[;.!]", after)[0]):
        return after
    if not things(past[0]):
        return before
    opposite = "" if is_negative(past[0]) else "not "
    return f"{opposite}{'like ' if LIKING.search(past[0]) else ''}{changes.without_negation(past[0])}"


def _names(text: str, shared: set[str]) -> bool:
    """Whether one of the shared words is a name that is no ordinary word, or a number."""
    names = re.findall(r"(?<=[^.!] )(?:[A-Z]\w+|\d\w+)", text)
    return any(things(name) & shared and not is_common_word(name) for name in names)


def _same_claim(phrase: str, held: str) -> bool:
    """Whether both say the same of the thing: that the user likes it, dislikes it, or does the same with it."""
    if LIKING.search(phrase) and (liking := LIKING.search(held)):
        return is_negative(phrase) == is_negative(re.split(r"[,;]", held[: liking.end()])[-1])
    verb = _DOING.search(phrase)
    return verb is not None and verb[0] in held and is_negative(phrase) == is_negative(held)


def _is_habit(phrase: str, old: OldFact, held: str) -> bool:
    """With no model to ask, "gave up coffee" ends only a short fact that is in favour of coffee."""
    return not (_DOING.match(phrase) or is_negative(held) or old.subject == "health") and len(things(held)) <= 3


def _one_of_a_list(held: str, shared: set[str], text: str) -> bool:
    """Giving up coffee must not end "I love coffee and hiking"."""
    for one, other in re.findall(r"(?=\b(\w+)(?:, and|,| and| or) (\w+)(?:[,.!]|$| and\b))", held):
        pair = things(one) | things(other)
        if pair & shared and pair - things(text, broad=True):
            return True
    return False


def _superseded(
    text: str, subject: str | None, known: Sequence[OldFact], reader: "Reader | None", *, is_change: bool
) -> list[OldFact]:
    """The facts on the same subject that the news leaves no room for, as a move does for the old home."""
    if subject not in (*_ONE_AT_A_TIME, *_OFTEN_SEVERAL) or (subject in _OFTEN_SEVERAL and not is_change):
        return []
    if (reader is None and not _LEAVING_WORK.search(fold(text))) or _LONG_AGO.search(fold(text)):
        return []
    alike = (old for old in reversed(known) if old.subject == subject)
    rivals = [old for old in alike if not person_of(old.words) and not _PAST.match(fold(old.words))][:_MAX_COMPARED]
    ours = _values(changes.without_the_past(text))
    if subject == "medicine":
        dosed = [old for old in rivals if re.search(r"\d", old.words)]
        named = [old for old in dosed if any(term in fold(old.words) for term in ours if len(term) > 4)]
        chosen = named or ([] if any(not is_common_word(term) for term in ours) else dosed)
        return chosen if len(chosen) == 1 and re.search(r"\d", text) else []
    if subject in ("home", "employer"):
        if is_negative(text) and not (changes.given_up(text) and ours):
            # Leaving ends the place that it names. If it names none, it ends the only one.
            left = _values(text)
            standing = [old for old in rivals if not is_negative(old.words)]
            named = [old for old in standing if _values(old.words) & left]
            return named or (standing if len(standing) == 1 and not _has_a_name(text) else [])
        others = [old for old in rivals if not _values(_still_claimed(old.words)) & ours]
        vague = re.search(r"\b(?:to|in) an? ", fold(text)) and not re.search(r" [A-Z]\w", text)
        if not ours or vague or (subject == "employer" and len(others) > 1) or reader is None:
            return []
        return [old for old in others if _has_a_name(old.words) or is_change]
    if reader is None:
        return []
    if subject in ("phone", "email", "address", "age"):
        return rivals if re.search(r"[\d@]", text) else []
    if subject == "diet":
        rivals = [old for old in rivals if not is_negative(old.words) and not is_negative(text)]
    return [old for old in rivals if _contradicts(reader, text, old)]


def _values(text: str) -> set[str]:
    return {term for term in things(text, broad=True) - changes.BROAD if term.isalpha()}


def _has_a_name(text: str) -> bool:
    words = re.findall(r"\w+", text)[1:]
    return any(_values(word) and (word[0].isupper() or not is_common_word(word)) for word in words)


def to_forget(
    request: str, known: Sequence[OldFact], reader: "Reader | None", just_said: Sequence[OldFact] = ()
) -> list[OldFact]:
    """The facts that a request such as "forget that I live in Cork" points to."""
    folded = fold(request)
    verb = FORGET.match(folded)
    target = folded[verb.end() :] if verb else folded
    if verb and verb["forget"] and _JUST_SAID.fullmatch(target):
        return list(just_said)
    is_task = (
        verb
        and not verb["forget"]
        and not re.search(r"\b(?:that i|fact|memory|what i|you (?:know|have|saved))\b", target)
    )
    detail = plain_wording(target).removesuffix(" please")
    if detail.startswith("my ") and (named := [old for old in known if old.topic == detail]):
        return named
    if is_task and (_FROM_ELSEWHERE.search(target) or not _ABOUT_ME.search(target)):
        return []
    reading = reader.read(request) if reader else None
    if reading and reading.forget < 0.5 and not (verb and verb["forget"] and _ABOUT_ME.search(target)):
        return []
    subject = subject_of(target.removeprefix(" that").strip()) or (reading and reading.subject)
    wanted = things(target, broad=True) - _ABOUT_MEMORY
    # "Delete my dentist appointment" is for a calendar. Only personal details are taken as meant for memory.
    if not wanted or (not subject and (is_task or not (reading or _ABOUT_ME.search(target)))):
        return []
    mine = [old for old in known if (person := person_of(old.words)) is None or person in wanted]
    found = [old for old in mine if (wanted - changes.BROAD or wanted) <= old.things]
    if not wanted - changes.BROAD:  # As in "where I work".
        found = [old for old in found if not subject or old.subject == subject]
    if subject and not (_has_a_name(request) and request.isascii()) and not (found and subject not in _ONE_AT_A_TIME):
        details = wanted - changes.BROAD - changes.DETAILS
        if not details or not verb or not request.isascii() or not re.search(r"\b(?:my|i)\b", target):
            alike = [old for old in mine if old.subject == subject]
            found += [old for old in alike if _has_a_name(request) and old.things & wanted] or alike
    if not found and reader:
        near = [old for old in reversed(mine) if old.things & (wanted - changes.BROAD)][:_MAX_COMPARED]
        found = [old for old in near if reader.likeness(target, old.words) >= 0.6]
    return [*dict.fromkeys(found)]
