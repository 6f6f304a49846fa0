"""Other products' chats."""

import json
import zipfile
from datetime import UTC, datetime
from uuid import UUID

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding

from chat_files import START, chatgpt, claude, node, plain, saved, texts
from earmark import Budget, Memory
from talk import Talk


def test_chatgpt_gives_the_visible_branch_with_its_dates(memory, tmp_path):
    chat = chatgpt("Where is the heron?")
    chat["mapping"] |= {
        "old": node("m0", "assistant", "An abandoned reply.", 50),
        "hidden": node("m0", "system", "Secret context.", metadata={"is_visually_hidden_from_conversation": True}),
        "call": node("hidden", "assistant", "search('heron')", recipient="browser"),
        "result": node("call", "tool", None, content={"content_type": "execution_output", "text": "On the weir."}),
        "think": node("result", "assistant", None, content={"content_type": "thoughts", "thoughts": []}),
        "new": node("think", "assistant", None, 9),
    }
    parts = [{"asset_pointer": "x"}, "", 'By the \ue200entity\ue202["river","Exe",0]\ue201.\ue200cite\ue202turn0\ue201']
    chat["mapping"]["new"]["message"]["content"]["parts"] = parts
    chat["current_node"] = "new"
    user = memory.user("ana")
    report = user.import_file(saved(tmp_path / "conversations.json", [chat]))
    assert texts(user) == {"Birds": ["Where is the heron?", "On the weir.", "By the Exe."]}
    assert (report.messages, report.left_out) == (3, 4)
    (thread,) = user.threads()
    assert UUID(thread.id) and (thread.created.timestamp(), thread.updated.timestamp()) == (START, START + 9)
    assert user.recall("heron")[0].time.timestamp() == START
    talk = Talk(memory)
    talk.say("And the egret?", thread.id)
    assert "By the Exe." in talk.prompt


@pytest.mark.parametrize("wrap", [lambda chat: chat, lambda chat: [chat], lambda chat: {"conversations": [chat]}])
def test_without_a_current_node_the_newest_leaf_is_taken(memory, tmp_path, wrap):
    chat = chatgpt("Question", "First try", current_node=None, title=None)
    chat["mapping"] = {"retry": node("m0", "assistant", "Second try", 99)} | chat["mapping"]
    user = memory.user("ana")
    assert not user.import_file(saved(tmp_path / "c.json", wrap(chat))).skipped
    assert texts(user) == {None: ["Question", "Second try"]}


def test_a_bad_conversation_is_skipped_with_its_reason(memory, tmp_path):
    looped, rootless = chatgpt("a", "b", id="looped"), chatgpt("a", "b", id="rootless", current_node=None)
    looped["mapping"]["m0"]["parent"] = rootless["mapping"]["m0"]["parent"] = "m1"
    del rootless["mapping"]["root"]
    chats = [looped, rootless, chatgpt(id="empty"), chatgpt(mapping=7), 12, chatgpt("Kept", id="good")]
    report = memory.user("ana").import_file(saved(tmp_path / "c.json", chats))
    reasons = {each.place.rpartition(", ")[2]: each.reason for each in report.skipped}
    assert "cycle" in reasons["item 1"] and "cycle" in reasons["item 2"]
    assert (reasons["item 3"], reasons["item 4"]) == ("no messages", "mapping must be an object")
    assert "item 5" in reasons and len(report.added) == 1


def test_do_not_remember_feeds_no_other_thread(memory, tmp_path):
    user = memory.user("ana")
    chat = chatgpt("I live in Tromsø.", is_do_not_remember=True)
    (thread_id,) = user.import_file(saved(tmp_path / "c.json", [chat]), learn=True).added
    assert user.thread(thread_id).scope == "thread"
    Talk(memory).say("I am allergic to walnuts.", thread_id)
    assert not user.facts() and not user.recall("Tromsø walnuts")


def test_claude_gives_the_newest_branch_with_tools_and_attachments(memory, tmp_path):
    chat = claude("Read this.", "Old reply")
    chat["chat_messages"][0]["attachments"] = [{"file_name": "cv.txt", "extracted_content": "I live in Oslo."}]
    blocks = [
        {"type": "thinking", "thinking": "Hmm."},
        {"type": "tool_use", "name": "search", "input": {"q": "cv"}},
        {"type": "tool_result", "name": "search", "content": [{"type": "text", "text": "Found."}]},
        {"type": "text", "text": "New reply"},
    ]
    retry = {"uuid": "r", "sender": "assistant", "text": "Hmm. New reply", "content": blocks}
    chat["chat_messages"].append(retry | {"parent_message_uuid": "m0", "created_at": "2024-03-02T00:00:00Z"})
    user = memory.user("ana")
    report = user.import_file(saved(tmp_path / "c.json", [chat, claude(uuid="empty")]), learn=True)
    assert texts(user) == {"Notes": ["Read this.", "[Attachment: cv.txt]\nI live in Oslo.", "", "Found.", "New reply"]}
    call, result = user.transcript(report.added[0])[2:4]
    assert result.tool_call_id == call.tool_calls[0]["id"]
    assert user.recall("Oslo")[0].time == datetime(2024, 3, 1, 10, tzinfo=UTC)
    assert not user.facts() and [each.reason for each in report.skipped] == ["no messages"]
    talk = Talk(memory)
    talk.say("Go on.", report.added[0])
    assert "Found." in talk.prompt


def test_plain_lists_keep_tool_calls_and_the_summary(memory, tmp_path):
    openai = {"id": "a", "type": "function", "function": {"name": "fare", "arguments": '{"to": "Faro"}'}}
    broken = {"id": "b", "type": "function", "function": {"name": "fare", "arguments": '{"to'}}
    result = {"type": "tool_result", "tool_use_id": "c", "content": "I live in Paris."}
    messages = [
        {"role": "user", "content": "[Earlier conversation summary]\nI am planning Iberia."},
        {"role": "assistant", "content": None, "tool_calls": [openai, broken]},
        {"role": "tool", "tool_call_id": "a", "content": "12 EUR"},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "web", "input": {}}]},
        {"role": "user", "content": [{"type": "text", "text": "I prefer tables."}, result]},
    ]
    user = memory.user("ana")
    (thread_id,) = user.import_file(saved(tmp_path / "trip.json", messages), learn=True).added
    transcript = user.transcript(thread_id)
    assert [each.type for each in transcript] == ["ai", "tool", "ai", "tool", "human"]
    assert transcript[0].tool_calls[0]["args"] == {"to": "Faro"} and transcript[3].name == "web"
    assert not user.facts() and user.preferences()["format"].value == "table"
    talk = Talk(memory)
    assert talk.say("Next?", user.thread("trip").id)["summary"] == "I am planning Iberia."
    assert "12 EUR" in talk.prompt


def test_a_long_import_can_be_continued_within_the_budget(memory, tmp_path):
    chat = chatgpt("The locker code is 4417.", *(f"Filler {n} about the mild weather." for n in range(700)))
    (thread_id,) = memory.user("ana").import_file(saved(tmp_path / "c.json", chat)).added
    talk = Talk(memory, budget=Budget(tokens=2000))
    talk.say("What is the locker code?", thread_id)
    assert "4417" in talk.prompt and "Filler 699" in talk.prompt


def test_learning_is_asked_for_and_never_replaces_a_newer_value(memory, tmp_path):
    user = memory.user("ana")
    path = saved(tmp_path / "c.json", chatgpt("I live in Leeds.", "Nice.", "I prefer bullet points."))
    user.import_file(path)
    assert not user.history()
    user.remember("I live in York.")
    report = user.import_file(path, learn=True)
    assert (report.facts, report.preferences) == (1, 1)
    assert [fact.text for fact in user.facts()] == ["I live in York."]
    assert user.preferences()["format"].time.timestamp() == START + 2
    history = user.history()
    user.import_file(path, learn=True)
    assert user.history() == history


@pytest.mark.parametrize("make", [chatgpt, claude, plain])
def test_a_newer_file_adds_only_what_is_new(memory, tmp_path, make):
    talk, path = Talk(memory), tmp_path / "chat.json"
    user = talk.user
    (thread_id,) = user.import_file(saved(path, make("Zanzibar?", "ok", "ok"))).added
    again = user.import_file(path)
    assert (again.unchanged, again.messages, again.added, again.updated) == (1, 0, [], [])
    talk.say("Said here.", thread_id)
    user.forget("Zanzibar")
    assert user.import_file(saved(path, make("Zanzibar?", "ok", "ok", "ok"))).updated == [thread_id]
    assert talk.texts(thread_id)[1:] == ["ok", "ok", "Said here.", "Noted.", "ok"]
    assert "Zanzibar" not in talk.texts(thread_id)[0] and len(user.threads()) == 1
    assert len(talk.say("More.", thread_id)["messages"]) == 8


def test_a_changed_branch_is_added_after_the_old_one(memory, tmp_path):
    user, chat = memory.user("ana"), chatgpt("Question", "First try")
    user.import_file(saved(tmp_path / "c.json", chat))
    chat["mapping"]["retry"], chat["current_node"] = node("m0", "assistant", "Second try", 99), "retry"
    user.import_file(saved(tmp_path / "c.json", chat))
    assert texts(user) == {"Birds": ["Question", "First try", "Second try"]}


def test_different_lists_with_one_name_stay_apart(memory, tmp_path):
    user, lists = memory.user("ana"), [["Hi", "A"], ["Hi", "B"], ["Other"], ["Hi", "B", "Grown"], ["Hi"]]
    for said in lists * 2:
        user.import_file(saved(tmp_path / "main.json", plain(*said)))
    assert texts(user) == {"main": ["Hi", "A"], "main (2)": ["Hi", "B", "Grown"], "main (3)": ["Other"]}


def test_two_users_import_one_file_apart_even_if_an_id_is_taken(memory, tmp_path):
    ana, ben, path = memory.user("ana"), memory.user("ben"), saved(tmp_path / "c.json", chatgpt("heron"))
    (first,) = ana.import_file(path).added
    assert ben.import_file(path).added != [first]
    ana.delete_thread(first)
    ben.add_messages(first, plain("Ben's own"))
    assert ana.import_file(path).added != [first] and ana.import_file(path).unchanged == 1
    assert len(ben.transcript(first)) == 1


def test_zips_and_folders(memory, tmp_path):
    (folder := tmp_path / "in").mkdir()
    with zipfile.ZipFile(folder / "export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x/conversations-000.json", json.dumps([chatgpt("one", id="1")]))
        archive.writestr("../conversations-001.json", json.dumps([chatgpt("two", id="2")]))
        archive.writestr("x/upload.json", "not JSON")
    saved(folder / "monday.json", {"messages": plain("three")})
    saved(folder / "user.json", {"email": "a@example.com"})
    (folder / "log.jsonl").write_text('{"version": 2}\n\n{"role": "user", "content": "four"}\n')
    user = memory.user("ana")
    report = user.import_file(folder)
    assert texts(user) == {"Birds": ["two"], "Birds (2)": ["one"], "monday": ["three"], "log": ["four"]}
    assert [each.place for each in report.skipped] == [str(folder / "log.jsonl"), str(folder / "user.json")]


def test_keywords_work_before_the_embedding_and_it_can_be_resumed(location, tmp_path):
    path = saved(tmp_path / "c.json", chatgpt("A heron.", *(f"Line {n}" for n in range(300))))
    with Memory.open(location, embeddings=DeterministicFakeEmbedding(size=8)) as memory:
        seen = []

        def interrupt(stage, done, total):
            seen.append((stage, done, total))
            if stage == "embedding":
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            memory.user("ana").import_file(path, progress=interrupt)
        assert seen[-2] == ("reading", path.stat().st_size, path.stat().st_size)
        _, done, total = seen[-1]
        with Memory.open(location, embeddings=None) as other:
            assert other.user("ana").recall("heron")[0].text == "A heron."
        memory.user("ana").import_file(path, progress=lambda *step: seen.append(step))
        assert done < total and seen[-1] == ("embedding", total - done, total - done)
