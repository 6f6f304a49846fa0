"""Finds the English wording of a change, and the terms that say what a text is about."""

import re

from earmark.learning.local.wording.word_classes import KIN
from earmark.learning.own_words import fold
from earmark.text.terms import content_terms, terms_of

_CLAUSE_END = (
    r"(?=$|[,;.!?]| - |[–—]"
    r"| (?:but|and (?:i|now|have|am|\w+ed)|because|since|so|now|as|after|when|for (?:good|a|\d+))\b)"
)
_OPENING = r"(?:^|[,;.] |\b(?:i|we|ve|ive|have|has|just|\w+ly|my \w+) )"
# Each of these captures what has ended.
_GIVEN_UP = tuple(
    re.compile(pattern)
    for pattern in (
        rf"\b(?:(?<!'m )(?<!am )(?<!g[eo]t )used to|no longer|(?:switched|moved|changed|went) from) (.+?)"
        rf"(?:{_CLAUSE_END}|(?= to (?!be\b)))",
        r"(?:\b(?:don'?t|do not|not|can'?t|cannot|doesn't|isn't|aren't)) ([^,;.]+?) any ?(?:more|longer)\b",
        rf"{_OPENING}(?:gave up|given up|quit|stopped(?= \w+ing)|cut out|(?:came|come|gone|went) off"
        rf"|(?:grown|grew) out of) (.+?){_CLAUSE_END}",
    )
)
# A sentence with one of these tells of no change that has happened.
_NOT_YET = re.compile(
    r"\b(?:almost|nearly|still|(?:not|don't) (?:just|only)|might|should|could|thinking (?:of|about)"
    r"|(?:want|plan|planning|hope|trying|tried|going|need) to"
    r"|(?:never|haven't|have not|didn't|did not|won't|not) (?:\w+ )?(?:gave|give|given|quit|stop|sold|left|move)\w*"
    r"|at home)\b"
)
_NEWS = re.compile(r"\b(?:now|these days|actually|new job|moved|relocated|changed|turned|no longer|any ?more)\b")
ADDITION = re.compile(
    r"\b(?:too(?=\W*$)|also|as well|second|another|side (?:job|gig)|part.time|on (?:weekends|the side)"
    r"|también|aussi|auch|anche|também|juga|тоже)\b|也|还"
)
NEGATIVE = re.compile(
    r"n't\b|\b(?:not|no|never|dont|cant|cannot|dislike\w*|hat(?:e|ed|es)|avoid\w*|detest|loathe|gone off|grown out"
    r"|gave up|given up|quit|stopped)\b"
)
LIKING = re.compile(
    r"\b(?:(?:dis)?lik(?:e|ed|es|ing)|lov(?:e|ed|es|ing)|enjoy\w*|prefer\w*|into|fan|favou?rites?|ador\w+|hat(?:e|ed)"
    r"|stand|fond|keen|admire\w*|appreciat\w+|drawn|fascinat\w+|obsessed|interested|care for|soft spot|all about)\b"
)
_OTHER_PERSON = re.compile(
    rf"(?:my|our) (?:(?:best|little|big|older|younger|old|new) )?"
    rf"({KIN}|friend|colleague|neighbou?r|flatmate|roommate)\b"
    r"|(?!(?:user|it|this|that|there|what|home|work|life)\b)(\w+) (?:is|has|lives|works|loves|likes|hates)\b(?! my\b)"
)

# Words of attitude, time and degree, which say nothing of what a fact is about.
_EMPTY = content_terms("""
    like love enjoy prefer preference fan favourite favorite adore hate dislike stand fond keen admire appreciate drawn
    fascinated obsessed interested interest taste really actually honestly quite pretty totally absolutely definitely
    always never usually often still anymore longer lately recently finally used use get got gotten go gone went going
    grown grew come came find found think thought feel felt know say said want need make made take took give gave given
    quit stop stopped start started change changed shifted switched left sold dropped big huge much lot bit little kind
    sort thing stuff idea way one new old good great last next ago day week weekend month year time morning night every
    today yesterday im ive dont cant user btw lol yes yeah well also even something anything reminds speaking funny
    january february march april may june july august september october november december evolved guess
    strongly now currently please remember said mentioned preferred wants because answers replies responses
    not no never cannot doesnt neither nor without avoid refuse formerly instead rather
""")
# Words for a whole class of things, or for doing them. They name a thing only when nothing else does.
BROAD = content_terms("""
    music song movie film book novel story writing work acting performance style genre show series game food drink eat
    play watch read listen visit travel trip climate weather place region area city live job sport actor author artist
    band sound era theme topic drive wear own
    move relocate director destination subject
""")
# Words for a kind of personal detail, as opposed to its value.
DETAILS = content_terms("""
    phone number mobile cell email mail address home postcode location town name age employer car diet health medical
    details allergy allergies diagnosis medication meds
""")
_CENTURY = re.compile(r"\b19(?=\d0s)")  # The 1970s are the 70s.


def given_up(text: str) -> list[str]:
    """What the text says has ended: "coffee" in "I gave up coffee", "like jazz" in "I used to like jazz"."""
    if _NOT_YET.search(folded := fold(text)):
        return []
    return [found[1] for pattern in _GIVEN_UP for found in pattern.finditer(folded)]


def tells_of_change(text: str) -> bool:
    return _NEWS.search(fold(text)) is not None


def is_negative(text: str) -> bool:
    """Whether the text denies, dislikes or leaves something."""
    return NEGATIVE.search(fold(text)) is not None


def person_of(text: str) -> str | None:
    """The stem of the word for whom the text is about, if that is not the speaker."""
    found = _OTHER_PERSON.match(fold(text))
    return next(iter(terms_of(found[1] or found[2])), None) if found else None


def key_terms(text: str, *, broad: bool = False) -> set[str]:
    """The stems of the words that say what a text is about. Without `broad`, those in BROAD are a last resort."""
    terms = {term for term in content_terms(_CENTURY.sub("", text)) - _EMPTY if len(term) > 1 or not term.isascii()}
    return terms if broad else terms - BROAD or terms
