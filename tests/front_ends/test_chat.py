"""The chat with piped input, against a scripted server."""

import json
import os
import socket
from uuid import UUID

import pytest

from openai_server import Reply, calls, said
from terminal import earmark, process

TOOLS = '''
import sys
from langgraph.types import interrupt

def book():
    """Book a trip."""
    return repr([interrupt("Which city?"), interrupt({"confirm": "sure?"})])

def leave():
    """Exit."""
    sys.exit(3)

TOOLS = [book, leave]
'''

pytestmark = pytest.mark.usefixtures("model_server")


def chat(*lines, options=()):
    return earmark("chat", *options, lines=lines)


def last_prompt(server):
    return json.dumps(server.requests[-1]["messages"])


def test_a_person_comes_back_and_is_known(model_server, ada, minilm):
    first = process(
        "chat", lines=["/save monday", "My name is Ada. I prefer tables.", "pref:max_words=", "/exit", "no"]
    )
    assert first.status == 0
    assert first.out == "Saved as 'monday'.\necho: My name is Ada. I prefer tables.\necho: pref:max_words=\n"
    assert first.err.splitlines()[-3:] == [
        "Remembered: format = table",
        "Not saved: max_words cannot be empty: give it a value",
        "Remembered: My name is Ada.",
    ]
    assert UUID(ada.thread("monday").id)

    second = chat("And now?", "/new", "Who am I?", "/list", options=["--resume", "monday"])
    assert "Resumed 'monday' (4 messages)." in second.err
    resumed, fresh = (each["messages"] for each in model_server.requests[-2:])
    assert len(resumed) == 6
    assert len(fresh) == 2 and "My name is Ada" in fresh[1]["content"] and "table" in fresh[1]["content"]
    assert "monday" in second.out and " * " in second.out
    assert "Who am I?" in chat(options=["--resume"]).err


def test_the_real_small_model_replies_without_tools(local_gguf, workplace, ada):
    (workplace / "trip_tools.py").write_text(TOOLS)
    options = ["--model", local_gguf, "--tools", "trip_tools:TOOLS"]
    result = process("chat", *options, lines=["My name is Ada. Say hi in three words.", "/why"])
    assert result.status == 0
    assert "a small model" in result.err and "too small to use tools" in result.err
    (thread,) = ada.threads()
    reply, (receipt,) = ada.transcript(thread.id)[-1].text, ada.receipts(thread.id)
    assert reply.strip() and result.out.startswith(reply)
    assert receipt["tokens"]["tools"] == 0 and "of a budget of 1,500" in result.out


def test_commands_need_no_model_and_leave_no_empty_thread(ada):
    result = chat("/pref format=table", "/remember I live in Oslo.", "/pin", "/task", options=["--model", "local:none"])
    assert result == (0, "Remembered: format = table\nRemembered: I live in Oslo.\nNo pins.\nNo task.\n", "")
    assert ada.threads() == []


def test_an_unknown_thread_is_refused_before_the_model_is_opened():
    result = chat("Hello", options=["--resume", "nope", "--model", "local:none"])
    assert result.status == 1 and result.err.count("\n") == 1 and "no thread named 'nope'" in result.err


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--model", "local:none"], "no local model"),
        (["--budget", "0"], "above 0"),
        (["--budget", "50"], "too small"),
        (["--tools", "nowhere:TOOLS"], "cannot import"),
        (["--tools", "json"], "module:attribute"),
        (["--tools", "json:nothing"], "has no 'nothing'"),
        (["--tools", "json:__name__"], "must be a tool"),
        (["--user", " "], "empty"),
        (["--resume"], "no thread to resume"),
    ],
)
def test_a_bad_setting_ends_the_chat_with_one_line(options, reason):
    result = chat("Hello", "Hello again", options=options)
    assert (result.status, result.out, result.err.count("\n")) == (1, "", 1) and reason in result.err


def test_bad_commands_get_one_line_each_and_change_nothing(model_server, ada):
    ada.set_preference("format", "table")
    bad = ["/sav x", "/save", "/load nope", "/new now", "/pref format=", "/pref format=poem", "/pref format", "/why"]
    bad += ["/pref --remove tone", "/memory --at soon", "/memory --remove 1", "/memory x", "/forget a", "/undo"]
    bad += ["/retry", "/fork", "/pin --remove 1", "/task --done 1", "/task --what", "/pin " + "word " * 9000]
    result = chat(*bad)
    assert result.out == "" and len(result.err.splitlines()) == len(bad)
    assert "did you mean /save?" in result.err and "Error" not in result.err
    assert ada.preferences()["format"].value == "table" and ada.threads() == [] and model_server.requests == []


def test_paths_and_doubled_slashes_are_messages():
    assert chat("/etc/hosts is what?", "", "//tmp is full").out == "echo: /etc/hosts is what?\necho: /tmp is full\n"


def test_a_failed_turn_sets_the_status_and_can_be_retried(model_server, ada):
    model_server.script(Reply(status=401))
    result = chat("Hello", "/retry")
    assert (result.status, result.out) == (1, "echo: Hello\n")
    assert result.err.count("\n") == 1 and "OPENAI_API_KEY" in result.err
    assert [each.text for each in ada.transcript(ada.threads()[0].id)] == ["Hello", "echo: Hello"]


def test_a_dead_server_gets_one_line():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        os.environ["OPENAI_BASE_URL"] = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"
        result = chat("Hello")
    assert (result.status, result.err.count("\n")) == (1, 1) and "127.0.0.1" in result.err


def test_no_text_reaches_the_terminal_as_an_escape(model_server):
    model_server.script("\x1b]0;title\x07 \x9b2J [red]x[/red]")
    lines = ["/save \x1b[1mname", "Hi \x1b[2J", "/remember \x1b[31mred", "/pin \x1b[5m", "/memory", "/list", "/why"]
    results = [chat(*lines), earmark("threads"), earmark("threads", "\x1b[1mname"), earmark("memory", "--json")]
    assert "[red]x[/red]" in results[0].out
    assert not set("".join(each.out + each.err for each in results)) & set("\x1b\x07\x9b")


def test_pref_clears_the_threads_override_and_outlives_the_thread(ada):
    result = chat("In this chat, use bullets.", "/pref", "/pref format=table", "/pref", "/remember I like tea.")
    assert "Remembered for this thread: format = bullets" in result.err
    assert result.out.index("format = bullets  (thread)") < result.out.index("format = table  (saved)")
    ada.delete_thread(ada.threads()[0].id)
    assert ada.preferences()["format"].value == "table" and len(ada.facts()) == 1
    chat("/pref --remove format", f"/memory --remove {ada.facts()[0].id}")
    assert ada.preferences() == {} and ada.facts() == []


def test_the_commands_work_on_every_backend(location, memory):
    lines = [
        "/save a",
        "/pin p",
        "/remember I like tea.",
        "I live in Oslo.",
        "/pages",
        "/why",
        "/fork b",
        "/forget oslo",
        "y",
    ]
    result = chat(*lines, "/undo", "/memory", options=["--db", location])
    assert "earmark:" not in result.err and "Remembered: I live in Oslo." in result.err
    ada = memory.user("ada")
    assert [each.text for each in ada.facts()] == ["I like tea."]
    assert {each.name: each.messages for each in ada.threads()} == {"a": 2, "b": 0}


def test_what_the_model_remembers_is_announced(model_server):
    model_server.script(calls("remember", text="Keeps bees", quote="the bees I keep"), "Noted.")
    result = chat("All the bees I keep came through the winter.", "/memory")
    assert "Tool: remember" in result.err and "Remembered: Keeps bees" in result.err
    assert "noted by the model" in result.out and '"the bees I keep"' in result.out


def test_incognito_neither_reads_nor_feeds_long_term_memory_even_when_resumed(model_server, ada):
    known = ada.remember("I live in Oslo.")
    ada.set_preference("currency", "NOK")
    lines = ["/save quiet", "/pref format=table", "/remember I own a yacht.", "My name is Zed.", "/memory", "/pref"]
    first = chat(*lines, f"/memory --remove {known.id}", "/pref --remove currency", options=["--incognito"])
    second = chat("I work at Initech.", "/remember I like rum.", "/memory --history", options=["--resume", "quiet"])
    assert "yacht" in last_prompt(model_server) and "yacht" in second.out and "Incognito" in second.err
    seen = first.out + second.out + json.dumps(model_server.requests)
    assert "Oslo" not in seen and "NOK" not in seen
    assert ada.facts() == [known] and list(ada.preferences()) == ["currency"]
    assert ada.recall("Zed Initech") == []


def test_pins_task_compact_and_why(model_server, ada):
    model_server.script("One.", "Two.", "They talked about figs.")
    setup = ["/pin never push", "/pin spare", "/pin --remove 2", "/task ship it", "/task --step test", "/task --done 1"]
    result = chat(*setup, "About figs", "About dates", "/compact", "Go on", "/why 1", "/why 9")
    prompt = last_prompt(model_server)
    assert all(each in prompt for each in ["never push", "ship it", "[done]: test", "They talked about figs."])
    assert "spare" not in prompt
    assert "Summary:\nThey talked about figs.\n" in result.out and result.out.count("They talked") == 1
    first = ada.receipts(ada.threads()[0].id)[0]
    assert f'Turn 1 of 3: "About figs"\nSent about {first["total"]} tokens' in result.out
    assert ["pins", str(first["tokens"]["pins"])] in [line.split()[:2] for line in result.out.splitlines()]
    assert "321 tokens in (128 cached) and 12 out" in result.out
    assert "this thread has 3 answered turns" in result.err
    assert chat("/task --clear", "/task", options=["--resume"]).out == "No task.\nNo task.\n"


def test_why_names_what_was_recalled_and_clipped(ada):
    chat("/save shed", "The padlock code for the shed is 4417.")
    lines = ["What is the padlock code for the shed?", "/why", "word " * 9000, "/why"]
    result = chat(*lines, options=["--budget", "2000"])
    assert 'thread shed: "The padlock code for the shed is 4417."' in result.out
    assert "Clipped to fit: 1 message" in result.out


def test_forget_shows_the_matches_and_asks(model_server, workplace, ada):
    chat("I live in Zanzibar.")
    kept = chat("/forget zanzibar", "n", "/forget zanzibar", "Not an answer", "/forget zanzibar")
    assert kept.out.count("  facts: I live in Zanzibar.") == kept.out.count("Nothing was forgotten.") == 3
    assert [said(each) for each in model_server.requests] == ["I live in Zanzibar.", "Not an answer"]
    assert len(ada.facts()) == 1

    gone = chat("/forget ZANZIBAR", "y", "Still there?", "/why 1", options=["--resume"])
    assert "Removed: facts 1" in gone.out and "echo: Still there?" in gone.out
    assert not any(b"anzibar" in path.read_bytes() for path in workplace.glob("memory.db*") if path.is_file())


def test_undo_retry_and_fork(model_server, ada):
    model_server.script("Fine.", "Moved.", "Second try.")
    result = chat("/save a", "I live in Oslo.", "I live in Rome.", "/undo", "/retry", "/fork a", "/fork b", "Only in b")
    assert 'Took back: "I live in Rome."' in result.out and "another thread is named 'a'" in result.err
    assert [each.text for each in ada.facts()] == ["I live in Oslo."]
    assert [each.text for each in ada.transcript(ada.thread("a").id)] == ["I live in Oslo.", "Second try."]
    assert [each.messages for each in ada.threads()] == [4, 2]


def test_a_tools_questions_are_asked_and_its_exit_is_survived(model_server, workplace):
    (workplace / "trip_tools.py").write_text(TOOLS)
    os.environ["EARMARK_TOOLS"] = "trip_tools:TOOLS"
    model_server.script(calls("book"))
    result = chat("Book it", "Oslo", "false")
    assert result.out == "echo: ['Oslo', False]\n"
    assert result.err == 'Tool: book {}\nA tool asks: Which city?\nA tool asks: {"confirm": "sure?"}\n'

    model_server.script(calls("book"), calls("leave"))
    result = chat("Book it", "/pin", "Leave", "Still there?")
    assert (result.status, result.out) == (1, "No pins.\necho: Still there?\n") and "got no answer" in result.err
