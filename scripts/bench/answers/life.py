"""Weeks of one person's messages, and later questions: is what they need learned, sent, and answered from?

FILE has `threads` (each a `time` and `turns` of [user, assistant]), `asked` (a time) and `questions` (each an `ask`,
an `answer`, the words that its request `needs`, and those that would be `stale`). WORK keeps the database.
Without --chat, it only reports on the facts and the requests.
"""

import json
from datetime import datetime, timedelta
from pathlib import Path
from statistics import mean

from roles import ask, cost_line, in_parallel, model_for, parser_for, verdicts

from earmark import Memory

USER = "person"
_IS_RIGHT = "Does the reply agree with this right answer, and give nothing outdated as current?"


def learn(database: Path, life: dict, model, every: int) -> None:
    with Memory.open(database, learner=model) as memory:
        for number, thread in enumerate(life["threads"], 1):
            start = datetime.fromisoformat(thread["time"])
            said = [
                {"role": role, "content": text, "id": f"{index}{role}", "time": start + timedelta(minutes=index)}
                for index, turn in enumerate(thread["turns"])
                for role, text in zip(("user", "assistant"), turn, strict=True)
            ]
            memory.user(USER).add_messages(f"thread-{number}", said, learn=True)
            if number % every == 0:
                memory.flush()
        memory.flush()
        status = memory.user(USER).learning()
    print(f"{status.calls} learner calls; refused: {[(each.text, each.reason) for each in status.refused]}")


def report_facts(database: Path, questions: list[dict], now: datetime) -> None:
    """A figure that code works out, such as a total, is checked in the requests."""
    with Memory.open(database, embeddings=None, clock=lambda: now) as memory:
        user = memory.user(USER)
        every = [each for each in user.history() if hasattr(each, "text")]
        holding = [each for each in user.facts() if each.kind == "fact" or each.kind == "item"]
    held = "\n".join(f"{each.text} {each.date or ''} {each.amount or ''}" for each in every).lower()
    current = "\n".join(each.text for each in holding).lower()
    print(f"{len(every)} facts, with their history")
    for each in questions:
        missing, stale = [w for w in each["needs"] if w not in held], [w for w in each["stale"] if w in current]
        if missing or stale:
            print(f"  {each['ask'][:50]}: in no fact: {missing}; in a current fact or item: {stale}")


def main() -> None:
    parser = parser_for(__doc__, "learner", "chat", "judge")
    parser.add_argument("file", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--every", type=int, default=5, metavar="N", help="read a batch after every N threads")
    parser.add_argument("--no-tools", action="store_true", help="memory_tools=False")
    args = parser.parse_args()
    life, database = json.loads(args.file.read_bytes()), args.work / f"{args.file.stem}.db"
    args.work.mkdir(parents=True, exist_ok=True)
    now, questions = datetime.fromisoformat(life["asked"]), life["questions"]
    if args.learner:
        learn(database, life, model_for("learner", args), args.every)
    report_facts(database, questions, now)

    chat = model_for("chat", args) if args.chat else None
    answers = in_parallel(lambda each: ask(database, USER, each["ask"], now, chat, tools=not args.no_tools), questions)
    related = [(each, answer) for each, answer in zip(questions, answers, strict=True) if each["needs"]]
    whole = 0
    for each, answer in related:
        missing = [word for word in each["needs"] if word not in answer.first_request.lower()]
        whole += not missing
        print(f"  {each['ask'][:50]}: not in the request: {missing}\n" if missing else "", end="")
    sizes = [len(answer.first_request) for _, answer in related]
    others = [len(answer.first_request) for each, answer in zip(questions, answers, strict=True) if not each["needs"]]
    print(f"Requests that hold all that is needed: {whole} of {len(related)}, in {mean(sizes):,.0f} characters")
    print(f"An unrelated question's request: {mean(others):,.0f} characters, and at most {max(others):,}")
    if chat:
        judge = model_for("judge", args)

        def is_right(case: tuple) -> bool:
            check = f"{_IS_RIGHT} {case[0]['answer']}"
            return verdicts(judge, case[0]["ask"], case[1].reply, [check]) == ["yes"]

        right = in_parallel(is_right, related)
        print(
            *(f"  wrong: {case[0]['ask']}\n" for case, ok in zip(related, right, strict=True) if not ok), sep="", end=""
        )
        print(f"Answered right: {sum(right)} of {len(right)}; {cost_line(answers)}")


if __name__ == "__main__":
    main()
