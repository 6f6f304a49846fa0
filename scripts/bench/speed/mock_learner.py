"""A mock learner on a loopback port, in a process of its own, so that only its client's CPU is Earmark's.

It is a stand-in, not a model: it saves every third message as a fact, whatever that says.
"""

import json
import multiprocessing
from contextlib import contextmanager

from langchain_openai import ChatOpenAI

from earmark.memory import database_of
from earmark.scenarios.loopback import serve
from earmark.testing import StandInModel


def page_of(text):
    return max(("notes", *filter(str.isalpha, text.lower().split())), key=len)[:40]


def _answer(request):
    lines = [json.loads(line) for line in request[-1].text.split("\n") if line.startswith('{"n"')]
    said = [(line["n"], " ".join(line["user"].split()[:14])) for line in lines[::3]]
    return json.dumps(
        {"add": [{"message": n, "quote": text, "text": text, "about": page_of(text)} for n, text in said]}
    )


def _serve(pipe):
    with serve(StandInModel(respond=_answer)) as endpoint:
        pipe.send({"base_url": endpoint.url, "api_key": endpoint.key})
        pipe.recv()


@contextmanager
def running():
    """Gives the address that `client` takes."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=_serve, args=(theirs,), daemon=True)
    process.start()
    try:
        yield ours.recv()
    finally:
        ours.send("stop")
        process.join()


def client(address):
    return ChatOpenAI(model="mock", **address)


def settle(memory):
    """Wait for the background work that is due, so that its CPU counts for the turn that began it."""
    database_of(memory).learners.worker.wait_until_idle()
