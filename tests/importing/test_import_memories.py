"""What other products wrote about their users."""

import json
from datetime import UTC, datetime

import pytest

from chat_files import START, claude, saved, zipped
from earmark.cli.main import main
from talk import Talk

MARKDOWN = """**Work context**
Ana works with Dr. Silva at a *small* clinic. She cycles
there

She avoids:
- Milk

## Allergies

- Walnuts
- Her password is hunter2.
"""
CLAUDES = [{"conversations_memory": MARKDOWN, "project_memories": {"p1": "The shed is blue."}, "account_uuid": "a"}]


def mem0(text, owner="u1", **fields):
    return {"id": text[:20], "memory": text, "user_id": owner, "created_at": "2024-03-01T02:00:00-08:00"} | fields


def facts(user):
    return sorted(fact.text for fact in user.facts())


@pytest.mark.parametrize("name", ["memories.json", "memories/a.json"])
def test_claudes_memories_become_imported_facts_once(memory, tmp_path, name):
    user, path = memory.user("ana"), tmp_path / "export.zip"
    path.write_bytes(zipped({"conversations.json": json.dumps([claude("Hi")]), name: json.dumps(CLAUDES)}))
    (skipped,) = user.import_file(path).skipped
    assert skipped.place.endswith(name) and "--learn" in skipped.reason and not user.facts()
    report = user.import_file(path, learn=True)
    assert facts(user) == [
        "Allergies: Walnuts",
        "Ana works with Dr. Silva at a small clinic.",
        "She cycles there",
        "Work context: She avoids: Milk",
    ]
    assert {(fact.source, fact.quote) for fact in user.facts()} == {("imported", None)}
    assert "The shed is blue." in facts(memory.user("ana", project="p1"))
    assert "secret" in report.skipped[0].reason and "hunter2" not in repr(report)
    assert (report.facts, user.import_file(saved(tmp_path / "m.json", CLAUDES[0]), learn=True).facts) == (5, 0)
    talk = Talk(memory)
    talk.say("Can I eat walnuts?")
    assert "Walnuts" in talk.prompt


@pytest.mark.parametrize("wrap", [lambda listed: {"results": listed}, list])
def test_mem0_gives_dated_facts_and_names_the_rest(user, tmp_path, wrap):
    listed = [
        mem0("Keeps bees", attributed_to="user"),
        mem0("Has a boat", created_at="03/04/2024"),
        mem0("Suggested a hive", attributed_to="assistant"),
        mem0("Is a helpful bot", None, agent_id="bot"),
        mem0("Long " * 500),
    ]
    report = user.import_file(saved(tmp_path / "m.json", wrap(listed)), learn=True)
    times = {fact.text: fact.time for fact in user.facts()}
    assert times == {"Keeps bees": datetime(2024, 3, 1, 10, tzinfo=UTC), "Has a boat": None}
    causes = ["its date", "assistant's", "assistant's", "2,000 characters"]
    assert all(cause in each.reason for cause, each in zip(causes, report.skipped, strict=True))


def test_an_edited_memory_replaces_its_text_and_a_forgotten_one_stays_away(user, tmp_path):
    old = saved(tmp_path / "old.json", [mem0("Keeps bees", id="1"), mem0("Sails to Zanzibar")])
    new = saved(tmp_path / "new.json", [mem0("Keeps goats", id="1", updated_at="2024-06-01T00:00:00Z")])
    for path in (old, new, old):
        user.import_file(path, learn=True)
    assert facts(user) == ["Keeps goats", "Sails to Zanzibar"]
    user.forget("Zanzibar")
    user.import_file(old, learn=True)
    assert facts(user) == ["Keeps goats"]


@pytest.mark.parametrize(
    ("user_id", "person", "kept"), [("cy", None, []), ("ana", None, ["Keeps bees"]), ("ana", "ben", ["Has a boat"])]
)
def test_several_peoples_memories_are_never_mixed(memory, tmp_path, user_id, person, kept):
    (folder := tmp_path / "in").mkdir()
    saved(folder / "1.json", {"results": [mem0("Keeps bees", "ana"), mem0("Could be anyone", None)]})
    saved(folder / "2.json", {"results": [mem0("Has a boat", "ben")]})
    report = memory.user(user_id).import_file(folder, learn=True, person=person)
    assert facts(memory.user(user_id)) == kept and len(report.skipped) == 3 - len(kept)


def test_open_webuis_memories_are_dated_facts(user, tmp_path):
    listed = [{"id": "1", "user_id": "u1", "content": "I keep bees.", "created_at": START, "updated_at": START}]
    user.import_file(saved(tmp_path / "m.json", listed), learn=True)
    (fact,) = user.facts()
    assert (fact.text, fact.source, fact.time.timestamp()) == ("I keep bees.", "imported", START)
    assert not user.threads()


def test_the_command_names_all_that_it_leaves_out(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chat = claude("Hi", "Hello")
    chat["chat_messages"][1]["content"] = [{"type": "thinking", "thinking": "Hmm."}]
    paged = {"results": [mem0("Keeps bees")], "next": "page 2"}
    members = {"conversations.json": json.dumps([chat]), "memories.json": json.dumps(paged), "users.json": "[]"}
    (tmp_path / "e.zip").write_bytes(zipped(members | {f"{n:02}.png": "" for n in range(12)} | {".DS_Store": ""}))
    assert main(["import", "e.zip", "--no-embed", "--db", "a.db"]) == 0
    assert capsys.readouterr().out.splitlines()[1:] == [
        "Left out parts of messages, since only what was said is kept: reasoning (1).",
        "Skipped e.zip/memories.json: its later pages, which the file lacks: save and import each page.",
        "Skipped e.zip/memories.json: its memories (1), which become facts only with --learn.",
        *(f"Skipped e.zip/{n:02}.png: not named .json, .jsonl, .ndjson or .zip." for n in range(10)),
        "Skipped 2 more: not named .json, .jsonl, .ndjson or .zip.",
        "Skipped e.zip/users.json: taken for an export's account details or uploads:"
        " if it holds chats or memories, import it alone.",
    ]


def test_a_sentence_in_bold_is_a_memory_and_no_heading(user, tmp_path):
    memories = {"conversations_memory": "**Health**\n\n**Ana must avoid penicillin.**\n\nShe runs."}
    user.import_file(saved(tmp_path / "m.json", memories), learn=True)
    assert {fact.text for fact in user.facts(about="Health")} == {"Ana must avoid penicillin.", "She runs."}


@pytest.mark.parametrize(("listed", "reason"), [([], "no memories"), ([mem0("Keeps bees"), "Rows"], "not a memory")])
def test_an_empty_list_of_memories_and_a_stray_entry_are_named(user, tmp_path, listed, reason):
    (skipped,) = user.import_file(saved(tmp_path / "m.json", {"results": listed}), learn=True).skipped
    assert skipped.reason.startswith(reason)


def test_a_memory_keeps_its_last_day(user, tmp_path):
    listed = [mem0("Is on a trial plan", expiration_date="2024-03-31")]
    user.import_file(saved(tmp_path / "mem0.json", {"results": listed}), learn=True)
    assert [str(each.expires) for each in user.history()] == ["2024-03-31"]
