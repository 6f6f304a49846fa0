"""The stand-in agent and embedder that wrote tests/releases/, and that continue its threads."""

import zlib

from langchain_core.embeddings import Embeddings
from langgraph.types import interrupt

from earmark import Budget
from earmark.testing import tool_call
from talk import Talk, said


class Trigrams(Embeddings):
    """Counts of hashed letter triples. Released databases hold its vectors, so it must never change."""

    def __init__(self):
        self.embedded = []

    def embed_documents(self, texts):
        self.embedded += texts
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text):
        vector = [0.0] * 64
        for start in range(len(text)):
            vector[zlib.crc32(text[start : start + 3].lower().encode()) % 64] += 1
        return vector


def fare(to: str) -> str:
    """Look up a fare."""
    return f"12 EUR to {to}"


def book(to: str) -> str:
    """Book a ticket, once the user agrees."""
    return f"Booked for {interrupt(f'Who goes to {to}?')}"


def respond(messages):
    calls = {
        "Plan the trip. Under 900 EUR.": tool_call("update_task", goal="Reach Faro", pin="Under 900 EUR"),
        "What is the fare?": tool_call("fare", to="Faro"),
        "Book it.": tool_call("book", to="Faro"),
    }
    return calls.get(said(messages), "Noted.") if messages[-1].type == "human" else "Done."


def agent(memory):
    return Talk(memory, respond, tools=[fare, book], budget=Budget(max_messages=8))
