"""A stand-in for chats with long replies, assembled by code from Memora's chats and a list of prompts.

Each chat becomes one exchange. The message is what the user shared and the turns that led up to it. The reply is the
assistant's turns, filled out with its turns in the chats most alike, and with code from the prompts.
"""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from histories import History, Question, question_on, read, said_by

REQUESTS = ["can you help me with that?", "what should I do next?", "does that make sense?", "how would you go on?"]
FIELDS = ["budget", "deliverables", "objectives", "stakeholders", "agenda", "attendees", "key points", "action items"]


def long_replies(memora: Path, prompts: Path) -> Iterator[History]:
    """The first two users are for tuning."""
    code = [block for prompt in read(prompts) for block in re.findall(r"```.{200,900}?```", prompt, re.S)]
    for number, (user, chats) in enumerate(read(memora).items()):
        chance = random.Random(number)
        words = [{*_words(" ".join(text for _, text, _ in chat["turns"]))} for chat in chats]
        counts = Counter(word for each in words for word in each)
        threads: dict[str, list[dict[str, Any]]] = defaultdict(list)
        evidence, titles = defaultdict(list), _titles(chats)
        for chat, own in zip(chats, words, strict=True):
            alike = sorted(range(len(chats)), key=lambda other: -len(own & words[other]) / len(own | words[other]))
            message = _message(chat, chance)
            reply = _reply([chats[other] for other in alike], chance.choice(code), chance.randint(2000, 5000))
            time = datetime.fromisoformat(chat["date"])
            threads[chat["date"]] += [said_by(True, message, time), said_by(False, reply, time)]
            if chat["type"] == "no_memory":
                if chance.random() < 0.15:
                    evidence[f"What did you tell me about {_subject(reply[:600], counts)}?"].append(reply)
                elif chance.random() < 0.15:
                    evidence[f"How did our talk on {_subject(message, counts)} go?"] += [message, reply]
            elif question := question_on(chat):
                evidence[question].append(message)
            elif chat["type"] == "activity" and (item := chat["details"]["item"]) in titles:
                name = f"{item[:-2].replace('_', ' ')} on {_subject(titles[item], counts)}"
                evidence[f"In what order did I change my {name}? Sum it up."].append(message)
                for field in (field for field in FIELDS if field in message.lower()):
                    evidence[f"What do I now have as the {field} of my {name}?"].append(message)
        yield History(user, number >= 2, [*threads.values()], [Question(*pair) for pair in evidence.items()])


def _titles(chats: Sequence[dict[str, Any]]) -> dict[str, str]:
    """The title of each document that the user dictated and came back to."""
    return {
        chat["details"]["item"]: title[1]
        for chat in chats
        if "pool_status" in chat["details"]
        for role, text, _ in chat["turns"]
        if role == "user" and (title := re.search(r"titled '(.{20,})'", text))
    }


def _message(chat: dict[str, Any], chance: random.Random) -> str:
    """A third are left as they are, a third end in a request, and a third run on into it with no full stop."""
    turns = [(text, shares) for role, text, shares in chat["turns"] if role == "user"]
    first = next((index for index, (_, shares) in enumerate(turns) if shares), 3)
    text = " ".join(text for index, (text, shares) in enumerate(turns) if shares or first - 2 <= index <= first)
    request, run_on = chance.choice(REQUESTS), re.sub(r"[.!?]+(?:\s+|$)", ", ", text)
    return chance.choice([text, f"{text} So {request}", run_on + request])


def _reply(chats: Sequence[dict[str, Any]], code: str, size: int) -> str:
    sections: list[str] = []
    for number, chat in enumerate(chats, 1):
        points = [f"- {text}" for role, text, _ in chat["turns"] if role != "user"]
        sections += ["\n".join([f"### Step {number}", *points]), *([code] if number == 1 else [])]
        if sum(map(len, sections)) >= size:
            break
    return "\n\n".join(sections)


def _subject(text: str, counts: Counter[str]) -> str:
    """Its three rarest words that some other chat also has, so that no one word gives the answer away."""
    shared = [word for word in dict.fromkeys(_words(text)) if counts[word] > 1]
    return " ".join(sorted(sorted(shared, key=counts.__getitem__)[:3], key=shared.index))


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z]{6,}", text.lower())
