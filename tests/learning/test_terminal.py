"""What the terminal says about learning."""

import json
from functools import partial

import pytest

from earmark import Memory
from stand_in_learner import add, end, learner, reply_to, tell, texts
from terminal import earmark

pytestmark = pytest.mark.usefixtures("workplace")


def test_the_chat_says_what_ended_and_how_to_erase_it(model_server):
    said = ["I live in Cork.", "I moved to Ennis.", "Forget where I live.", "/remember I'm 34", "/remember I'm 35"]
    result = earmark("chat", lines=said)
    assert "No longer current: I live in Cork." in result.err and "No longer current: I'm 34" in result.out
    assert "No longer remembered: I moved to Ennis. The messages that hold it stay; /forget" in result.err


def test_consolidate_asks_the_configured_server_once(model_server, ada):
    ada.add_messages("t", [{"role": "user", "content": "these days I keep bees"}])
    script = {"I keep bees": [add("User keeps bees"), add("User has 90 hives")]}
    model_server.learn = partial(reply_to, script=script)
    assert earmark("memory", "--consolidate").out.splitlines() == [
        "Saved: User keeps bees",
        "Turns read: 1. Model calls: 1. The gate refused 1 of its proposals.",
    ]
    assert (earmark("memory", "--consolidate").out, len(model_server.learning)) == ("Nothing is new.\n", 1)


def test_consolidate_refuses_the_small_local_model():
    result = earmark("memory", "--consolidate")
    assert result.status and "needs a strong model" in result.err


SCRIPT = {
    "milk and stamps": [add("milk", "shopping", kind="item"), add("stamps", "shopping", kind="item")],
    "got the milk": [end("milk")],
    "lunch 8.50": [add("Lunch", "food spending", kind="amount", amount=8.5, unit="GBP", date="2026-03-02")],
    "tea 2": [add("Tea", "food spending", kind="amount", amount=2, unit="GBP", date="2026-03-05")],
}


def test_pages_totals_and_endings_after_a_restart(model_server, ada):
    model_server.learn = partial(reply_to, script=SCRIPT)
    first = earmark("chat", lines=["add milk and stamps", "/new", "lunch 8.50", "tea 2", "/new", "got the milk"])
    assert "Remembered: stamps" in first.err and "Done: milk" in first.err and "Remembered" not in first.out
    (stamps,) = ada.facts(about="shopping")
    commands = ["/pages", "/page food spending", "/page food spending 2026-03-03", f"/end {stamps.id} cancelled"]
    shown = earmark("chat", lines=[*commands, "/learning"]).out
    assert all(each in shown for each in ("shopping       1", "Total: 10.5 GBP", "Total: 2 GBP", "Nothing waits."))
    assert ada.history(stamps.id)[0].ended == "cancelled"
    assert earmark("memory", "--page", "food spending", "--until", "2026-03-02").out.endswith("Total: 8.5 GBP\n")
    assert "no page 'shopping'" in earmark("memory", "--page", "shopping").err
    assert json.loads(earmark("memory", "--json").out)["facts"][0]["amount"] == "8.5"
    slips = ["/page food", "/page food spending 2020-01-01 2020-02-01", "/page food spending 2027-01-01 2020-02-01"]
    told = earmark("chat", lines=slips)
    assert all(each in told.out + told.err for each in ("try food spending", "nothing in that period", "ends before"))


def test_an_import_says_what_learning_will_take_and_can_be_resumed(model_server, ada, workplace):
    (workplace / "chat.json").write_text(json.dumps([{"role": "user", "content": "lunch 8.50"}]))
    model_server.learn = lambda lines: "Sorry, no."
    first = earmark("import", "chat.json", "--learn")
    assert "1 message takes about 1 call and" in first.out and "nothing is lost" in first.err
    model_server.learn = partial(reply_to, script=SCRIPT)
    assert "Learned 1 fact." in earmark("import", "chat.json", "--learn").out
    assert "takes about" not in earmark("import", "chat.json", "--learn").out and len(ada.facts()) == 1


def leave_waiting(text, location=None):
    with Memory.open(location, embeddings=None, learner=learner(SCRIPT)) as memory:
        tell(memory.user("ada"), text)


def test_declining_to_learn_from_an_import_leaves_the_chats_messages_waiting(model_server, ada):
    leave_waiting("lunch 8.50")
    earmark("export", "own.json")
    assert "Nothing was sent" in earmark("import", "own.json", "--learn", lines=["n"], typed=True).out
    assert [each.text for each in ada.learning().unread] == ["lunch 8.50"] and not model_server.learning


@pytest.mark.parametrize("is_own_export", [True, False])
@pytest.mark.parametrize("said", ["lunch 8.50", "I prefer tables. And lunch 8.50"])
def test_an_import_that_was_declined_teaches_when_it_is_run_again(model_server, ada, workplace, said, is_own_export):
    model_server.learn = partial(reply_to, script=SCRIPT)
    if is_own_export:
        leave_waiting(said, "other.db")
        earmark("export", "chat.json", "--db", "other.db")
    else:
        (workplace / "chat.json").write_text(json.dumps([{"role": "user", "content": said}]))
    assert "Run this again" in earmark("import", "chat.json", "--learn", lines=["n"], typed=True).out
    assert not (ada.learning().waiting or model_server.learning)
    assert "Learned 1 fact." in earmark("import", "chat.json", "--learn", lines=["y"], typed=True).out
    assert "takes about" not in earmark("import", "chat.json", "--learn").out and texts(ada) == ["Lunch"]


def test_an_import_that_fails_before_it_can_ask_leaves_nothing_for_the_learner(model_server, ada, workplace):
    (folder := workplace / "chats").mkdir()
    (folder / "a.json").write_text(json.dumps([{"role": "user", "content": "lunch 8.50"}]))
    (folder / "b.json").write_text('[{"role": "user"')
    assert "truncated" in earmark("import", folder, "--learn", typed=True).err
    assert ada.threads() and not ada.learning().waiting


@pytest.mark.parametrize(
    ("setting", "flags", "asked"),
    [("local", ["--model", "named"], "named"), ("set", ["--model", "named"], "named"), ("set", [], "set")],
)
def test_flush_asks_the_model_that_the_flag_names_before_the_settings(model_server, monkeypatch, setting, flags, asked):
    leave_waiting("lunch 8.50")
    monkeypatch.setenv("EARMARK_LEARNER", setting)
    assert "Nothing waits." in earmark("memory", "--flush", *flags).out
    assert [request["model"] for request in model_server.learning] == [asked]
