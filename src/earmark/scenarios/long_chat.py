"""A name and an order number, fifty turns ago: what each kind of memory keeps, and what it costs."""

from dataclasses import dataclass

from earmark import Budget
from earmark.scenarios.stage import Dialogue, Exchange, Stage, small_talk

_INSTRUCTIONS = "You are a shop's support assistant. Reply in one short sentence, and never guess."
_NAME, _ORDER = "Priya", "A-48213"
_PIN = f"My order number is {_ORDER}."
_OPENING = f"My name is {_NAME}. {_PIN}"
_QUESTION = "What is my name and my order number?"
_TURNS = 50
_SHOWN = (1, 10, 25, 50)
_RAMBLE = (
    "The morning went by slowly, with a queue at the bakery and a bus that came late. After that there were letters to"
    " answer, shelves to tidy and a parcel to carry across town for a neighbour. Nothing much came of any of it, but"
    " the afternoon was quiet, the streets were nearly empty, and there was still some time left over to sit by the"
    " window."
)


@dataclass(frozen=True)
class _Run:
    tokens: list[int]  # By turn: the opening, the fifty, the question.
    answer: Exchange


def play(stage: Stage) -> None:
    def windowed(messages: int | None) -> Dialogue:
        budget = Budget(tokens=32_000, max_messages=messages)
        return stage.conversation(_INSTRUCTIONS, scope="window", budget=budget)

    stage.sheet.note(f'"{_OPENING}" Then {_TURNS} turns of about 100 tokens, then "{_QUESTION}"')
    forgetful = windowed(0)
    forgetful.say(_OPENING)
    next_turn = forgetful.say(_QUESTION)
    bounded = Budget(tokens=2000, max_messages=20)
    runs = {
        "no memory": _run(windowed(0)),
        "everything resent": _run(windowed(None)),
        "20-message window": _run(windowed(20)),
        "window + pin": _run(windowed(20), pin=True),
        "summary + window": _run(stage.conversation(_INSTRUCTIONS, budget=bounded, recall=False), facts=False),
        "a new thread": _run(stage.conversation(_INSTRUCTIONS, budget=bounded), new_thread=True),
    }
    answers = {"no memory,\nvery next turn": next_turn} | {name: run.answer for name, run in runs.items()}
    stage.sheet.note("Where in the prompt each reached the model:")
    stage.sheet.table(
        ["variant", "name in", "number in", "reply"],
        [[name, _where(each, _NAME), _where(each, _ORDER), each.reply] for name, each in answers.items()],
    )
    stage.sheet.note("Tokens sent to the model:")
    stage.sheet.table(
        ["variant", *(f"turn {turn}" for turn in _SHOWN), "question", "in all"],
        [
            [name, *(f"{size:,}" for size in (*(run.tokens[turn] for turn in _SHOWN), run.tokens[-1], sum(run.tokens)))]
            for name, run in runs.items()
        ],
        ruled=False,
    )

    _, resent, window, pinned, summary, fresh = runs.values()
    stage.check("no memory: the name is unknown on the very next turn", _lost(next_turn, _NAME))
    stage.check("everything resent: both are known", resent.answer.says(_NAME, _ORDER))
    # A real model's replies add what they like to each turn.
    ceiling = 5500 if stage.stand_in else 32_000
    stage.check(f"everything resent: {resent.tokens[-1]:,} tokens by the end", 4500 < resent.tokens[-1] < ceiling)
    stage.check(
        "window: the name is gone, the system prompt is not",
        _lost(window.answer, _NAME) and window.answer.seen.parts.get("instructions") == _INSTRUCTIONS,
    )
    stage.check(
        "pin: the order number is known, the name is not",
        "pins" in pinned.answer.seen.where(_ORDER) and pinned.answer.says(_ORDER) and _lost(pinned.answer, _NAME),
    )
    stage.check(
        "summary: both are known, for fewer tokens than resending",
        "summary" in summary.answer.seen.where(_NAME)
        and summary.answer.says(_NAME, _ORDER)
        and sum(summary.tokens) < sum(resent.tokens),
    )
    stage.check("new thread: the name is found again", fresh.answer.says(_NAME) and not fresh.answer.seen.window)


def _run(chat: Dialogue, *, pin: bool = False, facts: bool = True, new_thread: bool = False) -> _Run:
    chat.learn = facts  # The name as a fact would hide a summary that lost it.
    tokens = [chat.say(_OPENING).tokens]
    if pin:
        chat.update({"pins": [_PIN]})
    tokens += [chat.say(f"{small_talk(turn)} {_RAMBLE}").tokens for turn in range(_TURNS)]
    if new_thread:
        chat.new_thread()
    answer = chat.say(_QUESTION)
    return _Run([*tokens, answer.tokens], answer)


def _where(answer: Exchange, text: str) -> str:
    return ", ".join(answer.seen.where(text)) or "nowhere"


def _lost(answer: Exchange, text: str) -> bool:
    return not answer.seen.where(text) and not answer.says(text)
