"""Recognises a short answer to a question about the user."""

import re

from earmark.learning.own_words import fold, sentences

_MAX_ANSWER_WORDS = 7
_MAX_QUESTION_CHARS = 120
_ASKS_ABOUT = {
    subject: re.compile(pattern)
    for subject, pattern in {
        "home": r"where(?:abouts)? (?:do you live|are you (?:based|living))|(?:city|town|country) do you live in",
        "name": r"(?:what(?:'s| is)|may i (?:ask|have)) your name|what (?:should|shall|can) i call you",
        "employer": r"where do you work\?|who do you work for",
        "job": r"what do you do(?: for (?:a living|work))?\?|what(?:'s| is) your (?:job|occupation|profession)\?",
        "age": r"how old are you\b",
        "health": r"allerg|medical conditions?",
        "medicine": r"any medications?",
        "diet": r"dietary",
    }.items()
}
_NO_ANSWER = re.compile(
    r"\b(?:why|not sure|rather not|don'?t know|dunno|idk|never ?mind|skip|guess|your business|doesn'?t matter|later"
    r"|not telling|hang on|wait|kidding|tell|write|show|give|find|help)\b"
    r"|^\W*(?:thanks|thank you|ok|okay|hi|hello|hmm+)\W*$"
)


def last_question(reply: str) -> str | None:
    """The last question near the end of the assistant's reply."""
    tail = reply[-400:]
    asked = [tail[start:end].strip("*_-# ") for start, end in sentences(fold(tail))][-3:]
    question = next((each for each in reversed(asked) if each.endswith(("?", "？"))), None)
    if question and re.search(r"\b(?:should|shall) i (?!call|know)", fold(question)) and "you" not in fold(question):
        return None  # It asks how to do the task.
    return question if question and len(question) <= _MAX_QUESTION_CHARS else None


def answer_to(reply: str, message: str) -> str | None:
    """The question in the assistant's `reply` that `message` answers, if it is too short to stand alone."""
    if not 0 < len(message.split()) <= _MAX_ANSWER_WORDS or len(message) > 60 or re.search(r'[?？"`<>]|pref:', message):
        return None
    stands_alone = re.search(r"\b(?:i|im|my|we)\b \w+ \w", fold(message).replace("'", ""))
    return None if stands_alone or _NO_ANSWER.search(fold(message)) else last_question(reply)


def subject_asked(question: str) -> str | None:
    return next((subject for subject, wording in _ASKS_ABOUT.items() if wording.search(fold(question))), None)
