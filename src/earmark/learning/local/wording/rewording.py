"""Prepares a fact for the entailment model, which knows nothing of who "the user" is."""

import re

from earmark.learning.own_words import fold

_VERBS = {"is": "am", "has": "have", "does": "do", "doesn't": "don't", "isn't": "am not", "goes": "go", "was": "was"}
_SUBJECT = re.compile(r"\b(?:the )?user(?!['’]s)\b((?: \w+ly| also| now| never| often| no longer)*) ([\w'’]+)", re.I)
_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905


def in_first_person(text: str) -> str:
    text = re.sub(r"^(?=(?:Lives|Works|Likes|Loves|Hates|Prefers|Enjoys|Has|Is) )", "User ", text)
    if not re.search(r"\buser\b", text, re.IGNORECASE):
        return text
    text = _SUBJECT.sub(lambda found: f"I{found[1]} {_verb(fold(found[2]))}", text)
    return re.sub(r"\b(?:the )?user['’]s\b|\btheir\b", "my", text, flags=re.IGNORECASE)


def _verb(word: str) -> str:
    return _VERBS.get(word) or re.sub(r"(?<=ch|sh|ss)es$|(?<!s)s$", "", re.sub(r"(?<=\w\w)ies$", "y", word))


def names_and_numbers(text: str) -> set[str]:
    """Folded, and with small numbers as digits. A rewording must not add one."""
    names = re.findall(r"(?<=[^.!?] )(?!I\b|User\b)[A-Z]\w+", text)
    return {*map(fold, names), *(word for word in words_of(text) if word.isdigit())}


def words_of(text: str) -> set[str]:
    words = re.findall(r"\d+|[^\W\d]+", fold(text))
    return {str(_NUMBERS.index(word)) if word in _NUMBERS else word for word in words}
