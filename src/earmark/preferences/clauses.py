"""Cuts an English sentence into clauses, and reads how long each is meant to hold."""

import re
from dataclasses import dataclass
from typing import Literal

Reach = Literal["saved", "thread", "turn"]  # How long a statement is meant to hold.

_CHAT = r"(?:conversation|chat|thread|session|discussion)"
_WORKPIECE = (
    r"(?:repo|repository|project|codebase|file|module|package|function|class|script|branch|folder|directory|app|service"
    r"|suite|test|pr|document|doc|draft|essay|deck|spreadsheet|task)"
)
REACH_CUE = re.compile(
    r"\b(?:(?P<turn>(?:just |only )?(?:for )?this (?:once|one time|time)(?! ?zone| of)(?: only)?|just once|for once"
    r"|(?:just |only )?(?:for|in) (?:this|the next|your next) (?:answer|reply|response|message|question|turn)(?: only)?"
    r"|(?:just |only )?for this one(?! \w)|as a one-off)"
    rf"|(?P<thread>(?:just |only )?(?:for|in|during|within|throughout) (?:the rest of (?:this|the|our)|this) {_CHAT}"
    rf"(?: only)?|this {_CHAT} only|(?:just )?for (?:now|today|the time being)|today only|just here"
    rf"|(?:for|in|within|throughout|across) this (?:\w+ )?{_WORKPIECE})"
    r"|(?P<saved>from now on|from here on(?: out)?|going forward|in (?:the )?future|henceforth|always|by default"
    rf"|every time|(?:in|for|across) (?:all|every|future)(?: our| future)? {_CHAT}s?|permanently))\b"
)

REPLY_VERB = (
    r"(?:answer|reply|respond|write|speak|talk|use|give|show|put|format|keep|stay|limit|make|present|display|list"
    r"|convert|switch|stick|quote|summari[sz]e|explain|compare|tell|describe|report|set|send|include|express|redo)"
)
_REQUEST_VERB = (
    rf"(?:{REPLY_VERB}|please|find(?! (?:them|it)\b)|book|recommend|suggest|help|search|look"
    r"|check|plan|remember|forget|delete|stop|call me|let's|let me)"
)
QUESTION = (
    r"(?:(?:what|which|where|who|why|how|any (?:ideas|tips|suggestions|recommendations))\b(?<!which)(?<!who)"
    r"|(?:when|which|who) (?:is|are|do|does|can|should|would|will) (?:i|you|we|the)\b|which \w+ (?:do|should|would)\b"
    r"|(?:can|could|would|will|do|does|did|should|is|are|am|was|were|have|has|may|shall)(?:n't)? "
    r"(?:you|i|we|there|it|that|this|they)\b)"
)
# Verbs that carry on an earlier "I": "I live in Porto and work at Acme".
SAME_SUBJECT = r"(?:am|live|work|have|love|like|prefer|hate|dislike|enjoy|avoid|don't|can't|never|only|always)"

_BREAK = re.compile(
    rf"(?:; *| [-–—]+ |—)(?:(?:and|but|so) )?|: (?={QUESTION})|,? (?=¿)"
    r"| (?=(?:what|how|where) (?:can|should|do|would) (?:i|we|you)\b|(?:can|could) you\b|any (?:ideas|tips)\b)"
    r"|(?:,? (?:and|but|so|because|since|as|though|although)(?: also| now| these days)? |, ?(?:now )?)"
    rf"(?=(?:i|im|my|we|{_REQUEST_VERB}|{SAME_SUBJECT}|just this|this time|for this|for now|from now)\b|{QUESTION})"
    r"(?<! such as )"
)
# Words that open a clause and add nothing to it.
_FILLER = re.compile(
    # Chat gateways put a time or a mention first.
    r"(?:\[[^\]\n]{0,30}\d[^\]\n]{0,30}\]|<?@[\w.!-]{1,40}|[^\w\ufffc]|\d{1,2}[.)] "
    r"|(?:speaking of|talking of|on the (?:topic|subject) of) [^,]{1,50}(?=,|$)|(?:you know|that reminds me)(?=,|$)"
    r"|(?:hi|hello|hey|good (?:morning|evening))(?: there| \w+(?=[,!]))?\b"
    r"|(?:oh|ok|okay|well|so|and|but|also|yes|yeah|no(?=,)|sure|thanks|thank you|sorry|great|actually|anyways?|now|plus"
    r"|btw|fyi|ps|personally|honestly|frankly|generally|usually|normally|typically|unfortunately|however|again"
    r"|incidentally|by the way|in general|in fact|to be honest|these days|nowadays|if possible|please(?= note)"
    r"|for (?:the record|context|reference|your information|what it's worth)|(?:just )?so (?:that )?you know"
    r"|as (?:i (?:said|mentioned|told you)|you know)(?: before| earlier)?|like i said|before i forget"
    r"|i(?:'ve| have)? changed my mind(?=:)|on second thoughts?"
    r"|(?:you should know|note|be aware|just to let you know|it's worth (?:noting|mentioning)|the thing is"
    r"|i (?:should|must|have to|want(?:ed)? to|forgot to) (?:mention|say|add|admit|tell you)"
    r"|i(?:'ve| have)? (?:found|find|reali[sz]ed|noticed|think)(?= (?:that )?i\b))(?: that)?"
    r"|(?!i\b|my\b|remember\b|(?:keep|bear) in)(?:[\w']+ ){0,5}"
    r"(?:about me|about myself|thing|know|note|update|correction|context|background|up|fact|news"
    r"|preferences?|reminder|way|fyi|aside|mind|to remember|to mention)(?=:))\b)*+"
)
# After one of these the rest of the sentence is imagined or reported.
UNREAL = re.compile(
    r"(?:if|unless|assuming|assume|supposing|say|let's say|hypothetically|in (?:the|my|this) (?:story|game|novel|dream)"
    r"|i wish|i wonder|maybe|perhaps|it's not (?:true|that)|i never said|i didn't say)\b"
    r"|(?!i\b).*\b(?:said|says|wrote|writes|told me|tells me|thinks|claims|was like)\b"
    r"|(?!i\b|my\b|remember\b|from now|for |just )[\w ]{1,20}: "
)


@dataclass(frozen=True)
class Clause:
    start: int
    end: int
    words: str
    """Folded, from the first word that matters."""
    link: str
    """What joins it to the clause before."""
    cue: Reach | None


def reach_cue(words: str) -> Reach | None:
    """The narrowest reach that the words name: "always, in this chat" is for the thread."""
    named = {cue.lastgroup for cue in REACH_CUE.finditer(words)}
    narrowest_first: tuple[Reach, ...] = ("turn", "thread", "saved")
    return next((reach for reach in narrowest_first if reach in named), None)


def clauses(voice: str, start: int, end: int) -> list[Clause]:
    """The clauses of the sentence at voice[start:end], without its closing mark."""
    end = start + len(voice[start:end].rstrip(".!? "))
    found, link = [], ""
    for joint in (*_BREAK.finditer(voice, start, end), None):
        stop = joint.start() if joint else end
        first = _first_word(voice, start, stop)
        if (cue := reach_cue(voice[start:stop])) or first < stop:
            found.append(Clause(first, stop, " ".join(voice[first:stop].split()), link, cue))
        if joint:
            start, link = joint.end(), joint[0].strip(", ")
    return found


def _first_word(voice: str, start: int, end: int) -> int:
    while True:
        filler = _FILLER.match(voice, start, end)
        start = filler.end() if filler else start
        cue = REACH_CUE.match(voice, start, end)
        if cue is None or cue[0] == "always":
            return start
        start = cue.end()
