"""The check between what a chat model proposes and the user's memory.

A text passes if it keeps to the user's words, or if the entailment model finds that it follows from them. Either way
the words must be the user's own statement, and not a question, a quotation or a supposition.
"""

import re
import unicodedata
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from earmark.errors import UsageError
from earmark.learning.local.topics import MAX_LEARNED_CHARS, fact_topic
from earmark.learning.local.wording.answers import answer_to
from earmark.learning.local.wording.changes import given_up, is_negative, things, without_the_past
from earmark.learning.local.wording.content_words import PRONOUNS, SOMEONE_ELSE, Word, content_words, same_word
from earmark.learning.local.wording.patterns import REMEMBER
from earmark.learning.local.wording.rewording import in_first_person, names_and_numbers, words_of
from earmark.learning.own_words import HIDDEN, fold, own_voice, sentences
from earmark.learning.secrets import holds_secret
from earmark.preferences.clauses import QUESTION, WITHDRAWN, clauses, reach_cue

if TYPE_CHECKING:
    from earmark.learning.local.classifier.sentence_reader import Reader

_FOLLOWS, _CANNOT_FOLLOW = 0.35, 0.02
_MAX_NEW_WORDS = 3  # In each sentence.
_MAX_QUOTE_CHARS = 1_000
_MAX_PLACES = 3
_CONTEXT_CHARS = 300

_QUOTE_PIECE = re.compile(r"[^\W_]+")
_ASKING = re.compile(rf"(?:^|[,;，] ?(?:so |and |but )?)\W*{QUESTION}|¿")
_TAG = re.compile(r", ?(?:[a-z']+(?: i)?|对吗|对吧|是吗)\?$")
_IMAGINED = re.compile(
    r"(?:^|[,;] )\W*(?:if|what if|let's say|assuming|hypothetically|i wish|si|wenn|если)\b(?! possible)|如果|假如|假设"
    r"|もし"
)
_ONCE = re.compile(r"\b(?:esta vez|cette fois|diesmal|dieses mal|questa volta|на этот раз)\b|这一?次|這一?次|今回")
_REPORTED = re.compile(
    r"(?<!\bi )(?<!doctor )\b(?:said|says|wrote|told me|thinks|claims|dijo|dit|sagte?)\b|(?<!我)说[，：:,我]"
)
# A task names things without saying that the user is, has or likes them, until it turns to "I" or "my".
_TASK = re.compile(
    r"(?:please )?(?:book|reserve|order|find|search|look up|recommend|suggest|plan|tell|explain|describe|compare|list"
    r"|show|give|write|put)\b(?!.*\b(?:i|my|we|our|answers|replies|responses|things|everything)\b)"
)
_HEDGE = re.compile(
    r"\b(?:i (?:might|may)|maybe|perhaps|(?:hope|hoping|plan|planning) to|thinking (?:of|about)"
    r"|(?:want|(?:'d|would) (?:like|love)) to(?= (?:live|work|move|be|become)\b))\b"
)
_KEEPS_HEDGE = re.compile(r"\b(?:might|may|maybe|perhaps|hop|plan|think|want|would)(?:e?s|e|n?ing)?\b")
_PAST = {"lived": ("live", "lives", "living"), "worked": ("work", "works", "working")}
# What "I'm Ana", "I'm 34", "I'm a nurse" and "I prefer tea" leave unsaid.
_IMPLIED = {
    "name": re.compile(r"\b(?:i'm|i am|this is|i go by) (?!an? |in |from |at )"),
    "age": re.compile(r"\b(?:i'm|i am|turned) \d"),
    "work": re.compile(r"\b(?:i'm|i am) an? "),
    "like": re.compile(r"\b(?:prefer|favou?rite|into|avoid)"),
}
# In "I met a vegan", the user is not the vegan.
_STATE = re.compile(r"(?:(?:the )?user (?:is|has)|i am|i'm|i have) (?:an? )?[\w-]+(?: [\w-]+)?\W*$")
_ACTED_ON = re.compile(
    r"\b(?:i|we) (?:\w+ly |just |once )?"
    r"(?!am\b|was\b|have|own|work|bec[ao]me|went|turned|got|trained|qualified|adopted|bought|drive|\w+ly\b)"
    r"\w+ (?:\w+ )?(?:an?|the|some|my|about) (?:\w+ )?$"
)
_OF_THE_PAST = re.compile(r"\b(?:was|were|had|former\w*|previous\w*|once|\w+[^e]ed)\b")
_YES = re.compile(r"\W*(?:y(?:es|eah|ep|up)|sure|correct|i (?:am|do)\b(?! not|n't)|s[ií]|oui|ja)\b")
_OPEN_QUESTION = re.compile(r"\b(?:what|where|which|who|when|how|any|anything|or)\b|[^\x00-\x7f]")


class Said(NamedTuple):
    """A user's message."""

    id: str
    text: str
    reply: str = ""  # The assistant's message before it.


def check_remember(
    text: str, quote: str, user_messages: Iterable[Said], reader: "Reader | None" = None, *, corrects: str = ""
) -> str:
    """The id of the newest of the messages in which `quote` supports `text`.

    The text may also use the words of the fact that it `corrects`. Raises UsageError, worded for the model.
    """
    if len(text) > MAX_LEARNED_CHARS:
        raise _refusal(f"keep the text within {MAX_LEARNED_CHARS} characters")
    if holds_secret(text) or holds_secret(quote):
        raise _refusal("this holds a secret (a password, key or card number), which is never saved; do not retry")
    text = unicodedata.normalize("NFKC", text)
    if not (claims := _read(fold(text), sentences(fold(text)))):
        raise _refusal("give the fact as `text` and the user's exact words as `quote`")
    said, voice, places = _find(quote, user_messages)
    objections = []
    for place in places:
        if not (objection := _objection(text, claims, said, voice, place, reader, corrects)):
            return said.id
        objections.append(objection)
    raise _refusal(objections[0])


def check_quote(quote: str, user_messages: Iterable[Said]) -> tuple[str, str]:
    """The id of the message that holds the quote in the user's own voice, and the whole sentences around it."""
    said, voice, places = _find(quote, user_messages)
    for place in places:
        around = _around(voice, place)
        own = " ".join(voice[start:end] for start, end in around)
        if HIDDEN not in voice[place.start() : place.end()] and not (_IMAGINED.search(own) or _REPORTED.search(own)):
            return said.id, unicodedata.normalize("NFKC", said.text)[around[0][0] : around[-1][1]]
    raise _refusal("those words are quoted, pasted or supposed, not the user's own statement")


def _find(quote: str, user_messages: Iterable[Said]) -> tuple[Said, str, list[re.Match[str]]]:
    """The newest message with the quote. What the user said last stands, even if an older message would pass."""
    if len(quote) > _MAX_QUOTE_CHARS:
        raise _refusal(f"keep the quote within {_MAX_QUOTE_CHARS} characters")
    if not (pieces := _QUOTE_PIECE.findall(fold(unicodedata.normalize("NFKC", quote)))):
        raise _refusal("give the fact as `text` and the user's exact words as `quote`")
    wording = re.compile(r"(?<![a-z0-9])" + r"[\W_]{1,20}+".join(map(re.escape, pieces)) + r"(?![a-z0-9])")
    for said in user_messages:
        message = unicodedata.normalize("NFKC", said.text)
        if places := list(islice(wording.finditer(fold(message)), _MAX_PLACES)):
            return said, own_voice(message), places
    raise _refusal("the user did not write that quote in this conversation; copy their exact words")


def _refusal(reason: str) -> UsageError:
    return UsageError(f"Not saved: {reason}.")


def _read(folded: str, spans: Iterable[tuple[int, int]]) -> list[Word]:
    return [word for start, end in spans for word in content_words(folded, start, end)]


def _around(voice: str, place: re.Match[str]) -> list[tuple[int, int]]:
    """The quote's whole sentences count, so that clipping it hides nothing."""
    return [
        (max(start, place.start() - _CONTEXT_CHARS), min(end, place.end() + _CONTEXT_CHARS))
        for start, end in sentences(voice)
        if start < place.end() and end > place.start()
    ]


def _objection(
    text: str, claims: list[Word], said: Said, voice: str, place: re.Match[str], reader: "Reader | None", corrects: str
) -> str | None:
    """Why the quote at this place does not support the text."""
    folded, around = place.string, _around(voice, place)
    if holds_secret(folded[around[0][0] : around[-1][1]]) and not fact_topic(text).startswith(("name", "home")):
        return "that sentence holds a secret, so nothing in it is saved; do not retry"
    if WITHDRAWN.search(voice):
        return "the user took that back or asked you not to keep it; do not retry"
    if _has_ended(text, folded[around[0][0] : around[-1][1]]):
        return "the user said that this has ended; keep their negation or tense"
    doubts = {
        word: _doubt(word, voice, start, end) or _overstated(text, word, voice, start, end)
        for start, end in around
        for word in _read(folded, [(start, end)])
    }
    quoted = [word for word in doubts if place.start() <= word.start < place.end()]
    context = _context(said, claims, quoted, corrects)
    objection = _word_objection(text, [each for each in claims if each not in context], quoted, doubts, place)
    if reader is None or context or (objection and "someone else" in objection):
        return objection
    stated = [_stated(folded, start, end, doubts) for start, end in around]
    if objection:
        for start, end in sentences(fold(text)):
            own = [each for each in claims if start <= each.start < end]
            if _word_objection(text, own, quoted, doubts, place) and not _follows(text[start:end], own, stated, reader):
                return objection
        return objection if "different statements" in objection else None
    # The same words in another order can say something else. Only English can be checked for that.
    if re.match(r"(?:the )?user\b|i ", fold(text)) and len(stated) == 1 and re.search(r"\b(?:i|my)\b", stated[0]):
        inference = reader.infer(stated[0], in_first_person(text))
        if inference.follows < _CANNOT_FOLLOW and (inference.contradicts > 0.9 or _STATE.match(fold(text))):
            return "that does not follow from what the user said; keep to their meaning"
    return None


def _has_ended(text: str, said: str) -> bool:
    """Whether the text gives as current what the user has given up: "has a car" from "I sold my car"."""
    gone = " ".join(phrase for phrase in given_up(said) if not is_negative(phrase))
    is_current = not (is_negative(text) or given_up(text) or _OF_THE_PAST.search(text))
    return is_current and bool(things(text)) and things(text) <= things(gone) - things(without_the_past(said))


def _context(said: Said, claims: list[Word], quoted: list[Word], corrects: str) -> list[Word]:
    """The claims that rest on the question before a short answer, or on the fact that is corrected."""
    question, answer = fold(answer_to(said.reply, said.text) or ""), fold(said.text)
    agrees = _YES.match(answer) is not None
    if not agrees and (not _OPEN_QUESTION.search(question) or re.match(r"\W*(?:no|nope|nah|none)\b", answer)):
        question = ""
    given = [*_read(question, sentences(question)), *_read(fold(corrects), sentences(fold(corrects)))]
    new = [claim for claim in claims if not any(same_word(claim, word) for word in quoted)]
    borrowed = [claim for claim in new if any(same_word(claim, w) and claim.negated == w.negated for w in given)]
    # Something must come from the user, unless they simply said yes.
    return borrowed if len(new) < len(claims) or (agrees and question and len(quoted) <= 1) else []


def _word_objection(
    text: str, claims: list[Word], quoted: list[Word], doubts: dict[Word, str | None], place: re.Match[str]
) -> str | None:
    shared_clauses = {word.clause for word in quoted}
    for claim in claims:
        is_name = claim.start > 0 and text[claim.start].isupper()
        sources = [word for word in quoted if (word.stem == claim.stem if is_name else same_word(claim, word))]
        if not sources:
            if claim.stem in _IMPLIED and _IMPLIED[claim.stem].search(place[0]):
                continue
            return f"the quote does not say '{claim.said}'; keep to the user's own words, in their language"
        reasons = {word: doubts[word] or _mismatch(claim, word, claims, fold(text)) for word in sources}
        if all(reasons.values()):
            return reasons[sources[0]]
        if _STATE.match(fold(text)) and all(_is_acted_on(text, place.string, word) for word in sources):
            return f"the user did not say '{claim.said}' of themselves"
        shared_clauses &= {word.clause for word in sources if not reasons[word]}
    # These replace an older fact, so "I live in Porto and work in Lisbon" must not yield a home in Lisbon.
    if claims and not shared_clauses and fact_topic(text) in ("name", "home", "employer"):
        return "the text joins words from different statements; save one statement at a time"
    return None


def _is_acted_on(text: str, folded: str, word: Word) -> bool:
    acted = _ACTED_ON.search(folded, word.clause, word.start)
    # "I walked my dog" does say that they have one.
    return acted is not None and not (" my " in acted[0] and re.search(r"\bha(?:s|ve)\b", text))


def _stated(folded: str, start: int, end: int, doubts: dict[Word, str | None]) -> str:
    """The sentence, up to where it stops being the user's own statement."""
    words = [word for word in doubts if start <= word.start < end]
    doubted = next((word for word in words if doubts[word]), None)
    if doubted is None:
        return folded[start:end]
    sure = [word for word in words if word.start < doubted.start]
    return folded[start : sure[-1].start + len(sure[-1].said)] if sure else ""


def _follows(text: str, claims: list[Word], stated: list[str], reader: "Reader") -> bool:
    """Whether a sentence is a fair rewording of the statements."""
    whole = " ".join(filter(None, stated))
    said = _read(whole, sentences(whole))
    new = [claim for claim in claims if not any(same_word(claim, word) for word in said)]
    if not said or len(new) > _MAX_NEW_WORDS or not names_and_numbers(text) <= words_of(whole):
        return False
    premises = dict.fromkeys(filter(None, (whole, *stated[:4])))
    return any(reader.infer(premise, in_first_person(text)).follows >= _FOLLOWS for premise in premises)


def _doubt(word: Word, voice: str, start: int, end: int) -> str | None:
    """Why the word's sentence is no lasting statement by the user."""
    sentence, before = voice[start:end], voice[start : word.start + 1]
    # A short quoted title belongs to the sentence around it: My favourite film is "Alien".
    is_title = re.search(
        rf"\b(?:is|are|love|like|hate|called|named|enjoy) {HIDDEN}{{1,60}}$|[是叫欢]{HIDDEN}{{1,30}}$", before
    )
    is_title = is_title and re.search(r"\b(?:i|my)\b|我", before)
    if (before.endswith(HIDDEN) and not is_title) or (_REPORTED.search(before) and word.owner is None):
        return "those words are quoted or pasted, not the user's own statement"
    if word.start - start >= _question_start(sentence) and not REMEMBER.match(sentence):
        return "the user was asking a question, not stating a fact"
    if _IMAGINED.search(before):
        return "the user was supposing, not stating a fact"
    if reach_cue(sentence) in ("turn", "thread") or _ONCE.search(sentence):
        return "the user meant this for now only; follow it without saving it"
    return None


def _overstated(text: str, word: Word, voice: str, start: int, end: int) -> str | None:
    """Why the text claims more than the word's clause does."""
    clause = next((each for each in clauses(voice, start, end) if each.start <= word.start < each.end), None)
    if clause and _TASK.match(clause.words) and reach_cue(voice[start:end]) != "saved":
        return "the user was making a request, not stating a lasting fact"
    before = voice[word.clause : word.start]
    if _HEDGE.search(voice, word.clause, word.start + len(word.said)) and not _KEEPS_HEDGE.search(fold(text)):
        return "the user gave that as a wish or a possibility; keep that in the text"
    if before.split()[-1:] == ["i"] and set(_PAST.get(word.said, ())) & set(fold(text).split()):
        return "the user said that of the past; keep their tense"
    return None


def _question_start(sentence: str) -> int:
    """Where the sentence starts to ask: "I'm vegan, what can I cook?" begins with a statement."""
    if asking := _ASKING.search(sentence):
        return asking.start()
    if "?" not in sentence[-3:] and not sentence.endswith("吗"):
        return len(sentence)
    return 0 if _TAG.search(sentence) else max(sentence.rfind(","), 0)


def _mismatch(claim: Word, source: Word, claims: list[Word], text: str) -> str | None:
    if claim.negated != source.negated:
        return f"the text and the user's sentence disagree about '{claim.said}'; keep any negation as they wrote it"
    if source.owner is None:
        return None
    if source.owner in PRONOUNS:
        named = source.owner == claim.owner or SOMEONE_ELSE.search(text) is not None
    else:
        owners = content_words(source.owner, 0, len(source.owner))
        named = any(same_word(owner, word) for owner in owners for word in claims)
    return None if named else f"the user said that of someone else ('{source.owner}'); say who in the text"
