"""The scenarios' stand-in model: a few rules, not a language model.

It keeps nothing between requests and knows no figure or name, so what memory lost is missing from its answer.
"""

import re
from collections.abc import Callable

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from earmark.scenarios.reading import Reading, read
from earmark.testing import StandInModel, tool_call
from earmark.text.messages import text_of
from earmark.text.terms import content_terms

Reply = str | AIMessage | None

_FIGURE = re.compile(r"(\w+) (Q\d-\d{4}) revenue (\$[\d.]+B), ([+-][\d.]+)%")
_POLICY = re.compile(r"within (\d+) days and course progress under (\d+)%")


def stand_in(label: str = "") -> StandInModel:
    """`label` ends each reply, for a front end that has no other place to say what this is."""

    def respond(messages: list[BaseMessage]) -> str | AIMessage:
        seen = read(messages)
        reply = next(filter(None, (rule(seen) for rule in _RULES)), "Noted.")
        return reply + label if isinstance(reply, str) else reply

    return StandInModel(respond=respond)


def _failure(seen: Reading) -> Reply:
    if refusal := re.search(r"a preference was not changed: (.*)", seen.note):
        return f"Not changed: {refusal[1]}"
    return next((result for result in seen.results.values() if result.startswith("Error")), None)


def _report(seen: Reading) -> Reply:
    if not re.search(r"\breport\b", seen.question, re.IGNORECASE):
        return None
    if "weekly_report" in seen.results:
        return seen.results["weekly_report"]
    week = re.search(r"week (\d{1,4})", seen.question, re.IGNORECASE)
    arguments = {"week": int(week[1])} if week else {}
    return tool_call("weekly_report" if "total_sales" in seen.results else "total_sales", **arguments)


def _own_details(seen: Reading) -> Reply:
    """Every value that the prompt gives is repeated."""
    asked = re.match(r"what(?: is|'s) my (.+)\?", seen.question, re.IGNORECASE)
    if not asked:
        return None
    answers = []
    for subject in asked[1].split(" and my "):
        values = re.findall(rf"\bmy {re.escape(subject)} is ([^.\n]+)", seen.text, re.IGNORECASE)
        listed = " or ".join(dict.fromkeys(values))
        answers.append(f"Your {subject} is {listed}." if values else f"I don't know your {subject}.")
    return " ".join(answers)


def _qualifies(seen: Reading) -> Reply:
    progress = re.search(r"(\d{1,3})%", seen.question)
    if not (progress and "qualify" in seen.question):
        return None
    policy = _POLICY.search("\n".join([seen.text, *seen.results.values()]))
    if not policy:
        on_topic = "refund" in (seen.text + seen.question).lower() and not seen.results
        return tool_call("search_policy", query="refund") if on_topic else "Qualify for what?"
    if int(progress[1]) >= int(policy[2]):
        return f"No. A refund needs progress under {policy[2]}%, and you are at {progress[1]}%."
    return f"Yes, if you bought the course within the last {policy[1]} days."


def _refunds(seen: Reading) -> Reply:
    if "refund" not in seen.question.lower():
        return None
    if "search_policy" not in seen.results:
        return tool_call("search_policy", query=seen.question)
    if "update_task" in seen.results:
        return seen.results["search_policy"]
    return tool_call(
        "update_task",
        goal="Find out whether the user can get a refund",
        steps=[{"text": "Look up the policy", "status": "done"}, {"text": "Check the user's case", "status": "todo"}],
        next_step="Get the purchase date and course progress",
    )


def _comparison(seen: Reading) -> Reply:
    if compared := re.match(r"Compare (\w+) and (\w+)", seen.question, re.IGNORECASE):
        wanted, earlier = list(compared.groups()), []
    elif added := re.fullmatch(r"And (\w+)\?", seen.question, re.IGNORECASE):
        wanted, earlier = [added[1]], _FIGURE.findall(seen.text)
        if not earlier:
            return f"What about {added[1]}? I see nothing that this follows from."
    else:
        return None
    if "company_figures" not in seen.results:
        return tool_call("company_figures", companies=wanted)
    rows = list(dict.fromkeys([*earlier, *_FIGURE.findall(seen.results["company_figures"])]))
    if len(rows) < 2:
        return seen.results["company_figures"]
    first, second = sorted(rows, key=lambda row: float(row[3]), reverse=True)[:2]
    verdict = f"{first[0]} grows {float(first[3]) / float(second[3]):.1f}× as fast as {second[0]}."
    if re.findall("- format: (.*)", seen.parts.get("preferences", ""))[-1:] == ["table"]:
        cells = [f"| {name} | {revenue} | {growth}% |" for name, _, revenue, growth in rows]
        return "\n".join([f"| {first[1]} | Revenue | Growth |", "|---|---|---|", *cells, "", verdict])
    return " ".join([*("{} {} revenue {}, {}%.".format(*row) for row in rows), verdict])


def _left_off(seen: Reading) -> Reply:
    if not re.search(r"\b(leave|left) off\b", seen.question):
        return None
    said = [text_of(message) for message in seen.window if isinstance(message, HumanMessage)]
    return f'You last said: "{said[-1]}"' if said else "I see no earlier messages in this thread."


def _from_records(seen: Reading) -> Reply:
    """Read out a page's total or its open items, or else the fact that has a word of the question."""
    pages, asked = seen.parts.get("pages", ""), content_terms(seen.question)
    found = re.findall(r"^Total .*?: ([^,]+)", pages, re.MULTILINE) or re.findall(r"\[ \] (.+)", pages)
    facts = re.findall(r"^- (.+) \(", seen.parts.get("facts", ""), re.MULTILINE)
    found = found or [each for each in facts if asked & content_terms(each)]
    return f"{', '.join(found)}." if found and seen.question.endswith("?") else None


def _from_instructions(seen: Reading) -> Reply:
    """Answer any other question with the closest listed point of the instructions."""
    if not seen.question.endswith("?"):
        return None
    wanted = content_terms(seen.question)
    points = re.findall(r"^- (.+)", seen.parts.get("instructions", ""), re.MULTILINE)
    best = max(points, key=lambda point: len(wanted & content_terms(point)), default="")
    return best if wanted & content_terms(best) else "I don't know."


_RULES: list[Callable[[Reading], Reply]] = [
    _failure,
    _report,
    _own_details,
    _qualifies,
    _refunds,
    _comparison,
    _left_off,
    _from_records,
    _from_instructions,
]
