"""Finds the English wording of a change, a correction or a request to forget, and the things that a text names."""

import re

from earmark.learning.local.wording.word_classes import GRAMMAR, KIN, NEGATORS
from earmark.learning.own_words import fold
from earmark.text.terms import content_terms, terms_of

_CLAUSE_END = (
    r"(?=$|[,;.!?]| - |[–—]"
    r"| (?:but|and (?:i|now|have|am|\w+ed)|because|since|so|now|as|after|when|for (?:good|a|\d+))\b)"
)
_OPENING = r"(?:^|[,;.] |\b(?:i|we|ve|ive|have|has|just|\w+ly|my \w+) )"
DEATH = r"^((?:my |our )?\w+(?: \w+)?) (?:has |just |sadly )*(?:died|passed away|was put down)\b"
# Each of these captures what has ended.
_GIVEN_UP = tuple(
    re.compile(pattern)
    for pattern in (
        rf"\b(?:(?<!'m )(?<!am )(?<!g[eo]t )used to|no longer|(?:switched|moved|changed|went) from) (.+?)"
        rf"(?:{_CLAUSE_END}|(?= to (?!be\b)))",
        r"(?:\b(?:don'?t|do not|not|can'?t|cannot|doesn't|isn't|aren't)) ([^,;.]+?) any ?(?:more|longer)\b",
        rf"{_OPENING}(?:gave up|given up|quit|stopped|sold|left|dropped|cancell?ed|cut out|ditched|came off|come off"
        rf"|got rid of|outgrew|outgrown|resigned from) (.+?){_CLAUSE_END}",
        rf"\b(?:(?:gone|went) off|(?:grown|grew) out of|(?:'m|am) (?:done with|over)|lost interest in)"
        rf" (.+?){_CLAUSE_END}",
        DEATH,
    )
)
# A sentence with one of these tells of no change that has happened.
_NOT_YET = re.compile(
    r"\b(?:almost|nearly|might|should|could|thinking (?:of|about)"
    r"|(?:want|plan|planning|hope|trying|tried|going|need) to"
    r"|(?:never|haven't|have not|didn't|did not|won't|not) (?:\w+ )?(?:gave|give|given|quit|stop|sold|left|move)\w*"
    r"|for (?:a|the|this) (?:day|week|weekend|month|bit|while)|for lent|for now|today only|this morning|at home)\b"
)
_NOW = re.compile(r"\b(?:now|nowadays|these days|after all|again|new|instead|moved|relocated|switched|changed)\b")
ADDITION = re.compile(
    r"\b(?:too(?=\W*$)|also|as well|second|another|side (?:job|gig)|part.time|on (?:weekends|the side)"
    r"|también|aussi|auch|anche|também|juga|тоже)\b|也|还"
)
_NEGATIVE = re.compile(
    r"n't\b|\b(?:not|no|never|dont|cant|cannot|dislike\w*|hat(?:e|ed|es)|avoid\w*|detest|loathe|allerg\w+|gone off"
    r"|grown out|gave up|given up|quit|stopped|left|lost|resigned|fired|laid off|redundant|sold|off"
    r"|last day|let (?:me )?go|my notice"
    r"|plus|pas|nicht|kein\w*|non|não|tidak|не|dej[eé]|gekündigt|démissionné)\b|[不没辞]|ない|ません|やめ|안 |않|그만"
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

CORRECTION = re.compile(
    r"\W*(?:(?:oh|ah|erm?|sorry|oops|whoops|no|nope|wait|actually|hang on|my bad|my mistake|typo|correction"
    r"|scratch that|i misspoke|i mistyped|wrong \w+|i meant?(?: to say)?|make that"
    r"|(?:that |it )?should (?:be|have been|say|read)"
    r"|it'?s|it is|that'?s|perd[oó]n|quise decir|pardon|je voulais dire|ich meinte|intendevo)\b\W*)+"
)
CORRECTS = re.compile(
    r"\b(?:typo|correction|i meant?|my bad|my mistake|scratch that|misspoke|mistyped|make that|should (?:be|have been)"
    r"|oops|whoops|no,? (?:wait|sorry)|wait,? no|sorry,? no(?=,)"
    r"|sorry,? it'?s|actually,? it'?s|quise decir|voulais dire|ich meinte|intendevo)\b"
    r"|^\*\w|^erm?\W+\d|^\W*(?:no|sorry|it'?s|actually)\b.{1,40}\bnot \w+\W*$"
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
    january february march april may june july august september october november december evolved mind guess
    gusta gustan encanta ya más aime adore plus mag liebe mehr jetzt piace più gosto mais suka lagi sudah люблю больше
    喜欢 不再 现在 已经 好き もう 좋아 이제
""") | content_terms(" ".join(GRAMMAR | NEGATORS))
# Words for a whole class of things, or for doing them. They name a thing only when nothing else does.
BROAD = content_terms("""
    music song movie film book novel story writing work acting performance style genre show series game food drink eat
    play watch read listen visit travel trip climate weather place region area city live job sport actor author artist
    band sound era theme topic drive wear own monday tuesday wednesday thursday friday saturday sunday mg
    move relocate vivo habite wohne abito moro tinggal trabajo travaille arbeite lavoro como bebo juego joue spiele
    住在 工作 住 在 dose dosage doc doctor gp upped
""")
# Words for a kind of personal detail, as opposed to its value.
DETAILS = content_terms("""
    phone number mobile cell email mail address home postcode location town name age employer car diet health medical
    details allergy allergies diagnosis medication meds
""")
_CENTURY = re.compile(r"\b19(?=\d0s)")  # The 1970s are the 70s.


def given_up(text: str) -> list[str]:
    """What the text says has ended: "coffee" in "I gave up coffee", "like jazz" in "I used to like jazz"."""
    return [found[1] for pattern in _GIVEN_UP for found in pattern.finditer(fold(text))]


def without_the_past(text: str) -> str:
    """The folded text, less what it says has ended."""
    folded = fold(text)
    for phrase in given_up(text):
        folded = folded.replace(phrase, "")
    return folded


def tells_of_change(text: str) -> bool:
    return bool(given_up(text) or _NOW.search(fold(text)))


def has_not_happened(text: str) -> bool:
    """Whether a change is only planned, was avoided, or is for a short while."""
    return _NOT_YET.search(fold(text)) is not None


def is_negative(text: str) -> bool:
    """Whether the text denies, dislikes or leaves something."""
    return _NEGATIVE.search(fold(text)) is not None


def without_negation(folded: str) -> str:
    return _NEGATIVE.sub("", folded)


def person_of(text: str) -> str | None:
    """The stem of the word for whom the text is about, if that is not the speaker."""
    found = _OTHER_PERSON.match(fold(text))
    return next(iter(terms_of(found[1] or found[2])), None) if found else None


def things(text: str, *, broad: bool = False) -> set[str]:
    """The stems of the words that say what a text is about."""
    terms = {term for term in content_terms(_CENTURY.sub("", text)) - _EMPTY if len(term) > 1 or not term.isascii()}
    return terms if broad else terms - BROAD or terms
