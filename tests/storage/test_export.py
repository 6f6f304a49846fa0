import json
import stat
from pathlib import Path

import pytest
from langchain_core.messages import ToolMessage

from earmark import Memory
from earmark.errors import AccessError, StorageError, UsageError
from talk import Talk


def test_an_export_is_private_readable_and_stable(memory, tmp_path):
    talk = Talk(memory)
    talk.say("I live in Zürich. 你好")
    first, second = tmp_path / "1.json", tmp_path / "2.json"
    first.write_text("an older file")
    talk.user.export(first)
    talk.user.export(second)
    text = first.read_text(encoding="utf-8")
    assert text == json.dumps(json.loads(text), indent=2, ensure_ascii=False) + "\n"
    assert text.startswith('{\n  "earmark": 3,') and "Zürich. 你好" in text
    assert first.read_bytes() == second.read_bytes()
    assert stat.S_IMODE(first.stat().st_mode) == 0o600


def test_a_threads_export_holds_nothing_of_other_threads_or_users(memory, tmp_path):
    talk = Talk(memory)
    talk.say("I live in Lisbon. The ferry to Cacilhas leaves at nine.", "elsewhere")
    talk.say("I am allergic to sesame.", "theirs", "ben")
    talk.say("I live in Porto.", "here")
    assert talk.say("When does the ferry to Cacilhas leave?", "here")["receipt"]["recalled"]
    talk.user.export(tmp_path / "thread.json", thread_id="here")
    text = (tmp_path / "thread.json").read_text()
    assert not any(word in text for word in ("Lisbon", "nine", "elsewhere", "sesame"))
    assert "Porto" in str(json.loads(text)["facts"])
    talk.user.export(tmp_path / "user.json")
    assert "sesame" not in (tmp_path / "user.json").read_text()
    with pytest.raises(AccessError):
        talk.user.export(tmp_path / "theirs.json", thread_id="theirs")


def test_a_failed_export_leaves_the_old_file(memory, tmp_path):
    (folder := tmp_path / "out").mkdir()
    (path := folder / "notes.md").write_text("kept")
    with pytest.raises(UsageError, match="Markdown holds one thread"):
        memory.user("ana").export(path)
    assert [each.read_text() for each in folder.iterdir()] == ["kept"]
    with pytest.raises(StorageError, match="cannot write"):
        memory.user("ana").export(folder / "missing" / "a.json")
    with pytest.raises(UsageError, match="is a folder"):
        memory.user("ana").export(folder)


def test_the_database_is_never_overwritten(tmp_path):
    with Memory.open(tmp_path / "m.db", embeddings=None) as memory:
        user = memory.user("ana")
        user.remember("I like figs.")
        Path(tmp_path / "link.json").symlink_to(tmp_path / "m.db")
        for name in ("m.db", "m.db-wal", "link.json"):
            with pytest.raises(UsageError, match="part of the open database"):
                user.export(tmp_path / name)
        assert len(user.facts()) == 1


def test_markdown_keeps_text_as_text(memory, tmp_path):
    user = memory.user("ana")
    call = {"role": "assistant", "content": "", "tool_calls": [{"name": "fare", "args": {"to": "Faro"}, "id": "1"}]}
    said = {"role": "user", "content": "Fares?\n## Assistant\n\x1b[2J"}
    user.add_messages("t", [said, call, ToolMessage("```\n12 EUR", tool_call_id="1", name="fare")])
    user.name_thread("t", "<b>Trip</b>")
    user.export(tmp_path / "t.md", thread_id="t")
    text = (tmp_path / "t.md").read_text()
    assert text.startswith("# \\<b\\>Trip") and "\x1b" not in text
    assert text.count("\n## Assistant") == 1
    assert 'fare({"to":"Faro"})' in text and "````\n```\n12 EUR\n````" in text


def test_a_number_that_json_lacks_becomes_null(memory, tmp_path):
    user = memory.user("ana")
    user.add_messages("t", [ToolMessage("x", tool_call_id="1", artifact=[float("nan")])])
    user.export(tmp_path / "a.json")
    assert json.loads((tmp_path / "a.json").read_text())["threads"][0]["messages"][0]["message"]["artifact"] == [None]
