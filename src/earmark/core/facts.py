"""When two facts are one fact, and which facts always belong in the prompt."""

import re

_TOPICS = {"name": r"\bname is\b", "home": r"\b(?:i|user) (?:lives? in|moved to)\b"}


def _plain(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


def fact_topic(text: str) -> str:
    plain = _plain(text)
    return next((topic for topic, pattern in _TOPICS.items() if re.search(pattern, plain)), plain)


def same_fact(a: str, b: str) -> bool:
    return _plain(a) == _plain(b)


def is_core(text: str) -> bool:
    return fact_topic(text) in _TOPICS or "allerg" in text.casefold()
