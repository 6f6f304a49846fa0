"""A scripted stand-in for the learner. It tests Earmark's logic, and says nothing of how well a model reads."""

import json

from earmark.learning.local.statements import read_statements
from earmark.learning.local.subjects import is_core, subject_of
from earmark.learning.local.topics import fact_topic
from earmark.learning.local.wording.changes import key_terms
from earmark.learning.reader import INSTRUCTIONS
from earmark.testing import StandInModel


def add(text, about="general", **fields):
    return {"text": text, "about": [about] if isinstance(about, str) else about, **fields}


def end(fact, reason="done"):
    return {"fact": fact, "reason": reason}


def is_for_learner(first_text):
    return str(first_text).startswith(INSTRUCTIONS[:60])


def lines_of(request):
    """`request` is a list of messages, or the text of its last."""
    text = request if isinstance(request, str) else request[-1].text
    return [json.loads(line) for line in text.split("\n") if line.startswith("{")]


def plain_reply(lines):
    """With no script: save each plainly worded fact as it was said, in place of one on the same topic."""
    known, script = [each["text"] for each in lines if "id" in each], {}
    for statement in (each for line in lines if "user" in line for each in read_statements(line["user"])):
        text = statement.text
        if statement.form == "forget":
            script[text] = [
                end(old, "forget") for old in known if key_terms(old, broad=True) & key_terms(text, broad=True)
            ]
        elif statement.form != "other" and statement.reach == "saved":
            topic = fact_topic(text)
            rival = next((old for old in reversed(known) if old != text and fact_topic(old) == topic), None)
            script[text] = [add(text, subject_of(text) or "general", core=is_core(text))]
            script[text][0].update({"replaces": rival} if rival else {})
            known.append(text)
    return reply_to(lines, script)


def reply_to(lines, script):
    """`script` has the entries for each phrase. They name a known fact by a piece of its text."""
    known = {each["text"]: each["id"] for each in lines if "id" in each}
    changes = {"add": [], "end": []}
    for line in (each for each in lines if "user" in each):
        for phrase, entries in script.items():
            for entry in entries if phrase in line["user"] else ():
                entry = {"message": line["n"], "quote": phrase} | entry
                for key in entry.keys() & {"fact", "replaces", "corrects"}:
                    entry[key] = next((id_ for text, id_ in reversed(known.items()) if entry[key] in text), "unknown")
                if isinstance(entry.get("text"), str):
                    entry["id"] = known[entry["text"]] = f"a{len(changes['add'])}"
                changes["end" if "fact" in entry else "add"].append(entry)
    return json.dumps(changes)


def learner(script=None, before=lambda lines: None):
    """`before` runs during each call. If it returns text, that is the answer."""

    def respond(request):
        lines = lines_of(request)
        return before(lines) or (plain_reply(lines) if script is None else reply_to(lines, script))

    return StandInModel(respond=respond)


def sent(model):
    return "\n".join(request[-1].text for request in model.requests)


def tell(user, *texts, thread="t", **fields):
    user.add_messages(thread, [{"role": "user", "content": text, **fields} for text in texts], learn=True)


def texts(user, **options):
    return [fact.text for fact in user.facts(**options)]
