"""Conversations and questions on them, each split into a part to tune on and a part that is held out."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

ADVERSARIAL = 5  # LoCoMo's category of questions that have no answer.
TASTES = {
    "actors": "Which actors have I said that I like or dislike?",
    "directors": "What do I think of different film directors?",
    "authors": "I'm going to the library tomorrow. Can you suggest an author that I would enjoy?",
    "topics": "What subjects do I like to read about?",
    "artists": "Which musicians am I into these days?",
    "decades": "Put together a playlist from my favorite decade.",
    "regions": "Where in the world did I want to travel?",
    "climates": "What kind of weather suits me on a trip?",
    "destination_types": "Any ideas for the kind of place I should visit on my next vacation?",
    "already_watched_list": "Which movies have I already seen?",
    "already_read_list": "List the books I've finished.",
    "already_listened_list": "What albums did I tell you about?",
    "already_visited_list": "Remind me which places I have been to.",
}


class Question(NamedTuple):
    text: str
    evidence: list[str]  # The texts that answer it.


class History(NamedTuple):
    user: str
    held_out: bool
    threads: list[list[dict[str, Any]]]
    questions: list[Question]


def read(path: Path) -> Any:
    return json.loads(path.read_bytes())


def locomo(path: Path) -> Iterator[History]:
    """Each session is a thread. The first three conversations are for tuning."""
    for number, sample in enumerate(read(path)):
        chat, threads = sample["conversation"], []
        for session in (key for key in chat if re.fullmatch(r"session_\d+", key)):
            time = datetime.strptime(chat[f"{session}_date_time"], "%I:%M %p on %d %B, %Y")
            threads.append(
                [
                    said_by(each["speaker"] == chat["speaker_a"], each["text"], time, name=each["speaker"])
                    | {"id": each["dia_id"]}
                    for each in chat[session]
                ]
            )
        texts = {message["id"]: message["content"] for thread in threads for message in thread}
        questions = [
            Question(qa["question"], [texts[each] for each in sorted(ids)])
            for qa in sample["qa"]
            if qa["category"] != ADVERSARIAL
            if (ids := texts.keys() & re.findall(r"D\d+:\d+", " ".join(qa["evidence"])))
        ]
        yield History(sample["sample_id"], number >= 3, threads, questions)


def persona(path: Path) -> Iterator[History]:
    """Forty chats between strangers stand for one pair's history. The first forty are for tuning."""
    chats = [each["dialogue"] for each in read(path)]
    lines = (Path(__file__).parent / "persona_questions.tsv").read_text(encoding="utf-8").splitlines()
    labels = [line.split("\t") for line in lines if not line.startswith("#")]
    for first in (0, 450):
        numbers = range(first, first + 440, 11)
        threads = [
            [
                said_by(name == "Alex", text, datetime(2025, 1, 1) + timedelta(days=day), name=name)
                for turn in chats[number]
                for name, text in zip(("Alex", "Sam"), turn, strict=True)
                if text != "__SILENCE__"
            ]
            for day, number in enumerate(numbers)
        ]
        questions = [
            Question(text, [chats[int(number)][int(turn)][1] for turn in turns.split()])
            for number, turns, text in labels
            if int(number) in numbers
        ]
        yield History(f"pair-{first}", first > 0, threads, questions)


def memora(path: Path) -> Iterator[History]:
    """Its replies are short, so each chat is folded into one exchange. The first two users are for tuning.

    The message is up to five of the user's turns, ending at one that shares something. The reply is every turn of
    the assistant's.
    """
    for number, (user, chats) in enumerate(read(path).items()):
        threads, evidence = [], defaultdict(list)
        for chat in chats:
            own = [(text, shares) for role, text, shares in chat["turns"] if role == "user"]
            telling = next((index for index, (_, shares) in enumerate(own) if shares), None)
            stop = 5 if telling is None else telling + 1
            said = " ".join(text for text, _ in own[max(0, stop - 5) : stop])
            reply = "\n\n".join(text for role, text, _ in chat["turns"] if role != "user")
            time = datetime.fromisoformat(chat["date"])
            threads.append([said_by(True, said, time), said_by(False, reply, time)])
            if telling is not None and (question := question_on(chat)):
                evidence[question].append(own[telling][0])
        yield History(user, number >= 2, threads, [Question(*pair) for pair in evidence.items()])


def question_on(chat: dict[str, Any]) -> str | None:
    details = chat["details"]
    item, subject = details.get("item"), details.get("category") or details.get("subcategory")
    if chat["type"] == "goal":
        return f"What target did I set myself for {subject.replace('_', ' ')}?"
    if subject == "food_expenses":
        return f"How much money went on {item['expense_type']} this week, in total?"
    if subject == "step_tracker":
        return "How far have I been walking each day?"
    if subject == "calendar_event":
        return f"When is the {item['event_name'].lower()}?"
    if subject == "todo_list":
        return f"Do I still need to {item['description'].lower()}?"
    return TASTES.get(subject)


def said_by(by_user: bool, text: str, time: datetime, **fields: str) -> dict[str, Any]:
    return {"role": "user" if by_user else "assistant", "content": text, "time": time, **fields}
