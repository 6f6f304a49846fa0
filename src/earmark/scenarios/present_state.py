"""A list that is ticked off, a total and a move, each told over several threads and asked for in a new one."""

import json
from datetime import timedelta

from langchain_core.messages import BaseMessage

from earmark.scenarios.stage import Stage
from earmark.testing import StandInModel
from earmark.types import Json


def _item(text: str) -> Json:
    return {"text": text, "kind": "item", "about": ["shopping list"]}


def _cost(text: str, amount: float, **more: str) -> Json:
    return {"text": text, "kind": "amount", "about": ["moving costs"], "amount": amount, "unit": "GBP", **more}


def _home(text: str, **more: str) -> Json:
    return {"text": text, "about": ["home"], "core": True, **more}


# Each thread's messages, with what the scripted learner proposes for them. It names a known fact by its text.
_THREADS: list[dict[str, list[Json]]] = [
    {
        "I live at 4 Mill Lane.": [_home("Lives at 4 Mill Lane")],
        "Start a shopping list: tape, bulbs and a doormat.": [_item("Tape"), _item("Bulbs"), _item("Doormat")],
        "Keep count of my moving costs. Boxes were £34.50.": [_cost("Boxes", 34.5)],
    },
    {
        "Got the tape.": [{"fact": "Tape", "reason": "done"}],
        "The van was £210, and paint £64.": [_cost("Van", 210), _cost("Paint", 64)],
    },
    {
        "We're in! I now live at 9 Quay Street.": [_home("Lives at 9 Quay Street", replaces="Lives at 4 Mill Lane")],
        "The paint was £46, not £64.": [_cost("Paint", 46, corrects="Paint")],
    },
]
_SCRIPT = {message: changes for thread in _THREADS for message, changes in thread.items()}


def scripted_learner() -> StandInModel:
    def respond(request: list[BaseMessage]) -> str:
        lines = [json.loads(line) for line in request[-1].text.splitlines() if line.startswith("{")]
        ids = {line["text"]: line["id"] for line in lines if "id" in line}
        reply: dict[str, list[Json]] = {"add": [], "end": []}
        for line in lines:
            for change in _SCRIPT.get(line.get("user"), ()):
                named = {key: ids[change[key]] for key in ("fact", "replaces", "corrects") if key in change}
                source = {"message": line["n"], "quote": line["user"]}
                reply["end" if "fact" in change else "add"].append(change | named | source)
        return json.dumps(reply)

    return StandInModel(respond=respond)


def play(stage: Stage) -> None:
    if stage.stand_in or stage.model.small:
        stage.sheet.note("Learner: scripted (not a real model). Earmark checks, stores and sums what it proposes.")
    chat = stage.conversation("You are a household assistant. Be brief.")
    for number, thread in enumerate(_THREADS, 1):
        chat.new_thread()
        stage.sheet.note(f"Thread {number}, {stage.clock.time:%Y-%m-%d}:")
        for message in thread:
            stage.sheet.quote(f"> {message}")
            chat.say(message)
        stage.memory.flush()
        stage.clock.time += timedelta(days=3)

    answers = []
    for question in ("What is on my shopping list?", "What are my moving costs in total?", "Where do I live?"):
        chat.new_thread()
        answers.append(chat.say(question))
    stage.sheet.note("Each question is asked in a new thread:")
    stage.sheet.table(
        ["question", "reached the model", "reply"],
        [
            [each.seen.question, each.seen.parts.get("pages") or each.seen.parts.get("facts"), each.reply]
            for each in answers
        ],
    )
    listed, total, home = answers
    stage.check("the list: bulbs and a doormat are left", listed.says("bulbs", "doormat") and not listed.says("tape"))
    stage.check("the total: £290.50, with the paint corrected", total.says("290.5"))
    stage.check("the move: only the new address is sent", home.says("9 Quay Street") and not home.seen.where("Mill"))
