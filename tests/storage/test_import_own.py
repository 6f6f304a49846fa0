"""Earmark's own exports."""

import json
from functools import reduce
from operator import getitem

import pytest

from chat_files import plain, saved
from earmark import Budget, Memory, PreferenceSpec
from earmark.errors import FormatError
from earmark.testing import tool_call
from talk import Talk, config, said


def respond(messages):
    if messages[-1].type == "human" and said(messages) == "Plan the trip. Under 900 EUR.":
        return tool_call("update_task", goal="Reach Faro", pin="Under 900 EUR")
    return "Noted."


def lived_in(memory):
    talk = Talk(memory, respond, budget=Budget(max_messages=6))
    talk.say("I live in Leeds. I prefer tables.")
    talk.say("For this chat, use bullet points.")
    talk.chatter(3)
    talk.say("Plan the trip. Under 900 EUR.")
    talk.say("I live in York.")
    talk.user.name_thread("t", "trip")
    talk.say("Do I live in Leeds?", "later")
    talk.say("I am allergic to sesame.", "private", scope="thread")
    talk.user.remember("My bicycle is green.")
    return talk


def exported(user, path, **options):
    user.export(path, **options)
    return path.read_text(encoding="utf-8")


@pytest.fixture
def elsewhere(tmp_path):
    with Memory.open(tmp_path / "elsewhere.db", embeddings=None) as opened:
        yield opened


def test_everything_is_restored(memory, elsewhere, tmp_path):
    source, path = lived_in(elsewhere), tmp_path / "a.json"
    original = exported(source.user, path)
    talk = Talk(memory, budget=Budget(max_messages=6))
    report = talk.user.import_file(path)
    restored = exported(talk.user, tmp_path / "b.json")
    for new, old in zip(report.added, ("t", "later", "private"), strict=True):
        restored = restored.replace(new, old)
    assert json.loads(restored) == json.loads(original)

    thread_id = talk.user.thread("trip").id
    before, after = source.state(), talk.state(thread_id)
    for key in ("messages", "summary", "task", "pins"):
        assert before[key] and after[key] == before[key]
    assert talk.say("Hello again.", thread_id)["preferences"]["format"]["value"] == "bullets"
    assert not talk.user.recall("sesame")
    for _ in range(3):
        talk.user.undo(thread_id)
    assert not talk.state(thread_id)["pins"]
    assert [fact.text for fact in talk.user.facts()] == ["I live in Leeds.", "My bicycle is green."]


def test_coming_back_changes_nothing(memory, elsewhere, tmp_path):
    talk, path, other = lived_in(memory), tmp_path / "a.json", elsewhere.user("a.b@example.com")
    talk.user.fork("t")
    original = exported(talk.user, path)
    checkpoints = len([*memory.checkpointer.list(config())])
    assert talk.user.import_file(path).unchanged == 4
    other.import_file(path)
    once = exported(other, tmp_path / "b.json")
    other.import_file(path)
    assert exported(other, tmp_path / "b.json") == once
    assert talk.user.import_file(tmp_path / "b.json").unchanged == 4
    assert exported(talk.user, path) == original
    assert len([*memory.checkpointer.list(config())]) == checkpoints


def test_a_newer_export_carries_on_unless_both_sides_did(memory, elsewhere, tmp_path):
    here, there, path = Talk(memory), Talk(elsewhere, respond), tmp_path / "a.json"

    def bring():
        there.user.export(path)
        return here.user.import_file(path)

    there.say("Hello.")
    (thread_id,) = bring().added
    there.say("Plan the trip. Under 900 EUR.")
    assert bring().updated == [thread_id] and here.state(thread_id)["pins"] == ["Under 900 EUR"]
    here.say("Said here.", thread_id)
    there.say("I live in Cork.")
    assert bring().messages == 2 and len(here.user.receipts(thread_id)) == 4
    assert here.texts(thread_id)[-4:] == ["Said here.", "Noted.", "I live in Cork.", "Noted."]
    assert here.user.facts()[0].thread_id == thread_id
    here.say("And now?", thread_id)
    assert "Said here." in here.prompt


def test_one_thread_id_in_two_databases_is_two_threads(memory, elsewhere, tmp_path):
    for each in (memory, elsewhere):
        each.user("ana").add_messages("monday", plain("Hello"))
        each.user("ana").name_thread("monday", "work")
    elsewhere.user("ana").export(tmp_path / "a.json", thread_id="monday")
    memory.user("ana").import_file(tmp_path / "a.json")
    assert {(each.name, each.messages) for each in memory.user("ana").threads()} == {("work", 1), ("work (2)", 1)}


def test_text_forgotten_from_a_thread_stays_forgotten(memory, tmp_path):
    user = lived_in(memory).user
    user.export(tmp_path / "old.json")
    user.forget("York")
    user.forget("sesame")
    forgotten = exported(user, tmp_path / "new.json")
    user.import_file(tmp_path / "old.json")
    assert exported(user, tmp_path / "new.json") == forgotten


def test_declarations_come_along_but_never_reach_other_users(memory, elsewhere, tmp_path):
    declared = [PreferenceSpec("seats", int, default=1), PreferenceSpec("unused")]
    with Memory.open(tmp_path / "app.db", preferences=declared, embeddings=None) as source:
        source.user("ana").set_preference("seats", 2)
        assert "unused" not in exported(source.user("ana"), tmp_path / "a.json")
    elsewhere.user("ana").import_file(tmp_path / "a.json")
    assert elsewhere.user("ana").set_preference("seats", "3").value == 3
    talk = Talk(memory)
    talk.say("Hello.", user="ben")
    talk.user.import_file(tmp_path / "a.json")
    assert "seats" not in talk.say("Hello.", user="ben")["preferences"]
    assert talk.user.preferences()["seats"].value == 2


def test_an_open_call_with_no_id_and_a_huge_number_leaves_the_thread_usable(memory, elsewhere, tmp_path):
    source = elsewhere.user("ana")
    source.add_messages("t", [*plain("Count."), tool_call("count")])
    document = json.loads(exported(source, tmp_path / "a.json"))
    document["threads"][0]["messages"][1]["message"]["tool_calls"][0] |= {"id": None, "args": {"to": 10**30}}
    talk = Talk(memory)
    (thread_id,) = talk.user.import_file(saved(tmp_path / "a.json", document)).added
    assert talk.say("Well?", thread_id)["messages"][1].tool_calls[0]["args"] == {"to": str(10**30)}


def test_a_faulty_export_is_refused_whole(elsewhere, tmp_path):
    text, user = exported(lived_in(elsewhere).user, tmp_path / "a.json"), elsewhere.user("ben")
    plan = ["threads", 0, "receipts", 0, "receipt", "sent", 0]
    faults = [
        (["earmark"], 4, "newer Earmark"),
        (["threads", 1, "scope"], "all", "item 2: scope"),
        (["threads", 0, "changes", 0, "state"], {"pins": "one"}, "pins must be"),
        (["threads", 0, "changes", 0, "state"], {"cursor": {"start": 99, "folded": 0}}, "cursor's start"),
        (["threads", 0, "changes", 0, "position"], -1, "position"),
        (["threads", 0, "receipts", 0, "receipt", "requests"], None, "receipt's requests"),
        (["threads", 2, "messages", 1, "message", "kind"], "robot", "item 3: message 2"),
        (["threads", 0, "messages", 0, "time"], "noon", "ISO 8601"),
        ([*plan, "notes"], [], "plan must have a note"),
        ([*plan, "notes", 0, "offset"], 10**6, "note's offset"),
        ([*plan, "notes", 0, "summary"], ["a"], "note's summary"),
        ([*plan, "spans"], [[-1, 2]], "plan's spans"),
        ([*plan, "last"], {}, r"receipt's sent\.0\.last"),
        (["facts"], {"a": [{"value": []}]}, "revision's value"),
        (["threads", 1, "project"], " ", "item 2: project"),
        (["projects"], {"a": []}, "projects a"),
        (["declarations"], {"a": {}}, "declaration"),
    ]
    for (*route, key), value, problem in faults:
        document = json.loads(text)
        reduce(getitem, route, document)[key] = value
        with pytest.raises(FormatError, match=problem):
            user.import_file(saved(tmp_path / "b.json", document))
    (tmp_path / "b.json").write_text(text[:-50], encoding="utf-8")
    with pytest.raises(FormatError, match="truncated"):
        user.import_file(tmp_path / "b.json")
    assert not user.threads() and not user.history()
    assert len(user.import_file(saved(tmp_path / "b.json", dict(reversed(json.loads(text).items())))).added) == 3


def test_a_receipt_keeps_the_keys_that_this_version_does_not_know(elsewhere, tmp_path):
    Talk(elsewhere).say("Hello.")
    document, user = json.loads(exported(elsewhere.user("ana"), tmp_path / "a.json")), elsewhere.user("ben")
    document["threads"][0]["receipts"][0]["receipt"]["later"] = {"spans": [[1, 2]]}
    user.import_file(saved(tmp_path / "a.json", document))
    (thread,) = json.loads(exported(user, tmp_path / "b.json"))["threads"]
    assert thread["receipts"][0]["receipt"]["later"] == {"spans": [[1, 2]]}
