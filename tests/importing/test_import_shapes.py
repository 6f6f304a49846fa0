"""Other shapes that chats come in, and files that people take for an export."""

import gzip
import json

import pytest
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, messages_to_dict
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from chat_files import chatgpt, claude, node, plain, saved, texts, zipped
from earmark.errors import FormatError

MESSAGES = [
    HumanMessage("The fare to Faro?", name="Ana"),
    AIMessage("", tool_calls=[{"name": "fare", "args": {"to": "Faro"}, "id": "a"}]),
    ToolMessage("12 EUR", tool_call_id="a"),
    AIMessage([{"type": "text", "text": "Twelve."}]),
]
THREAD = {"configurable": {"thread_id": "t"}}
CHAT = json.dumps(plain("Hi", "Hello"), indent=1)


@pytest.mark.parametrize(
    "dump",
    [
        lambda graph: messages_to_dict(MESSAGES),
        lambda graph: dumpd(MESSAGES),
        lambda graph: [each.model_dump() for each in MESSAGES],
        lambda graph: dumpd(graph.get_state(THREAD).values),
        lambda graph: dumpd(graph.get_state(THREAD)),
        lambda graph: dumpd(graph.get_state(THREAD)._asdict()),
        lambda graph: dumpd(list(graph.get_state_history(THREAD))),
        lambda graph: dumpd(graph.checkpointer.get(THREAD)),
    ],
    ids=["to_dict", "dumps", "model_dump", "values", "snapshot", "snapshot_dict", "history", "checkpoint"],
)
def test_what_langchain_and_langgraph_write(user, tmp_path, dump):
    builder = StateGraph(MessagesState).add_node("idle", lambda state: {}).add_edge(START, "idle")
    (graph := builder.compile(checkpointer=InMemorySaver())).invoke({"messages": MESSAGES}, THREAD)
    report = user.import_file(saved(tmp_path / "trip.json", dump(graph)))
    assert texts(user) == {"trip": ["The fare to Faro?", "", "12 EUR", "Twelve."]}
    assert [each for each in report.skipped if each.reason != "no messages"] == []
    question, call, result, _ = user.transcript(report.added[0])
    assert (question.name, call.tool_calls, result.tool_call_id) == ("Ana", MESSAGES[1].tool_calls, "a")


@pytest.mark.parametrize(
    "chat",
    [
        [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}],
        {"history": [{"sender": "user", "text": "Hi"}, {"sender": "bot", "text": "Hello"}]},
        [{"Role": "User", "Content": "Hi"}, {"Role": "Assistant", "Content": "Hello"}],
        [{"role": "user", "parts": ["Hi"]}, {"role": "model", "parts": [{"text": "Hello"}]}],
        [{"role": "user", "content": [{"text": "Hi"}]}, {"role": "assistant", "content": {"text": "Hello"}}],
    ],
)
def test_other_names_for_role_and_content_give_the_same_thread(user, tmp_path, chat):
    user.import_file(saved(tmp_path / "c.json", chat))
    assert texts(user) == {"c": ["Hi", "Hello"]}
    assert user.import_file(saved(tmp_path / "c.json", plain("Hi", "Hello"))).unchanged == 1


@pytest.mark.parametrize("write", [json.dumps, lambda chats: "\n".join(map(json.dumps, chats))])
def test_each_sharegpt_conversation_is_a_thread(user, tmp_path, write):
    opening = {"from": "system", "value": "Be kind."}
    chats = [{"id": text, "conversations": [opening, {"from": "human", "value": text}]} for text in "AB"]
    (tmp_path / "c.json").write_text(write(chats))
    assert user.import_file(tmp_path / "c.json").skipped == []
    assert texts(user) == {"c": ["Be kind.", "A"], "c (2)": ["Be kind.", "B"]}


def test_a_voice_note_is_the_users_own_words(user, tmp_path):
    chat = claude("", "Nice.", "")
    chat["chat_messages"][0]["content"] = [{"type": "voice_note", "transcript": "I live in Évora."}]
    chat["chat_messages"][2] |= {"text": "A heron.", "content": [{"type": "voice_note", "text": "A heron."}]}
    user.import_file(saved(tmp_path / "c.json", chat), learn=True)
    assert texts(user) == {"Notes": ["I live in Évora.", "Nice.", "A heron."]}
    assert "Évora" in user.facts()[0].text


def test_a_canvas_and_its_edits_are_kept_and_teach_nothing(user, tmp_path):
    chat, calls = chatgpt("Draft my bio.", current_node="c2"), ["create", "update", "create"]
    payloads = [
        json.dumps({"name": "Bio", "type": "document", "content": "I live in Oslo.\nI keep bees."}),
        json.dumps({"updates": [{"pattern": "(a+)+$", "replacement": "I keep goats."}]}),
        '{"name": "Cut", "content": "Llamas',
    ]
    for index, (call, payload) in enumerate(zip(calls, payloads, strict=True)):
        parent = f"c{index - 1}" if index else "m0"
        chat["mapping"][f"c{index}"] = node(parent, "assistant", payload, recipient=f"canmore.{call}_textdoc")
    user.import_file(saved(tmp_path / "c.json", chat), learn=True)
    assert texts(user)["Birds"][1:3] == ["[Canvas: Bio]\nI live in Oslo.\nI keep bees.", "[Canvas edit]\nI keep goats."]
    assert all(word in user.recall(word)[0].text for word in ("bees", "goats", "Llamas")) and not user.facts()


def test_the_privacy_portals_zip_inside_a_zip(user, tmp_path):
    export = zipped({"conversations-000.json": json.dumps([chatgpt("Hi")]), "upload.zip": "damaged"})
    members = {
        "User Online Activity/Conversations_1a-chatgpt-0001.zip": export,
        "User Online Activity/Files_1a-files-0001.zip": zipped({"upload.json": "not JSON"}),
        "User Profile/profile.json": "{}",
    }
    (tmp_path / "portal.zip").write_bytes(zipped(members))
    report = user.import_file(tmp_path / "portal.zip")
    unread = sorted(each.place.rpartition("/")[2] for each in report.unread)
    assert (report.skipped, unread) == ([], ["Files_1a-files-0001.zip", "profile.json", "upload.zip"])
    assert texts(user) == {"Birds": ["Hi"]}


@pytest.mark.parametrize(
    ("make", "problem"),
    [
        (lambda: {"a.zip": zipped({"b.zip": zipped({"c.zip": zipped({"c.json": CHAT})})})}, "3 levels"),
        (lambda: {f"{number}.zip": zipped({}) for number in range(101)}, "100 zips"),
        (lambda: {"a.zip": zipped({"c.json": b" " * (2**26 + 1)})}, "expands over the limit"),
        (lambda: {"a.zip": zipped({"c.json": CHAT})[:-30]}, r"a\.zip is a truncated or damaged zip"),
    ],
)
def test_limits_on_zips_inside_a_zip(user, tmp_path, make, problem):
    (tmp_path / "outer.zip").write_bytes(zipped(make()))
    with pytest.raises(FormatError, match=problem):
        user.import_file(tmp_path / "outer.zip")


MANIFEST = json.dumps({"data_files": [{"export_url": "https://example.com/1", "filename": "conversations-000.zip"}]})


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("manifest.json", MANIFEST, "Claude.ai's list of download links.*download the zips"),
        ("chat.md", "[Home](index.md)\n\nAna: hi", "Markdown"),
        ("chat.txt", "# Trip\n\n## User\n\n> Hi", "Markdown"),
        ("chat.txt", "# Trip\n".encode("utf-16"), "Markdown"),
        ("chat.json", f"```json\n{CHAT}\n```", "Markdown with JSON inside a code fence: remove"),
        ("chat.json", f"Here it is:\r\n\r\n```\r\n{CHAT}\r\n```", "Markdown with JSON inside a code fence"),
        ("chat.json", str(plain("Hi")), "Python's printed form"),
        ("chat.json", json.dumps({"messages": MESSAGES}, default=str), "LangChain messages that were printed"),
        ("chat.html", "<!DOCTYPE html>", "a web page"),
        ("chat.csv", "role,content\nuser,Hi", "a table"),
        ("chat.txt", "[2024-03-05 10:15] Ana: hi", "not JSON"),
        ("chat.json.gz", gzip.compress(CHAT.encode()), "compressed.*unpack it"),
        ("other.db", b"SQLite format 3\0", "a SQLite database"),
    ],
    ids=range(13),
)
def test_a_file_of_another_kind_is_named_for_what_it_is(user, tmp_path, name, content, kind):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(FormatError, match=f"{name} is {kind}"):
        user.import_file(tmp_path / name)


def test_a_manifest_beside_its_downloads_is_skipped(user, tmp_path):
    (tmp_path / "manifest.json").write_text(MANIFEST)
    (tmp_path / "conversations-000.zip").write_bytes(zipped({"conversations.json": json.dumps([claude("Hi")])}))
    (skipped,) = user.import_file(tmp_path).skipped
    assert "download links" in skipped.reason and texts(user) == {"Notes": ["Hi"]}


def test_what_a_message_holds_beside_its_words_is_counted(user, tmp_path):
    messages = [
        {"role": "user", "parts": [{"text": "Look"}, {"text": None, "inline_data": {"data": "AA"}}]},
        {"role": "model", "parts": [{"text": "Hmm.", "thought": True}, {"text": "How many?"}]},
        {"role": "user", "content": 42, "images": ["AA"]},
        {"role": "assistant", "content": "Noted.", "reasoning_content": "Hmm."},
    ]
    report = user.import_file(saved(tmp_path / "c.json", {"system": "Be brief.", "messages": messages}))
    assert texts(user) == {"c": ["Look", "How many?", "42", "Noted."]}
    assert report.parts_left_out == {"inline_data": 1, "reasoning": 2, "image": 1, "system prompt": 1}
