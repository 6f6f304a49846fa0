"""The web server that soak.py runs. Its model is a stand-in that repeats every badge and secret in its request."""

import asyncio
import json
import random
import re
import time
import warnings

import uvicorn
from langchain.agents import create_agent
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

from earmark import Budget, Memory, ModelError, NotFoundError, build_graph
from earmark.learning import timing
from earmark.memory import database_of
from earmark.middleware import MemoryMiddleware
from earmark.testing import StandInModel, tool_call

TURN, BADGE, SECRET = re.compile(r"turn\d+"), re.compile(r"badge\d+"), re.compile(r"secret\d+x\d+z")


class Repeating(StandInModel):
    async def _astream(self, messages, *arguments, **options):
        asked = next(each.text for each in reversed(messages) if each.type == "human").rpartition("Ticket ")[2]
        if "look it up" in asked and messages[-1].type == "human":
            yield ChatGenerationChunk(message=AIMessageChunk("", tool_calls=tool_call("look_up").tool_calls))
            return
        shown = " ".join(each.text for each in messages)
        seen = " ".join(sorted({*BADGE.findall(shown), *SECRET.findall(shown)}))
        for piece in ("Re ", TURN.search(asked)[0], f" {seen}", "."):
            yield ChatGenerationChunk(message=AIMessageChunk(piece))
            await asyncio.sleep(0.03)


def learn(request):
    """A stand-in learner that is slow, and often fails. It keeps each badge and secret as a fact."""
    time.sleep(random.uniform(0, 1))
    if (draw := random.random()) < 0.15:
        raise ConnectionError("the learner is down")
    lines = [json.loads(line) for line in request[-1].text.split("\n") if line.startswith("{")]
    found = [(each["n"], word) for each in lines for word in re.findall(r"(?:badge|secret)\w+", each.get("user", ""))]
    added = [{"message": n, "quote": word, "text": f"They gave {word}", "about": ["tickets"]} for n, word in found]
    return "I cannot say." if draw < 0.3 else json.dumps({"add": added})


def read_all(memory, user):
    """Return whether it worked. `memory.flush()` would wait for every other user too."""
    try:
        timing.read_now(database_of(memory), user.id, everything=True)
    except ModelError:
        return False
    return True


async def look_up() -> str:
    """Look a ticket up."""
    return "It is open."


def application(memory):
    options = {"budget": Budget(max_messages=12), "summarizer": "extractive"}
    middleware = [MemoryMiddleware(memory, **options)]
    agents = {
        "graph": build_graph(Repeating(), memory, tools=[look_up], **options),
        "middleware": create_agent(Repeating(), [look_up], middleware=middleware, checkpointer=memory.checkpointer),
    }

    async def chat(request):
        given = request.query_params
        config = {"configurable": {"thread_id": given["thread"], "user_id": given["user"]}}

        async def pieces():
            try:
                async for chunk, _ in agents[given["agent"]].astream(
                    {"messages": [("user", given["text"])]}, config, stream_mode="messages", durability="sync"
                ):
                    if isinstance(chunk, AIMessageChunk) and chunk.text:
                        yield chunk.text
                yield "\ndone"
            except Exception as error:
                yield f"\nfailed: {error!r}"

        return StreamingResponse(pieces())

    def act(request):
        given = request.query_params
        user = memory.user(given["user"])
        actions = {
            "undo": lambda: user.undo(given["thread"]).text,
            "forget": lambda: user.forget(given["text"]).remaining,
            "learn": lambda: read_all(memory, user),
            "transcript": lambda: [(each.type, each.text) for each in user.transcript(given["thread"])],
        }
        try:
            return JSONResponse(actions[request.path_params["action"]]())
        except NotFoundError:
            return JSONResponse([])

    return Starlette(routes=[Route("/chat", chat, methods=["POST"]), Route("/{action}", act, methods=["POST"])])


def serve(listener, location, with_learner):
    warnings.simplefilter("ignore", RuntimeWarning)  # An unfinished wipe is reported in the response.
    learner = StandInModel(respond=learn) if with_learner else "local"
    with Memory.open(location, embeddings=None, wait=300, learner=learner) as memory:
        uvicorn.Server(uvicorn.Config(application(memory), log_level="error")).run([listener])
