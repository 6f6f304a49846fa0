"""Chats from LibreChat, Open WebUI and Claude Code, and from ChatGPT's projects."""

import json

import pytest

from chat_files import START, chatgpt, claude, plain, saved, texts
from earmark.errors import FormatError

ROOT = "00000000-0000-0000-0000-000000000000"


def libre(key, parent, text, minute, **fields):
    said = {"messageId": key, "parentMessageId": parent, "isCreatedByUser": key[0] == "q", "sender": "Pip"}
    return said | {"text": text, "createdAt": f"2024-03-01T10:{minute:02}:00.000Z"} | fields


def nested(messages, parents=(None, ROOT)):
    own = [each for each in messages if each["parentMessageId"] in parents]
    return [each | {"children": nested(messages, [each["messageId"]])} for each in own]


@pytest.mark.parametrize(("key", "shape"), [("messages", list), ("messages", nested), ("messagesTree", nested)])
def test_librechat_gives_the_newest_branch(user, tmp_path, key, shape):
    call = {"id": "c", "name": "tides", "args": '{"port": "Faro"}', "output": "High at six."}
    parts = [{"type": "think", "think": "Hmm."}, {"type": "tool_call", "tool_call": call}]
    messages = [
        libre("q0", None, "An edited opening.", 0),
        libre("q1", ROOT, "I live in Faro.", 1),
        libre("a2", "q1", ":::thinking\nHmm.\n:::\nSecond try.", 3),
        libre("a1", "q1", "First try.", 2),
        libre("q2", "a2", "Tides?", 4, files=[{"filename": "map.png"}]),
        libre("a3", "q2", "", 5, content=[*parts, {"type": "text", "text": {"value": "At six."}}]),
    ]
    path = saved(tmp_path / "c.json", {"conversationId": "c", "title": "Sea", key: shape(messages)})
    report = user.import_file(path)
    assert texts(user) == {"Sea": ["I live in Faro.", "Second try.", "Tides?", "", "High at six.", "At six."]}
    assert [each.type for each in user.transcript(report.added[0])] == ["human", "ai", "human", "ai", "tool", "ai"]
    assert (report.left_out, report.parts_left_out, report.skipped) == (2, {"reasoning": 2, "file": 1}, [])
    assert user.threads()[0].created.minute == 1 and user.import_file(path).unchanged == 1


def test_a_long_nested_chat_is_whole_up_to_the_limit(user, tmp_path):
    def write(length):
        opened = "".join(f'{{"isCreatedByUser": true, "text": "Line {n}", "children": [' for n in range(length))
        (path := tmp_path / "c.json").write_text(f'{{"messages": [{opened}{"]}" * length}]}}')
        return path

    assert user.import_file(write(1200)).messages == 1200
    with pytest.raises(FormatError, match="10,000 replies"):
        user.import_file(write(10_001))


def webui(key, owner="u1", opening="I live in Faro."):
    thought = '<details type="reasoning" done="true">\n<summary>Thought</summary>\n> Hmm.\n</details>\n'
    output = [{"type": "reasoning"}, {"type": "message", "content": [{"type": "output_text", "text": "At six."}]}]
    messages = {
        "q1": {"parentId": None, "role": "user", "content": opening, "timestamp": START},
        "a1": {"parentId": "q1", "role": "assistant", "content": f"{thought}Chosen.", "timestamp": START + 1},
        "a2": {"parentId": "q1", "role": "assistant", "content": "Newer, not chosen.", "timestamp": START + 9},
        "q2": {"parentId": "a1", "role": "user", "content": "Tides?", "timestamp": START + 2},
        "a3": {"parentId": "q2", "role": "assistant", "content": "", "output": output, "timestamp": START + 3},
    }
    chat = {"title": key, "history": {"currentId": "a3", "messages": messages}, "messages": [messages["q1"]]}
    return {"id": key, "user_id": owner, "title": key, "created_at": START, "chat": chat}


@pytest.mark.parametrize("wrap", [lambda chat: [chat], lambda chat: chat, lambda chat: chat["chat"]])
def test_open_webui_gives_the_chosen_branch_without_reasoning(user, tmp_path, wrap):
    report = user.import_file(saved(tmp_path / "c.json", wrap(webui("Sea"))))
    assert texts(user) == {"Sea": ["I live in Faro.", "Chosen.", "Tides?", "At six."]}
    assert (report.left_out, report.parts_left_out) == (1, {"reasoning": 2})
    assert user.threads()[0].updated.timestamp() == START + 3


def test_a_message_with_an_unknown_role_is_named(user, tmp_path):
    chat = webui("Sea")
    chat["chat"]["history"]["messages"]["q2"]["role"] = "narrator"
    assert user.import_file(saved(tmp_path / "c.json", chat)).parts_left_out["text with an unknown role"] == 1


def claudes(key, owner):
    return claude("Hi", uuid=key, name=key, account={"uuid": owner})


@pytest.mark.parametrize("make", [webui, claudes])
def test_an_administrators_export_gives_one_persons_chats(user, tmp_path, make):
    path = saved(tmp_path / "all.json", [make("Sea", "u1"), make("Hills", "u2")])
    first, second = user.import_file(path).skipped
    assert "'u1'" in first.place and "'u2'" in second.place and "--person" in first.reason and not user.threads()
    (other,) = user.import_file(path, person="u2").skipped
    assert other == first and list(texts(user)) == ["Hills"]


def line(key, parent, content, reply=None, **fields):
    role = "assistant" if reply else "user"
    own = {"type": role, "uuid": key, "parentUuid": parent, "sessionId": "s", "timestamp": "2024-03-01T10:00:00Z"}
    return own | {"message": {"role": role, "id": reply, "content": content}} | fields


def log(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(map(json.dumps, lines)))
    return path


def test_claude_codes_own_lines_are_not_the_users(user, tmp_path):
    oslo = "I live in Oslo."
    blocks = [{"type": "text", "text": f"<ide_selection>{oslo}</ide_selection>"}, {"type": "text", "text": "Go on."}]
    log(
        tmp_path / "logs" / "s.jsonl",
        {"type": "queue-operation", "sessionId": "s"},
        {"type": "summary", "summary": "Moving", "leafUuid": "2"},
        {"type": "summary", "summary": "Another session", "leafUuid": "elsewhere"},
        line("1", None, "I live in Faro."),
        line("2", "1", [{"type": "text", "text": "Noted."}], "r1"),
        line("3", "2", oslo, isMeta=True),
        line("4", "3", f"<command-name>/go</command-name>\n<command-args>{oslo}</command-args>"),
        line("5", "4", f"<local-command-stdout>{oslo}</local-command-stdout>"),
        {"type": "system", "subtype": "compact_boundary", "uuid": "6", "parentUuid": None},
        line("7", "6", oslo, isCompactSummary=True),
        line("8", "7", blocks),
        line("9", None, oslo, isSidechain=True),
    )
    log(tmp_path / "logs" / "s" / "subagents" / "agent.jsonl", line("1", None, oslo))
    report = user.import_file(tmp_path / "logs", learn=True)
    assert texts(user) == {"Moving": ["I live in Faro.", "Noted.", "Go on."]}
    assert [fact.text for fact in user.facts()] == ["I live in Faro."] and report.left_out == 4
    assert [each.reason.endswith("a subagent") for each in report.skipped] == [True, True]


def test_claude_code_keeps_parallel_tools_and_drops_what_was_rewound(user, tmp_path):
    lines = [
        line("1", None, "Read both."),
        line("2", "1", [{"type": "tool_use", "id": "a", "name": "Read", "input": {}}], "r1"),
        line("3", "2", [{"type": "tool_use", "id": "b", "name": "Grep", "input": {}}], "r1"),
        line("4", "3", [{"type": "tool_result", "tool_use_id": "b", "content": "Bee."}]),
        line("5", "2", [{"type": "tool_result", "tool_use_id": "a", "content": "Ant."}]),
        line("6", "4", [{"type": "text", "text": "Done."}], "r2"),
        line("7", "6", "Rewound."),
        line("8", "6", "Thanks."),
    ]
    report = user.import_file(log(tmp_path / "s.jsonl", *lines))
    assert texts(user) == {"s": ["Read both.", "", "Bee.", "Ant.", "Done.", "Thanks."]}
    assert [each.name for each in user.transcript(report.added[0])[2:4]] == ["Grep", "Read"]
    assert (report.left_out, report.skipped) == (1, [])
    assert user.import_file(log(tmp_path / "s.jsonl", *lines, line("9", "8", "More."))).messages == 1


@pytest.mark.parametrize("key", ["gizmo_id", "conversation_template_id"])
def test_a_project_only_chat_teaches_only_its_project(memory, tmp_path, key):
    chats = [
        chatgpt("I live in Oslo.", id="1", memory_scope="project_v2", **{key: "g-p-1"}),
        chatgpt("I live in Bergen.", id="2", memory_scope="project_v2"),
        chatgpt("I am allergic to walnuts.", id="3", memory_scope="project_enabled", **{key: "g-p-2"}),
    ]
    user = memory.user("ana")
    user.import_file(saved(tmp_path / "c.json", chats), learn=True)
    assert [fact.text for fact in user.facts()] == ["I am allergic to walnuts."] and not user.recall("Oslo Bergen")
    assert "I live in Oslo." in [fact.text for fact in memory.user("ana", project="g-p-1").facts()]


def test_an_unzipped_exports_feedback_and_uploads_teach_nothing(user, tmp_path):
    (uploads := tmp_path / "in" / "export" / "user-1").mkdir(parents=True)
    feedback = [{"id": "f", "conversation_id": "c", "user_id": "u", "rating": "thumbs_down", "content": "Too long"}]
    extras = [
        saved(uploads.parent / "message_feedback.json", feedback),
        saved(uploads.parent / "user.json", {"id": "u"}),
        saved(uploads / "file-1.json", plain("I live in Paris.")),
    ]
    saved(uploads.parent / "conversations.json", [chatgpt("Hi")])
    saved(tmp_path / "in" / "monday.json", plain("Hello"))
    report = user.import_file(tmp_path / "in", learn=True)
    assert texts(user) == {"Birds": ["Hi"], "monday": ["Hello"]} and user.facts() == []
    assert [each.place for each in report.unread] == [str(each) for each in extras]
    with pytest.raises(FormatError, match="not an Earmark"):
        user.import_file(extras[0], learn=True)


@pytest.mark.parametrize("caption", [[], [{"type": "text", "text": "The page"}]])
def test_an_image_in_a_tools_result_is_named_and_not_stored(user, tmp_path, caption):
    image = {"type": "image", "source": {"type": "base64", "data": "iVBORw0KGgo"}}
    call = line("2", "1", [{"type": "tool_use", "id": "t", "name": "Read"}], "r")
    result = line("3", "2", [{"type": "tool_result", "tool_use_id": "t", "content": [*caption, image]}])
    report = user.import_file(log(tmp_path / "s.jsonl", line("1", None, "Look"), call, result))
    assert user.transcript(report.added[0])[-1].text == ("The page" if caption else "")
    assert report.parts_left_out == {"image": 1}


@pytest.mark.parametrize("history", [{}, {"history": {"messages": {}, "currentId": None}}])
def test_an_open_webui_chat_with_only_its_flat_list_is_read(user, tmp_path, history):
    chats = [{"title": "Sea", "chat": {"messages": plain(asked, "At six.")} | history} for asked in ("Tide?", "Dusk?")]
    user.import_file(saved(tmp_path / "c.json", chats))
    assert texts(user) == {"Sea": ["Tide?", "At six."], "Sea (2)": ["Dusk?", "At six."]}


def test_a_tools_result_is_no_part_of_an_open_webui_reply(user, tmp_path):
    chat = webui("Sea")
    called = '<details type="tool_calls" name="tides" result="&quot;Low&quot;">\n<summary>Done</summary>\n</details>\n'
    chat["chat"]["history"]["messages"]["a1"]["content"] = f"Looking.\n{called}It is low."
    report = user.import_file(saved(tmp_path / "c.json", chat))
    assert texts(user)["Sea"][1] == "Looking.\nIt is low." and report.parts_left_out["tool_calls"] == 1
