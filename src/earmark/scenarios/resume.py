"""Two real `earmark chat` processes: one saves a thread, the other picks it up."""

import difflib
import json
import os
import subprocess
import sys

from earmark import ModelError, UserMemory
from earmark.scenarios.loopback import Endpoint, serve
from earmark.scenarios.reading import read
from earmark.scenarios.stage import Stage

_NAME = "xproject"
_DISCUSSION = (
    "We are planning X Project, a booking app for climbing gyms.",
    "The schema is done. The next step is the payment service.",
)
_QUESTION = "Where did we leave off?"


def play(stage: Stage) -> None:
    user = stage.memory.user("demo")
    with serve(stage.model.chat) as endpoint:
        _chat(stage, user, endpoint, "The first process:", [*_DISCUSSION, f"/save {_NAME}", "/exit"])
        saved = [thread for thread in user.threads() if thread.name == _NAME]
        stage.check(f"the thread is saved as {_NAME}", saved)
        if not saved:
            return
        before = _export(stage, user, saved[0].id)
        printed = _chat(stage, user, endpoint, "A second process:", ["/list", f"/load {_NAME}", _QUESTION, "/exit"])
    after = _export(stage, user, saved[0].id)

    seen, reply = read(endpoint.requests[-1]), user.transcript(saved[0].id)[-1].text
    stage.sheet.note("What reached the model in the second process:")
    stage.sheet.quote("\n".join(f"{message.type}: {message.text}" for message in seen.window) or "no earlier messages")
    stage.check("the second process lists the thread", _NAME in printed)
    stage.check(
        "the loaded thread's messages reach the model",
        seen.question == _QUESTION and all("window" in seen.where(line) for line in _DISCUSSION),
    )
    stage.check("the answer says where they left off: the payment service", "payment" in reply.casefold())

    found = [f"{number}:{line}" for number, line in enumerate(before, 1) if _DISCUSSION[1] in line]
    stage.sheet.note(f"The thread's export has {len(before)} lines. grep -n 'The schema is done':")
    stage.sheet.quote("\n".join(found))
    changed = list(difflib.unified_diff(before, after, n=0, lineterm=""))[2:]
    added, removed = ([line for line in changed if line.startswith(sign)] for sign in "+-")
    stage.sheet.note(f"diff with an export after the second process: {len(added)} lines added, {len(removed)} removed.")
    stage.sheet.quote("\n".join(line for line in changed if '"content"' in line))
    stage.check(
        "the export is indented JSON, and grep finds a message on one line",
        json.loads("\n".join(before)) and found and before[1].startswith(" "),
    )
    stage.check(
        "diff shows the new turn, and leaves the old messages alone",
        any(_QUESTION in line for line in added) and not any(said in line for line in removed for said in _DISCUSSION),
    )


def _chat(stage: Stage, user: UserMemory, endpoint: Endpoint, heading: str, lines: list[str]) -> str:
    """Return what the chat wrote on stdout. Every setting is given, so that the caller's own do not count."""
    settings = {
        "EARMARK_DB": str(stage.database),
        "EARMARK_USER": user.id,
        "EARMARK_MODEL": "stand-in-on-loopback" if stage.stand_in else "model-on-loopback",
        "EARMARK_LEARNER": "local",
        "EARMARK_TOOLS": "",
        "EARMARK_EMBEDDINGS": "off",
        "OPENAI_BASE_URL": endpoint.url,
        "OPENAI_API_KEY": endpoint.key,
        "OPENAI_PROXY": "",
        "no_proxy": "127.0.0.1",
        "PYTHONIOENCODING": "utf-8",
    }
    stage.sheet.note(heading)
    stage.sheet.quote("\n".join(["$ earmark chat", *(f"> {line}" for line in lines)]))
    done = subprocess.run(
        [sys.executable, "-m", "earmark", "chat"],
        input="\n".join([*lines, ""]),
        env=os.environ | settings,
        cwd=stage.database.parent,
        capture_output=True,
        encoding="utf-8",
    )
    if done.returncode:
        reason = done.stderr.strip().rpartition("\n")[2]
        raise ModelError(f"the scenario's chat ended with status {done.returncode}: {reason}")
    stage.sheet.note("It printed:")
    stage.sheet.quote(done.stdout.strip())
    return done.stdout


def _export(stage: Stage, user: UserMemory, thread_id: str) -> list[str]:
    path = stage.database.with_name(f"{_NAME}.json")
    user.export(path, thread_id=thread_id)
    return path.read_text(encoding="utf-8").splitlines()
