"""A fact's broad *subject*, such as health or home, and whether it is *core*, which puts it in every request."""

import re

from earmark.learning.local.topics import single_valued_topic
from earmark.learning.local.wording.patterns import INTRODUCTION
from earmark.learning.local.wording.plain import plain_wording
from earmark.learning.local.wording.word_classes import CONDITION, DIET, JOB

_CORE = re.compile(
    rf"\b(?:{CONDITION}|{DIET}|anaphyla\w+|insulin|diagnosed|i cannot (?:eat|drink))\b"
    r"|al[eé]rg|аллерг|过敏|過敏|アレルギー|알레르기|糖尿病"
    r"|\bmy pronouns\b|我叫|我的名字|我住在"
    r"|\b(?:me llamo|mi nombre es|vivo en|je m'appelle|j'habite|ich heisse|mein name ist|ich wohne"
    r"|meu nome é|moro em)\b"
)
CORE_SUBJECTS = ("name", "home", "health", "medicine", "diet")
# The subject of a fact that the classifier has not read. The first match wins.
_SUBJECTS = {
    subject: re.compile(rf"\b(?:{pattern})\b")
    for subject, pattern in {
        "email": r"e-?mail|\w+@\w+\.\w+",
        "phone": r"phone|mobile|cell|my (?:new )?number|teléfono",
        "address": r"address|post ?code|zip code",
        "medicine": r"\d+ ?mg|dose|dosage|medication|meds|insulin|tablets?|pills?",
        "health": rf"{CONDITION}|diagnos\w+|al[eé]rg\w+|health",
        "diet": rf"{DIET}|diet|eat(?:s|ing)? (?:\w+ )?(?:meat|fish|dairy|pork|beef|chicken|eggs)",
        "partner": r"married|divorced?|single|engaged|widowed|separated|broke up|split up",
        "home": r"(?:i|we)(?: \w+){0,2} (?:live in|live$|moved to)|vivo en|j'habite|wohne|abito|moro em|my location",
        "employer": r"work (?:at|for)|where i work|employer|my job|new job",
        "job": rf"work as|am (?:no longer )?an? (?:\w+ )?{JOB}",
        "name": r"my name",
        "age": r"my age|years old",
        "vehicle": r"i drive|(?:my|our|the) car",
    }.items()
}


def subject_of(text: str) -> str | None:
    if (topic := single_valued_topic(text)) in _SUBJECTS:
        return topic
    plain = plain_wording(text)
    return next((subject for subject, words in _SUBJECTS.items() if words.search(plain)), None)


def is_core(text: str) -> bool:
    """Whether the fact matters whatever the request is: name, home, allergies, diet and health."""
    return (
        single_valued_topic(text) in ("name", "nickname", "home", "my first name")
        or INTRODUCTION.match(text.rstrip(".!")) is not None
        or _CORE.search(plain_wording(text)) is not None
    )
