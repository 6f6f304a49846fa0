"""Memora (geniesinc/Memora): a learner reads each person's chats, a chat model answers, and a judge checks the replies.

DATA is the published `data` folder, or a folder with PERIOD.json and questions.json in the condensed form that
`_condensed` reads. WORK keeps each person's database, so a second run does not pay the learner again.
Without --chat, it only reports on the learning.
"""

import json
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from statistics import mean

from roles import ask, cost_line, in_parallel, model_for, parser_for, verdicts

from earmark import Memory
from earmark.text.terms import content_terms


def _published(data: Path, period: str) -> dict:
    people = {}
    for folder in sorted(each for each in (data / period).iterdir() if each.is_dir()):
        sessions = [json.loads(each.read_bytes()) for each in sorted(folder.glob("conversations/session_*.json"))]
        for each in sessions:
            turns = [("user" if t["speaker"] == "user" else "assistant", t["message"]) for t in each["conversation"]]
            each.update(turns=turns, details=each.get("operation_details") or {})
        asked = json.loads((folder / f"evaluation_questions_{folder.name}.json").read_bytes())["questions"]
        fields = ("evaluation_question", "expected_answer", "evaluation_type")
        questions = [
            {
                "task": task,
                "ask": each["question"],
                "checks": [[check[key] for key in fields] for check in each["evaluation"]["evaluation_questions"]],
            }
            for task, listed in asked.items()
            for each in listed
        ]
        people[folder.name] = sessions, questions
    return people


def _condensed(data: Path, period: str) -> dict:
    """By person: sessions (`date`, `operation`, `details`, `turns`) and questions (`task`, `ask`, `checks`)."""
    questions = json.loads((data / "questions.json").read_bytes())[period]
    return {name: (each, questions[name]) for name, each in json.loads((data / f"{period}.json").read_bytes()).items()}


def _time(session: dict, number: int) -> datetime:
    return datetime.fromisoformat(session["date"]).replace(hour=9, tzinfo=UTC) + timedelta(seconds=10 * number)


def learn(database: Path, name: str, sessions: list, model) -> list[str]:
    """Return the lines of its report."""
    with Memory.open(database, learner=model) as memory:
        user = memory.user(name)
        for number, session in enumerate(sessions):
            said = [
                {"role": role, "content": text, "id": str(index), "time": _time(session, number)}
                for index, (role, text, *_) in enumerate(session["turns"])
            ]
            user.add_messages(f"{name}-{number}", said, learn=True)
        memory.flush()
        cost, turns = user.learning(), sum(turn[0] == "user" for each in sessions for turn in each["turns"])
        exact = _exact(user, sessions) if "details" in sessions[0] else {}
    return [
        f"{name}: {cost.calls} calls, {cost.input_tokens / turns:.0f} tokens in and {cost.output_tokens / turns:.1f}"
        f" out a turn, {len(cost.refused)} refusals; exact: {sum(exact.values())} of {len(exact)}",
        *(f"  not exact: {what}" for what, right in exact.items() if not right),
    ]


def _exact(user, sessions: list) -> dict[str, bool]:
    """Whether some page has each spending total, and whether the open items are those of the to-do list."""
    spent, tasks = defaultdict(Decimal), {}
    for session in sessions:
        item, category = session["details"].get("item"), session["details"].get("category")
        if category == "food_expenses":
            for series in (item["expense_type"], "food"):
                spent[series] += Decimal(str(item["amount"]))
        elif category == "todo_list":
            tasks[item["description"]] = session["operation"] != "delete"
    totals = {page.name.lower(): {*user.totals(page.name).values()} for page in user.pages()}
    exact = {
        f"{series} {total}": any(series[:5] in page and total in sums for page, sums in totals.items())
        for series, total in spent.items()
    }
    items = [content_terms(fact.text) for fact in user.facts() if fact.kind == "item"]

    def closest(item: set) -> str | None:
        share, task = max((len(item & content_terms(each)) / len(content_terms(each)), each) for each in tasks)
        return task if share > 0.5 else None

    listed, wanted = {*filter(None, map(closest, items))}, {task for task, is_open in tasks.items() if is_open}
    return exact | {f"to-do list (missing {wanted - listed}, stale {listed - wanted})": listed == wanted}


def score(checks: list, given: list[str]) -> float:
    """The share of presence checks passed, less the failed absence checks as a share of all, and at least 0."""
    passed = [(kind, verdict == right) for (_, right, kind), verdict in zip(checks, given, strict=True)]
    present = [ok for kind, ok in passed if kind == "memory_presence"]
    return max(0, mean(present or [1]) - sum(not ok for kind, ok in passed if kind != "memory_presence") / len(passed))


def main() -> None:
    parser = parser_for(__doc__, "learner", "chat", "judge")
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--period", default="weekly")
    parser.add_argument("--people", nargs="+", help="only these")
    parser.add_argument("--no-tools", action="store_true", help="memory_tools=False")
    args = parser.parse_args()
    people = (_published if (args.data / args.period).is_dir() else _condensed)(args.data, args.period)
    people = {name: people[name] for name in args.people or people}
    args.work.mkdir(parents=True, exist_ok=True)
    files = {name: args.work / f"{args.period}-{name}.db" for name in people}
    if args.learner:
        model = model_for("learner", args)
        for lines in in_parallel(lambda name: learn(files[name], name, people[name][0], model), people):
            print(*lines, sep="\n", flush=True)
    if not args.chat:
        return
    chat, judge = model_for("chat", args), model_for("judge", args)

    def answer(case: tuple[str, dict]):
        name, question = case
        now = _time(people[name][0][-1], len(people[name][0])) + timedelta(hours=1)
        found = ask(files[name], name, question["ask"], now, chat, tools=not args.no_tools)
        given = verdicts(judge, question["ask"], found.reply, [check[0] for check in question["checks"]])
        return found, given

    cases = [(name, question) for name, (_, questions) in people.items() for question in questions]
    results, scores = in_parallel(answer, cases), defaultdict(list)
    for (name, question), (_, given) in zip(cases, results, strict=True):
        scores[question["task"]].append(score(question["checks"], given))
        failed = [check[0] for check, verdict in zip(question["checks"], given, strict=True) if verdict != check[1]]
        print(*(f"{name}: {question['ask'][:60]}: failed: {each[:150]}\n" for each in failed), sep="", end="")
    print("; ".join(f"{task} {100 * mean(each):.0f} ({len(each)} questions)" for task, each in scores.items()))
    print(cost_line([found for found, _ in results]))


if __name__ == "__main__":
    main()
