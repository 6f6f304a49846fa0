"""What the benchmarks of answers share: the three models, and one question put to the agent."""

import argparse
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from shutil import copy
from tempfile import TemporaryDirectory

from langchain_core.utils.json import parse_json_markdown
from langchain_openai import ChatOpenAI

from earmark import Memory, build_graph
from earmark.testing import StandInModel

_JUDGE = (
    "Answer each numbered question about the reply with yes or no, from the reply alone. Give only a JSON object:"
    ' {{"verdicts": ["yes", "no", ...]}}\n\nThe user asked: {ask}\n\n<reply>\n{reply}\n</reply>\n\n{checks}'
)


def parser_for(description: str, *roles: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    for role in roles:
        parser.add_argument(f"--{role}", metavar="URL", help=f"an OpenAI-compatible address for the {role}")
        parser.add_argument(f"--{role}-model", metavar="NAME", default="default")
    return parser


def model_for(role: str, args: argparse.Namespace) -> ChatOpenAI:
    """Its key is ROLE_API_KEY, such as JUDGE_API_KEY, so that no key goes to another role's server."""
    if not (url := getattr(args, role)):
        raise SystemExit(f"give --{role} URL")
    key, name = os.environ.get(f"{role.upper()}_API_KEY", "none"), getattr(args, f"{role}_model")
    return ChatOpenAI(model=name, base_url=url, api_key=key, timeout=3600, use_responses_api=False)


def in_parallel(work: Callable, items: Iterable) -> list:
    with ThreadPoolExecutor(100) as pool:
        return list(pool.map(work, items))


@dataclass
class Answer:
    reply: str
    first_request: str  # What the model had before it used any tool.
    tokens: list[int]  # Of each request, by Earmark's count, with the tools' schemas.


@contextmanager
def copy_of(database: Path, now: datetime) -> Iterator[Memory]:
    """Each question gets a copy, so that none can recall another. Nothing is learned from it."""
    with (
        TemporaryDirectory() as folder,
        Memory.open(copy(database, folder), learner=StandInModel(), clock=lambda: now) as memory,
    ):
        yield memory


def ask(database: Path, user: str, question: str, now: datetime, model: ChatOpenAI | None, *, tools: bool) -> Answer:
    """With no model, a stand-in answers, and only the request is of use."""
    with copy_of(database, now) as memory:
        seen = StandInModel()
        config = {"configurable": {"thread_id": "question", "user_id": user, "learn": False}}
        state = build_graph(seen, memory, memory_tools=tools).invoke({"messages": [("user", question)]}, config)
        if model:
            memory.user(user).delete_thread("question")
            state = build_graph(model, memory, memory_tools=tools).invoke({"messages": [("user", question)]}, config)
    request = "\n".join(each.text for each in seen.requests[0])
    return Answer(state["messages"][-1].text, request, state["receipt"]["requests"])


def verdicts(judge: ChatOpenAI, question: str, reply: str, checks: Sequence[str]) -> list[str]:
    listed = "\n".join(f"{number}. {check}" for number, check in enumerate(checks, 1))
    answer = judge.invoke(_JUDGE.format(ask=question, reply=reply, checks=listed)).text
    found = [each.lower() for each in parse_json_markdown(answer, parser=json.loads)["verdicts"]]
    if len(found) != len(checks):
        raise SystemExit(f"the judge gave {len(found)} verdicts for {len(checks)} checks")
    return found


def cost_line(answers: Sequence[Answer]) -> str:
    tokens, calls = sum(sum(each.tokens) for each in answers), sum(len(each.tokens) for each in answers)
    return f"{tokens / len(answers):,.0f} input tokens and {calls / len(answers):.2f} calls a question"
