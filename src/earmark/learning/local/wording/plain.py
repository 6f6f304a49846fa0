"""Brings different tellings of one fact to one wording."""

import re
import unicodedata

MAX_LEARNED_CHARS = 500

# Symbols stay where they change the meaning: C, C# and C++; 1.5 and 15; -5 and 5.
_PUNCTUATION = re.compile(
    r"(?<!\d)[.,:]|[.,:](?!\d)|-(?!\d)|(?<=\w)-|[!?;\"“”„«»()\[\]*_…–—。、「」¿¡]|(?<!\w)'|'(?!\w)"
)
_PREAMBLE = re.compile(
    r"^(?:(?:please|remember(?: that)?|note that|keep in mind(?: that)?|don't forget(?: that)?|again|by the way|btw|fyi"
    r"|(?:as|like) i (?:said|mentioned|told you)(?: before| earlier)?|actually|also|and|well|oh|just so you know) )+"
)
THIRD_PERSON_VERBS = "live|reside|work|like|love|hate|dislike|enjoy|prefer|avoid|own|speak|eat|drink|use|follow|want"
# Applied in order, these turn the model's "The user lives in…" and the user's "I'm…" into one wording.
_REWORDINGS = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"^(?:the )?user's ", "my "),
        (r"^(?:the )?user |^(?=(?:lives?|works?) (?:in|at|for|as) |am |(?:likes?|loves?|hates?) )", "i "),
        (r"^i'?m |^i is ", "i am "),
        (r"^i've |^i has ", "i have "),
        (r"\b(?:don'?t|doesn't|does not)\b", "do not"),
        (r"\b(?:can't|can not)\b", "cannot"),
        (r"^my name's ", "my name is "),
        (r"^i have an? (\w+) allergy$", r"i am allergic to \1"),
        (r"\bfavorite\b", "favourite"),
        (r"\bcolor\b", "colour"),
        (r"^(i(?: am| have)?) (?:(?:really|now|currently|still|just|recently|also|actually) )+", r"\1 "),
        (rf"^i ({THIRD_PERSON_VERBS})s\b", r"i \1"),
        (r"(?: (?:now|these days|nowadays|by the way|btw|too|as i said|remember))+$", ""),
    )
)


def plain_wording(text: str) -> str:
    """The text without what varies between two tellings of one fact."""
    folded = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    plain = _PREAMBLE.sub("", " ".join(_PUNCTUATION.sub(" ", folded).split()))
    if len(plain) <= MAX_LEARNED_CHARS:
        for pattern, replacement in _REWORDINGS:
            plain = pattern.sub(replacement, plain)
    return plain or folded.strip()
