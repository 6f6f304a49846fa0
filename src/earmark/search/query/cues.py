"""What a message's wording says about its need for the past. Most cues are English."""

import re
from typing import Literal

from earmark.text.chatter import FOREIGN, chatter
from earmark.text.terms import content_terms

# How plainly a sentence asks for the past, from least to most:
# - stating: "It rained all day", "Write a haiku", "How was your day?"
# - asking: "What is a ryokan?"
# - personal: "Where should I stay?", "Plan my trip"
# - recalling: "Where did I stay?", "What is my budget?", "You suggested a ryokan"
Stance = Literal["stating", "asking", "personal", "recalling"]
STANCES: tuple[Stance, ...] = ("stating", "asking", "personal", "recalling")


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_WH = r"(?:what|when|where|which|who|whose|why|how)"
_AUXILIARY = r"(?:am|is|are|was|were|do|does|did|have|has|had|can|could|will|would|should)"
_OPENER = r"^\W*(?:(?:and|so|but|ok|okay|hey|hi|oh|btw|also|now|please|pls|(?:can|could|would) you)\W+)*"
_HAVE = r"(?:'ve|'d| have| had)?(?: \w+ly| once| already| just| last| first)?"
_TOLD = r"(?:said|told|talked|spoke|discussed|mentioned|suggested|recommended|gave|wrote|agreed|decided|chose)"
_DID = r"(?:\w+[^e\W]ed|been|had|made|bought|went|got|took|saw|met|spent|was|did|paid|left|put|ran)"

_ASKS = _any(
    r"[?？؟]",
    rf"{_OPENER}(?:(?:what|when|where|who|how)s|{_WH}|{_AUXILIARY} (?:i|we|you|my|our|there))\b",
    r"^\W*(?:is|are|was|were|does|did|has|would|should|could|can) \w",
    r"\b(?:tell|give|show) me\b",
    rf"{_OPENER}(?:list|recap|summari[sz]e|recommend|suggest|any)\b",
)
# First-person words that are only manners.
_MANNERS = _any(
    r"\bi(?:'m| am| was|'ve been)? (?:just |also |always )?"
    r"(?:wonder\w*|curious|hoping|thinking|looking|guess|mean|see)\b",
    r"\bi(?:'ve| have)? (?:heard|read that)\b|\b(?:can|could|may) i (?:ask|help)\b|\bmy (?:question|pleasure)\b",
)
# These need no question mark.
_MENTIONS_THE_PAST = _any(
    r"\bremind me\b(?! to\b)|\b(?:do|did|can|if) (?:you|u) (?:still )?(?:remember|recall)\b",
    r"\b(?:remember|recall) (?:when|what|where|which|who|how)\b",
    rf"\b(?:we|i|you){_HAVE} {_TOLD}\b.*\b(?:earlier|before|ago|last|yesterday|previous\w*|other day)\b",
    rf"\bwe{_HAVE} (?:talked|discussed|spoke|chatted)\b|\bi (?:told|gave|showed|sent|asked) you\b",
    r"\b(?:previous|last|earlier|our past) (?:\w+ )?(?:chat|conversation|discussion)|\blast time\b",
    r"\bi (?:forgot|forget|(?:can'?t|cannot|don'?t) (?:remember|recall))\b(?! to\b)",
)
# These count in a question.
_LOOKS_BACK = _any(
    r"\b(?:did|was|were|had|have|has|am)(?:n'?t)? (?:i|my)\b|\b(?:did|were|had|have) (?:we|our)\b|\bwas our\b",
    r"\b(?:did|have) you (?:say|said|tell|told|give|write|recommend|suggest|mention|advise|call|pick|list)",
    rf"\b(?:you|we){_HAVE} {_TOLD}\b",
    r"(?:'s|\bis|\bare|\bdoes|\bdo|\bwill|\b(?:what|when|where|who)s) my\b",
    rf"\b{_WH}\b.{{0,20}}(?:'s|\bis|\bare) our\b",
    rf"(?<!how )\bdo i\b|\bi{_HAVE} (?:{_TOLD}|{_DID})\b",
    r"\b(?:(?:tell|give|show) me (?:about )?|(?:list|recap|summari[sz]e) (?:all )?(?:of )?)(?:my|our)\b",
    r"\b(?:again|earlier)\W*$|\babout me\b",
    r"我的|我们|私の|\b(?:mi|mis|mon|mes|mein|meine[mnrs]?|mio|mia|meu|minha|mijn|мо[йяёеи])\b",
)
_PERSONAL = _any(
    r"\b(?:i|my|mine|recommend|suggest)\b|(?<!tell )(?<!give )(?<!show )(?<!help )\bme\b|我|私",
    rf"\b{_WH}\b.{{0,20}}\b(?:did|was|were) the\b",
)
# Small talk, or a request for an opinion.
_ABOUT_THE_ASSISTANT = _any(r"\byours?\b|\b(?:do|are|have|did|if) you\b(?! know| happen)|\byou(?:'ve|'re|'d)\b")
_A_NAME = re.compile(r"(?<=[a-z] )[A-Z][a-z]")
_ORDERS = _any(rf"{_OPENER}(?:write|draft|plan|make|put|create|prepare|book|find|pick|choose|send|update|help|use)\b")
_FOR_ONESELF = _any(r"\b(?:my|our)\b")
_PAST_VERB = _any(rf"\b(?:i|we|you){_HAVE} (?:{_TOLD}|{_DID})\b")
_HOW_IT_WAS = _any(
    r"\b(?:did|was|were|had|have i|used to|before|previous\w*|old|former\w*|original\w*|first|ago|earlier|chang\w+"
    r"|history|ever|ex)\b"
)

_FORMER = _any(
    r"\b(?:used to|previous\w*|(?<!year[ -])(?<!years )old|former\w*|original\w*|earlier|history|ever|ex"
    r"|(?:my|our) (?:prior|past)|in the past(?! \w)|before(?! (?:i|we|the|my|next|tomorrow|\w+day|\d)))\b"
)
# These count only in the part of a message that asks.
_ENDED = _any(
    r"\b(?:(?:did|was|were|had)(?:n'?t)?|already|(?:have|'ve) (?:i |we )?(?:bought|read|\w+ed(?<!need))"
    r"|(?:is|are|'s|'ve|have|been|i|we|my|the) (?:done|finished|completed)|cancell?ed|changed|(?:ticked|crossed) off)\b"
)
_STILL_OPEN = _any(
    r"\b(?:left|remain\w*|still|outstanding|pending|unfinished|yet)\b",
    r"(?:n't|\bnot) (?:i |we |been )?(?:done|finished|completed|bought)\b",
)
_CHORE = r"(?:to[ -]?do|task|chore|errand)s?"
_CHORES = _any(rf"\b(?:{_CHORE}|(?:get|be) done|on my plate)\b")
_OWN_CHORES = _any(rf"\b(?:my|our|the(?= {_CHORE} list)) {_CHORE}\b")
_CHORES_PAGE = _any(rf"{_CHORE}(?: list)?")
_FOR_THINGS = _any(r"\b(?:whats?|which|any|anything|list|show)\b")
_PARTS = re.compile(r"(?<=[.?!])\s+|\n|(?:,|,? and|,? so) (?=wh|how)", re.IGNORECASE)

_RESUMES = _any(
    r"\bwhere (?:were we|was i|did we (?:leave|stop|get))\b|\b(?:we|i) left off\b",
    rf"{_OPENER}(?:let'?s |shall we |can we )?(?:continue|resume|carry on|keep going|go on|pick (?:\w+ )?up where)\b",
    r"\b(?:(?:last|previous) (?:chat|conversation|session|thread)|as before)\b|(?<!the )\blast time\b",
    r"\bwhat (?:were|was|did) (?:we|i) (?:just |last )?(?:talk|discuss|work|do|say)\w*(?: about| on)?"
    r"(?: before| earlier)?\W*$",
    r"\bwhat(?:'?s| is| was)? (?:the )?next(?: step)?\W*$",
)
_CONTINUES = _any(
    r"^\W*(?:(?:ok|okay|thanks|great|so|now|hi|hey)\W+)*(?:and|but|also|then|(?:what|how) about|what else|same"
    r"|another(?: one)?\W*$|one more|(?:tell me |some )?more\W*$|(?:try )?again\W*$|instead|y |et |und )\b",
    r"\bthe same (?:for|with|but|thing|again)\b|\b(?:the (?:other|first|second|third|last)|that) one\b|呢\W*$",
    # A verb whose object is a bare pronoun: "make it shorter", "translate that to French".
    rf"{_OPENER}(?!{_AUXILIARY}\b|{_WH}|got\b|isn)\w+ "
    r"(?:it|them|(?:that|those|this|these)(?=\W*$| (?:to|in|into|as|for|with|again|more|less|\w+er\W*$)))\b",
    rf"^\W*(?:why|how so|how come|{_WH}(?:'s)?(?: \w+){{0,3}} (?:that|those|they|them)(?: means?| costs?)?)\W*$",
)
# A question of up to three words that is no sentence: "In euros?"
_FRAGMENT = _any(rf"^(?!.*\b(?:{_WH}s?|{_AUXILIARY}|you|my|any\w*|there)\b)\W*(?:[\w'-]+ ){{0,2}}[\w'-]+ ?\?+$")
_FOLLOW_UP_CHARS = 160

_WORD = re.compile(r"[^\W\d_]+")


def is_english(text: str) -> bool:
    """False if much of it is in another script, or in a language whose commonest words are known."""
    words = _WORD.findall(text.lower())
    foreign = {*FOREIGN.split()}
    other_script = sum(len(word) for word in words if word[0] > "\u024f")
    return 3 * other_script <= sum(map(len, words)) and 5 * sum(word in foreign for word in words) <= len(words)


def stance_of(sentence: str) -> Stance:
    sentence = sentence.replace("’", "'")
    plain = _MANNERS.sub("", sentence)
    if _MENTIONS_THE_PAST.search(plain):
        return "recalling"
    if not _ASKS.search(sentence):
        return "personal" if _ORDERS.search(plain) and _FOR_ONESELF.search(plain) else "stating"
    if _LOOKS_BACK.search(plain):
        return "recalling"
    if _PERSONAL.search(plain):
        return "personal"
    return "stating" if _ABOUT_THE_ASSISTANT.search(plain) and not _A_NAME.search(plain) else "asking"


def gives_order(sentence: str) -> bool:
    return bool(_ORDERS.search(sentence))


def asks_how_it_was(message: str) -> bool:
    """Whether what is no longer true may answer it, as with "Where did I live before?"."""
    return bool(_HOW_IT_WAS.search(message))


def looks_back(message: str) -> bool:
    """Whether it may be asking for what has ended. "What have I got left?" is not."""
    text = message.replace("’", "'")
    if _FORMER.search(text) and not _STILL_OPEN.search(text):
        return True
    if not _ENDED.search(text):
        return False
    parts = _PARTS.split(_MANNERS.sub("", text))
    asking = [*filter(_ASKS.search, parts)] or [text]
    return any(_ENDED.search(each) and not _STILL_OPEN.search(each) for each in asking)


def names_chores(message: str) -> bool:
    return bool(_OWN_CHORES.search(message))


def is_chores_page(key: str) -> bool:
    """Such a page goes by several names, and "to-do" has no word that a search would keep."""
    return bool(_CHORES_PAGE.fullmatch(key))


def asks_what_is_open(message: str) -> bool:
    """Whether it asks what is left to do, and names nothing else: "Any errands?", but not "Who left the firm?"."""
    if not (_FOR_THINGS.search(message) and (_STILL_OPEN.search(message) or _CHORES.search(message))):
        return False
    rest = _CHORES.sub(" ", _STILL_OPEN.sub(" ", message))
    return content_terms(rest) - chatter() <= content_terms("list open done week")


def speaks_of_the_past(message: str) -> bool:
    """Whether its own words say so. "What is my gate?" may be about the last few messages instead."""
    return asks_how_it_was(message) or bool(_MENTIONS_THE_PAST.search(message) or _PAST_VERB.search(message))


def asks_about_oneself(message: str) -> bool:
    """Whether it asks how things are with the user, as "Where do I live?" does. Their own words answer that."""
    return bool(_PERSONAL.search(message)) and not (speaks_of_the_past(message) or _ORDERS.search(message))


def is_follow_up(message: str) -> bool:
    """Whether it makes sense only after an earlier conversation, as "And NVIDIA?" and "Where were we?" do."""
    text = message.strip().replace("’", "'")
    # What follows a colon or a line break is the thing that the message is about.
    if len(text) > _FOLLOW_UP_CHARS or re.search(r":\s|\n", text):
        return False
    if _RESUMES.search(text) or _CONTINUES.search(text):
        return True
    return bool(_FRAGMENT.match(text) and text.isascii() and content_terms(text) - chatter())
