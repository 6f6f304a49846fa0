"""The wording for very small models, tuned on scripts/bench/first_run.py.

Given a list of what the user said, such a model answers "My name is Ana", or wanders off into the date. It does well
when the same words come as an earlier exchange, in which it has already said them back.
"""

import re
from collections.abc import Mapping, Sequence

from earmark.context import prompt
from earmark.text.tokens import count_text
from earmark.types import Value

INSTRUCTION = "You remember what the user has told you, and answer from it. Keep your answers short."
ACKNOWLEDGE = 'Say "Noted."'
GOT_IT = "Got it"  # The model's side of the exchange opens with this.
LEAST_BUDGET = 1000  # A smaller one has no room for the exchange.
_ANSWER_TOKENS = 80
MOST_EXTRA = _ANSWER_TOKENS + 40  # What a note can take beyond its usual wording.

_ABOUT_TIME = re.compile(
    r"\b(today|tonight|tomorrow|yesterday|ago|until|date|what (day|month|year) is"
    r"|(this|next|last) (week|weekend|month|year|\w+day))\b",
    re.IGNORECASE,
)
_ONLY_TELLS = re.compile(r"(?:(?:i|my|we)\b(?!['’]d|\s(?:want|need|would)\b)[^.!?\n]*+[.!]?\s*)+", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=(?:I|My|We)\b)")
_NAME = re.compile(r"(?i:\bmy name is|\bcall me|^i(?: am|['’]m)) ([A-Z]\w+)")
_TO_SECOND_PERSON = {
    "i am": "you are",
    "i'm": "you are",
    "i was": "you were",
    "call me": "your name is",
    "i": "you",
    "me": "you",
    "we": "you",
    "my": "your",
    "our": "your",
    "mine": "yours",
    "myself": "yourself",
}
_FIRST_PERSON = re.compile(rf"\b({'|'.join(_TO_SECOND_PERSON)})\b", re.IGNORECASE)


def needs_date(text: str) -> bool:
    """Whether a question or a statement depends on the day when it was said."""
    return bool(_ABOUT_TIME.search(text))


def only_tells(text: str) -> bool:
    """Whether the message asks for nothing."""
    return bool(_ONLY_TELLS.fullmatch(text))


def manner_line(chosen: Mapping[str, Value]) -> str:
    """It leaves out the format: asked for a table or a list, the model garbles the answer or never ends it."""
    return prompt.manner_line({key: value for key, value in chosen.items() if key != "format"})


def as_name(introduction: str) -> str:
    """ "I'm Ana" as "My name is Ana". Having said only "You are Ana", the model denies knowing the name."""
    return re.sub(r"(?i)^i(?: am|['’]m) (?!called|named)", "My name is ", introduction)


def said_back(statements: Sequence[str]) -> str:
    """The model's side of the exchange: as many of the user's statements as fit, in the second person."""
    names = [found[1] for each in statements if (found := _NAME.search(each))]
    sentences = [f"{GOT_IT}, {names[-1][:40]}." if names else f"{GOT_IT}."]
    for statement in (each for text in statements for each in _SENTENCE_END.split(text.strip())):
        text = _FIRST_PERSON.sub(lambda found: _TO_SECOND_PERSON[found[0].lower()], statement.replace("’", "'"))
        text = text[:1].upper() + text[1:] + ("." if text[-1:].isalnum() else "")
        if text not in sentences and count_text(" ".join([*sentences, text])) <= _ANSWER_TOKENS:
            sentences.append(text)
    return " ".join(sentences)
