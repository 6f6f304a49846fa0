"""The table of English wordings that set a built-in preference."""

import re
from dataclasses import dataclass

from earmark.preferences.clauses import REACH_CUE, REPLY_VERB

_FORMATS = {
    "table": r"tables?|tabular",
    "bullets": r"bullet(?:ed)?[ -](?:point lists?|points?|lists?)|bullets",
    "prose": r"prose|paragraphs",
}
CURRENCIES = {
    "EUR": r"euros?|€",
    "GBP": r"(?:british )?pounds(?: sterling)?|sterling|£",
    "CAD": r"canadian dollars",
    "AUD": r"australian dollars",
    "NZD": r"new zealand dollars",
    "USD": r"(?:us |american )?dollars",
    "JPY": r"(?:japanese )?yen",
    "CHF": r"(?:swiss )?francs",
    "INR": r"(?:indian )?rupees",
    "CNY": r"(?:chinese )?yuan|renminbi|rmb",
    "BRL": r"(?:brazilian )?reais",
    "MXN": r"mexican pesos",
}
_OTHER_CODES = "sek|nok|dkk|pln|czk|huf|sgd|hkd|krw|zar|aed|ils|thb|idr|ngn|uah"
_ZONES = {
    "UTC": r"utc|gmt",
    "America/Los_Angeles": r"pacific time|p[sd]t",
    "America/Denver": r"mountain time",
    "America/Chicago": r"central time",
    "America/New_York": r"eastern time|e[sd]t|new york time",
    "Europe/London": r"(?:uk|london) time",
    "Europe/Paris": r"central european time|ces?t",
    "Asia/Tokyo": r"(?:japan|tokyo) time|jst",
}
# "I prefer Italian" is more often about dinner.
_CUISINES = "italian|chinese|japanese|korean|thai|vietnamese|greek|turkish|indonesian|persian"
_LANGUAGES = (
    f"{_CUISINES}|english|french|spanish|german|portuguese|dutch|swedish|norwegian|danish|finnish|polish|czech"
    "|hungarian|romanian|russian|ukrainian|arabic|hebrew|hindi|bengali|urdu|tamil|mandarin|cantonese|malay|tagalog"
    "|swahili|catalan"
)
_NAMED = {"format": _FORMATS, "currency": CURRENCIES, "timezone": _ZONES}

_VALUE = re.compile(
    r"(?<![\w/-])(?:"
    rf"(?P<format>{'|'.join(_FORMATS.values())})"
    r"|(?P<max_words>(?:under|below|within|at most|up to|(?:no more|no longer|not more|less|fewer|shorter) than"
    r"|max(?:imum)?(?: of)?|(?:never|don't|do not) (?:exceed|go over|(?:use|write) more than)) \d[\d,]* words"
    r"|\d[\d,]*[ -]words? (?:or (?:less|fewer)|max(?:imum)?|at most|tops|limit)|(?<=\bto )\d[\d,]* words"
    r"|word limit (?:is|of|to) \d+)"
    rf"|(?P<currency>{'|'.join((*CURRENCIES.values(), *map(str.lower, CURRENCIES), _OTHER_CODES))})"
    r"|(?P<timezone>(?:africa|america|antarctica|asia|atlantic|australia|europe|indian|pacific|etc)(?:/[\w+-]+){1,2}"
    rf"|{'|'.join(_ZONES.values())})"
    rf"|(?P<language>{_LANGUAGES})"
    r")(?![\w/+-])"
)
_REJECTED = re.compile(r"\b(?:not|no|never|over|instead of|rather than|more than|from)(?: in| as)?(?: an?)? $")

# A clause made of values and these words alone is about the replies and nothing else.
_REPLIES = r"answers|replies|responses|prices|amounts|costs|figures|times|dates|everything|things|summaries|reports"
_ONLY_ABOUT_REPLIES = re.compile(
    rf"(?:\W|(?:{REPLY_VERB}|{_REPLIES}|i|m|d|am|would|really|much|strongly|usually|generally|do|also|now|actually"
    r"|prefer|preferred|like|love|want|rather|have|get|see|read|seeing|reading|getting|receive|chat|think|please|thanks"
    r"|can|could|will|you|me|us|my|your|our|all|the|a|an|it|is|s|that|this|them|when|in|on|as|to|into|with|for|of|and"
    r"|but|be|should|only|just|instead|back|again|using|possible|whenever|where|response|output|results|comparisons"
    r"|data|information|money|formatted|written|shown|given|presented|displayed|quoted|kept|form|style|plain|markdown"
    r"|short|brief|concise|simple|full|default|favou?rite|currency|language|time|zone|timezone|long|length|better|best"
    r"|let|change|after)\b)*+"
)
_TASTE = re.compile(
    r"i (?:\w+ )?(?:prefer|like|love|use|think)\b|my \w+(?: \w+){0,2}(?: is|'s)\b|i(?:'m| am) (?:in|on)\b"
    r"|i(?:'d| would) (?:\w+ )?prefer (?!it\b|that\b|this\b)"
)
_WISH = re.compile(r"i(?:'d| would) (?:\w+ )?(?:like|prefer|rather)\b|i (?:\w+ )?want\b")
_REQUEST = re.compile(
    rf"(?:(?:can|could|would|will) you |please |always |just |only |let's )*(?:{REPLY_VERB}|change)\b"
)
_EVERY_REPLY = re.compile(rf"(?<!\bthe )\b(?:{_REPLIES})\b|\b(?:default|my (?:currency|language|time ?zone))\b")
_MANNER = re.compile(r"\b(?:in|as|into|using|with)(?: an?)? $")
_AFTER_MANNER = re.compile(
    r"(?: form(?:at)?)?(?:$|[,:]| "
    r"(?:please|and|with|instead|under|below|only|just|this|from now|for (?:me|this|now))\b)"
)
_TABLE_OF = re.compile(r"(?<=\ba )table (?:comparing|showing|of (?!contents|\d|two|four|six))")
_AMBIGUOUS = re.compile(
    rf"i (?:\w+ )?(?:(?:like|love|want) (?:{_LANGUAGES})|use pounds|prefer (?:the )?(?:{_CUISINES}))\b"
    r"(?! (?:answers|replies|responses))"
    rf"|(?:can|do) you (?:speak|use|write|make) \w+$|i(?:'d| would) (?:like|prefer|rather have) (?:{_CUISINES}|french)$"
    r"|.*\b(?:the|that|this|my) tables?\b(?! format)"
)
_FURNITURE = re.compile(r"\b(?:like|love|want|get|have|prefer|rather|keep) (?:me |us )?a table\b(?! format)")
_STOP = re.compile(
    r"(?:(?:can|could|would|will) you |you can |please |let's )*"
    r"(?:stop|quit|drop|lose|ditch|no more|enough|no need (?:to|for)|(?:i )?no longer"
    r"|(?:i |you )?(?:don't|dont|do not)(?=.* any ?(?:more|longer)\b))\b"
)
_STOP_WORDS = re.compile(r"\b(?:\w+ing|any ?more|any longer|need|already|from now on|always|every)\b")
_DISLIKE = r"i (?:(?:don['’]t|do not|no longer) (?:like|want|prefer)|hate|dislike)"


def disliked_format(fact: str) -> str | None:
    """The format that a fact such as "I don't like tables any more" turns down."""
    for value, wording in _FORMATS.items():
        if re.fullmatch(rf"{_DISLIKE} (?:{wording})(?: any ?more| any longer| now)?\W*", fact.lower()):
            return value
    return None


def stopped_settings(words: str, original: str) -> dict[str, str]:
    """The values that a clause such as "stop answering in French" calls off. `words` is the folded `original`."""
    stop = _STOP.match(words)
    if not stop or not _ONLY_ABOUT_REPLIES.fullmatch(_STOP_WORDS.sub("", _VALUE.sub("", words[stop.end() :]))):
        return {}
    return {str(match.lastgroup): _value(match, original) for match in _VALUE.finditer(words)}


@dataclass(frozen=True)
class Setting:
    """What one clause asks of the replies."""

    values: dict[str, str]
    lasting: bool
    """Worded as a taste, or about replies in general."""
    whole: bool
    """The clause says nothing else."""


def read_setting(words: str, original: str, *, continues: bool) -> Setting | None:
    """`words` is the folded `original`. `continues` says that the clause follows another setting or a reach cue."""
    matches = list(_VALUE.finditer(words))
    if not matches or _AMBIGUOUS.match(words) or (_FURNITURE.search(words) and not continues):
        return None
    wanted, rest, position = [], "", 0
    for match in matches:
        before = words[position : match.start()]
        if not (rejected := _REJECTED.search(before)) or before.endswith("from now "):
            wanted.append(match)
        rest += before[: rejected.start()] if rejected else before
        position = match.end()
    rest = REACH_CUE.sub("", rest + words[position:])

    taste, asked = bool(_TASTE.match(words)), bool(_REQUEST.match(words) or _WISH.match(words))
    whole = _ONLY_ABOUT_REPLIES.fullmatch(rest) is not None
    general = _EVERY_REPLY.search(rest) is not None
    if whole:
        fragment = continues or "please" in rest or "should" in rest or matches[0].lastgroup == "max_words"
        if not (taste or asked or fragment):
            return None
    elif asked and not re.search(r"n't\b|\b(?:not|never|without|how|whether|why|if)\b", rest):
        wanted = [match for match in wanted if _is_manner(match)]
    else:
        return None
    # The first of a kind wins: "I prefer tables to bullets".
    values = {str(match.lastgroup): _value(match, original) for match in reversed(wanted)}
    lasting = whole and (taste or general) and not re.search(r"\bfor (?:this|that)\b", rest)
    return Setting(dict(reversed(values.items())), lasting, whole) if values else None


def _is_manner(match: re.Match[str]) -> bool:
    """Whether the value says how to answer ("compare them in a table"), not what the request is about."""
    if match.lastgroup == "max_words" or _TABLE_OF.match(match.string, match.start()):
        return True
    return bool(_MANNER.search(match.string, 0, match.start()) and _AFTER_MANNER.match(match.string, match.end()))


def _value(match: re.Match[str], original: str) -> str:
    key, said = str(match.lastgroup), match[0]
    if key == "max_words":
        return re.sub(r"\D", "", said)
    if key == "language":
        return said.title()
    for value, wording in _NAMED[key].items():
        if re.fullmatch(wording, said):
            return value
    if key == "currency":
        return said.upper()
    written = original[match.start() : match.end()]
    return written.title() if written.islower() else written
