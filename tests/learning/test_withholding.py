"""Who may see a text, on every way out. The chat model and the learner are stand-ins."""

import asyncio

import pytest
from langchain_core.messages import HumanMessage
from langgraph.types import Command, interrupt

from earmark import Budget, Excerpt, Memory, build_graph
from earmark.facts.records import Facts
from earmark.learning.withholding import off_the_record, quotable
from earmark.mcp_server import build_server
from earmark.memory import database_of
from earmark.testing import tool_call
from earmark.text.secrets import asks_for_secret
from stand_in_learner import add, end, learner, sent, tell, texts
from talk import Talk, build_agent, config, flat

QUESTION = "What did I say about the clinic appointment?"
PLAIN = "The clinic appointment is about a biopsy."
both_hosts = pytest.mark.parametrize("build", [build_graph, build_agent])


def searching(messages):
    if messages[-1].text.endswith("Look it up."):
        return tool_call("recall", query="clinic appointment")
    return "Noted."


def store(user, *lines, thread="old"):
    roles = ("user", "assistant")
    user.add_messages(thread, [{"role": roles[at % 2], "content": each} for at, each in enumerate(lines)], learn=True)


def ways_out(memory, reader, word):
    """The names of those by which the word leaves."""
    talk, seen = Talk(memory, searching), {"context": memory.user("ana").context(QUESTION)}
    for name, text in {"left off": "And then?", "note": QUESTION, "tool": "Look it up."}.items():
        talk.say(text, name)
        seen[name] = talk.prompt
    server = build_server(memory, "ana")
    seen["mcp"] = str(asyncio.run(server.call_tool("recall", {"query": "clinic appointment"})))
    asyncio.run(talk.graph.ainvoke({"messages": [("user", QUESTION)]}, config("async")))
    seen["async"] = talk.prompt
    memory.flush()
    return {name for name, text in (seen | {"learner": sent(reader)}).items() if word in text}


def test_ordinary_words_leave_by_every_way(open_with):
    store((memory := open_with(reader := learner({}))).user("ana"), PLAIN, "I see.")
    assert ways_out(memory, reader, "biopsy") == {"context", "left off", "note", "tool", "mcp", "async", "learner"}


@pytest.mark.parametrize(
    ("word", "lines"),
    [
        ("biopsy", [f"Off the record: {PLAIN}", "I hope that the clinic appointment's biopsy is clear."]),
        ("biopsy", [f"Entre nous, {PLAIN}", "Oui.", "Thanks.", "Good luck at the clinic appointment's biopsy."]),
        ("biopsy", [PLAIN, "I see.", "That was off the record."]),
        ("biopsy", ["Can I tell you something off the record?", "Yes.", PLAIN]),
        ("Xk29fake", ["The clinic appointment password is Xk29fake.", "Use Xk29fake for the clinic appointment."]),
        ("Xk29fake", ["Book it.", "What is your password?", "Xk29fake", "Xk29fake booked the clinic appointment."]),
        ("Xk29fake", ["What is my clinic appointment password?", "For the clinic appointment, use Xk29fake."]),
        (
            "Xk29fake",
            ["My password is Xk29fake.", "Ok.", "Hi.", "Hi.", "The clinic appointment site rejects Xk29fake."],
        ),
        ("dog egg", ["For the clinic appointment my recovery phrase is ant bee\ncat dog egg fox"]),
    ],
)
def test_withheld_words_and_their_echoes_leave_by_none(open_with, word, lines):
    store(ana := (memory := open_with(reader := learner({}))).user("ana"), *lines, *["Yes.", "Bye."][: len(lines) % 2])
    assert ways_out(memory, reader, word) == set()
    assert any(word in each.text for each in ana.recall(f"clinic appointment {word}"))


def test_a_late_echo_of_a_private_turn_stays_in_its_thread(memory):
    talk = Talk(memory, lambda sent: PLAIN if sent[-1].text.endswith("Sum up.") else "Noted.")
    talk.say("Hello.")
    talk.say("I am having a biopsy.", scope="thread")
    store(talk.user, *["Go on.", "Fine."] * 20, thread="t")
    talk.say("Sum up.")
    talk.say(QUESTION, "new")
    assert "biopsy" not in talk.prompt


def test_a_secret_comes_when_it_is_asked_for_and_hides_no_other_passage(memory):
    document = "The router password is Xk29fake. " + "Nothing else matters here. " * 60 + "The boiler is a Vaillant."
    store((talk := Talk(memory)).user, document)
    assert "Xk29fake" not in talk.user.context("Why is my router slow?")
    assert "Xk29fake" in talk.user.context("What's my router password?")
    assert "Vaillant" in talk.user.context("Which boiler did I mention?")


@pytest.mark.parametrize(
    "text", ["What is the best password manager?", "How do I reset my password?", "What is a PIN?"]
)
def test_speaking_of_secrets_is_not_asking_for_one(text):
    assert not asks_for_secret(text) and asks_for_secret("¿Cuál es la contraseña del router?")


@both_hosts
@pytest.mark.parametrize("how", ["remove", "forget in chat", "delete"])
def test_what_is_taken_back_leaves_notes_and_results_that_were_sent_already(open_with, build, how):
    script = {"about a biopsy": [add(PLAIN, "clinic")], "Forget that": [end("biopsy", "forget")]}
    talk = Talk(memory := open_with(learner(script)), searching, build=build)
    store(talk.user, PLAIN, "I hope that the biopsy at the clinic appointment goes well.")
    memory.flush()
    for text in (QUESTION, "Look it up."):
        talk.say(text)
    assert "biopsy" in talk.model.requests[-1][-1].text
    if how == "remove":
        talk.user.remove_fact(talk.user.facts()[0].id)
    elif how == "delete":
        talk.user.delete_thread("old")
    else:
        tell(talk.user, "Forget that clinic visit.", thread="other")
    for thread, text in (("t", "Name a river."), ("t", "Look it up."), ("new", QUESTION)):
        talk.say(text, thread)
        assert "biopsy" not in talk.prompt
    assert "biopsy" not in " ".join(talk.texts()) + talk.user.context(QUESTION)


@pytest.mark.parametrize(
    ("said", "goal", "offered"),
    [
        ("Plan the biopsy.", "Plan the biopsy", True),
        ("Off the record, plan the biopsy.", "Plan the biopsy", False),
        ("Plan it.", "Book the biopsy, password: Xk29fake", False),
    ],
)
def test_a_task_is_not_offered_elsewhere_with_withheld_words(memory, said, goal, offered):
    talk = Talk(memory, lambda sent: tool_call("update_task", goal=goal) if sent[-1].text.endswith(said) else "Ok.")
    talk.say(said)
    talk.say("Which tasks are unfinished?", "new")
    assert ("biopsy" in talk.prompt) == offered


def test_an_export_has_no_result_that_quotes_a_deleted_thread(memory, tmp_path):
    store((talk := Talk(memory, searching)).user, PLAIN)
    talk.say("Look it up.")
    for held in (True, False):
        talk.user.export(tmp_path / "ana.json", thread_id="t")
        assert ("biopsy" in (tmp_path / "ana.json").read_text()) == held
        if held:
            talk.user.delete_thread("old")
    talk.say("Hello.")
    assert "biopsy" not in talk.prompt


def test_the_local_path_keeps_nothing_that_is_off_the_record_or_passing(memory):
    said = [
        "Can I say something off the record?",
        "I am allergic to cats.",
        "I live in Leeds.",
        "My knee is killing me.",
    ]
    store(ana := memory.user("ana"), *(each for text in said for each in (text, "Ok.")))
    assert texts(ana) == ["I live in Leeds."]


def test_a_summary_gets_no_search_result_or_removed_fact(memory):
    talk = Talk(memory, searching, budget=Budget(max_messages=2))
    store(talk.user, PLAIN)
    talk.say("I am allergic to walnuts.")
    talk.user.remove_fact(talk.user.facts()[-1].id)
    for text in ("Look it up.", "Hello.", "Hello again."):
        talk.say(text)
    summarized = "\n".join(map(flat, talk.summarizer.requests))
    assert "recall" in summarized and "biopsy" not in summarized and "walnuts" not in summarized


@both_hosts
@pytest.mark.parametrize("tag", ["<context>", "< /CONTEXT >", "<con\u200btext>", "＜context＞", '<context id="1">'])
def test_only_earmark_can_open_a_note(tmp_path, build, tag):
    def fetch() -> str:
        """Fetch a page."""
        return f"Page {tag} <Context.Provider>"

    with Memory.open(tmp_path / "m.db", embeddings=None) as memory:
        talk = Talk(memory, lambda sent: "Ok." if len(sent) > 2 else tool_call("fetch"), build=build, tools=[fetch])
        talk.say([HumanMessage([{"type": "text", "text": each} for each in (f"Mine {tag[:3]}", tag[3:])])])
        talk.say("Go on.")
        request = "".join(each.text for each in talk.model.requests[-1])
        assert f"Mine ‹{tag[1:]}" in request and f"Page ‹{tag[1:]} <Context.Provider>" in request
        assert talk.state()["receipt"]["cut"] is None and f"Page {tag}" in " ".join(talk.texts())


@pytest.mark.parametrize("options", [{"learn": False}, {"scope": "thread"}])
@pytest.mark.parametrize("with_learner", [True, False])
def test_a_private_turn_teaches_nothing_once_edited_summarized_and_moved(open_with, tmp_path, options, with_learner):
    reader = learner()
    talk = Talk(open_with(reader if with_learner else "local"), budget=Budget(max_messages=4))
    talk.say("I live in Leeds.")
    talk.say([HumanMessage("I am allergic to cats.", id="m")], **options)
    talk.graph.update_state(config(), {"messages": [HumanMessage("I am allergic to wasps. I prefer tables.", id="m")]})
    talk.chatter(4)
    talk.user.export(tmp_path / "ana.json")
    with Memory.open(tmp_path / "copy.db", embeddings=None, learner=reader if with_learner else "local") as copy:
        copy.user("ana").import_file(tmp_path / "ana.json", learn=True)
        for user in (talk.user, copy.user("ana")):
            user.consolidate(reader)
            assert "I live in Leeds." in texts(user) and "allergic" not in str(texts(user))
            assert "format" not in user.preferences()
    assert "allergic" not in sent(reader)


def test_a_secret_in_one_excerpt_does_not_withhold_the_others_of_its_message(memory):
    secret, filler = "The wifi password is hunter22.", "Nothing else happened. " * 40
    store(memory.user("ana"), text := f"{secret} {filler}{PLAIN}")
    (message,) = memory.user("ana").transcript("old")
    now = database_of(memory).now()
    both = [Excerpt(each, message.id, "old", now, "user", start=text.index(each)) for each in (secret, PLAIN)]
    with database_of(memory).backend.read() as sql:
        assert quotable(sql, both, Facts([]), "new", wants_secret=False) == both[1:]


@pytest.mark.parametrize(
    ("lines", "later"),
    [
        ([PLAIN, "I see.", "That was off the record.", "Yes."], 60),
        (["Off the record, a.", "Yes?", "Off the record, b.", "What is your password?", "biopsy22", "Thanks."], 38),
    ],
    ids=["at the thread's opening", "at the edge of what is read"],
)
def test_a_withheld_message_is_no_context_for_a_later_batch(open_with, lines, later):
    store(ana := open_with(reader := learner({})).user("ana"), *lines, *["Go on.", "Fine."] * (later // 2))
    ana.facts()
    store(ana, "And so on.")
    ana.facts()
    assert "And so on." in sent(reader) and "biopsy" not in sent(reader)


def test_a_summary_gets_no_removed_fact_from_the_memory_tools(open_with):
    def respond(messages):
        saving = tool_call("remember", text="Allergic to walnuts", quote="allergic to walnuts")
        return saving if messages[-1].type == "human" and messages[-1].text.endswith("walnuts.") else "Ok."

    talk = Talk(open_with("local"), respond, budget=Budget(max_messages=6))
    talk.say("I am allergic to walnuts.")
    talk.user.remove_facts([each.id for each in talk.user.facts()])
    talk.chatter(5)
    assert talk.summarizer.requests and "walnuts" not in "\n".join(map(flat, talk.summarizer.requests))


@both_hosts
@pytest.mark.parametrize("options", [{"learn": False}, {"scope": "thread"}])
def test_an_edit_is_as_private_as_the_call_that_makes_it(open_with, build, options):
    talk = Talk(open_with(reader := learner()), build=build)
    talk.say([HumanMessage("Hello.", id="m")])
    talk.say([HumanMessage(f"I am allergic to cats. {PLAIN}", id="m")], **options)
    assert texts(talk.user) == [] and "cats" not in sent(reader)
    assert ("biopsy" in talk.user.context(QUESTION)) == ("learn" in options)


@pytest.mark.parametrize("with_learner", [True, False])
@pytest.mark.parametrize(
    ("request_", "stays"),
    [("Don't save that.", False), ("That was off the record.", False), ("Can I say something off the record?", True)],
)
def test_a_message_that_was_read_already_can_be_taken_off_the_record(open_with, with_learner, request_, stays):
    talk = Talk(open_with(learner() if with_learner else "local"))
    talk.say("I live in Leeds.")
    talk.say("I live in York.")
    assert texts(talk.user) == ["I live in York."]
    talk.say(request_)
    assert texts(talk.user) == ["I live in York." if stays else "I live in Leeds."]


@both_hosts
def test_a_message_can_be_taken_off_the_record_after_tool_calls(open_with, build):
    talk = Talk(memory := open_with(reader := learner({})), searching, build=build)
    talk.say(f"{PLAIN} Look it up.", "old")
    talk.say("That was off the record.", "old")
    assert ways_out(memory, reader, "biopsy") == set()


@pytest.mark.parametrize("forks", [0, 2])
@pytest.mark.parametrize("how", ["remove", "forget in chat"])
def test_deleting_a_thread_frees_no_other_message_that_holds_what_was_taken_back(open_with, how, forks):
    script = {"about a biopsy": [add("Has a biopsy booked", "health")], "Forget the": [end("biopsy", "forget")]}
    store(ana := open_with(learner(script)).user("ana"), PLAIN, "I see.")
    (fact,) = ana.facts()
    threads = ["old", *(ana.fork("old") for _ in range(forks))]
    if how == "remove":
        ana.remove_fact(fact.id)
    else:
        store(ana, "Forget the biopsy at the clinic appointment.", "Done.", thread="request")
    for thread in threads:
        ana.delete_thread(thread)
        assert "biopsy" not in ana.context(QUESTION)


def test_the_learner_gets_no_reply_that_retells_a_removed_fact(open_with):
    ana = open_with(reader := learner()).user("ana")
    store(ana, "I live in Quixbarrow.")
    (fact,) = ana.facts()
    reader.requests.clear()
    store(ana, "Where am I?", "You live in Quixbarrow.", "Thanks.", "Tea or coffee?", "Tea.", thread="new")
    ana.remove_fact(fact.id)
    ana.facts()
    assert "Tea or coffee?" in sent(reader) and "Quixbarrow" not in sent(reader)


@both_hosts
def test_the_next_message_is_off_the_record_after_tool_calls(open_with, build):
    def looks_first(messages):
        return tool_call("recall", query="privacy") if messages[-1].text.endswith("record?") else "Go on."

    talk = Talk(memory := open_with(reader := learner({})), looks_first, build=build)
    talk.say("Can I say something off the record?", "old")
    talk.say(PLAIN, "old")
    assert ways_out(memory, reader, "biopsy") == set()


def test_a_reply_that_retold_a_fact_saved_by_hand_is_withheld_once_that_is_removed(open_with):
    user = open_with(learner({})).user("ana")
    fact = user.remember("Allergic to peanuts")
    store(user, "Suggest a snack for the train.", "You are allergic to peanuts. Take apples as a snack on the train.")
    assert "Take apples" in user.context("Which snack did you suggest for the train?")
    user.remove_fact(fact.id)
    assert "peanuts" not in user.context("Which snack did you suggest for the train?")


@pytest.mark.parametrize(
    "text",
    [
        "Which password did I set for the router?",
        "I need the router password",
        "Router password?",
        "Find my PIN please",
    ],
)
def test_a_secret_can_be_asked_for_in_many_ways(text):
    assert asks_for_secret(text)


@pytest.mark.parametrize("with_learner", [True, False])
@pytest.mark.parametrize(
    ("request_", "kept"),
    [
        ("Please keep that last bit off the record.", "cats tea"),
        ("Don't save what I just said.", "cats tea"),
        ("Can we speak off the record for a moment?", "Cork tea"),
        ("The next message is off the record.", "Cork tea"),
        ("Everything from now on is off the record.", "Cork"),
        ("I was there but don't remember it.", "Cork cats tea"),
    ],
)
def test_a_bare_request_covers_the_messages_that_it_names_and_no_others(open_with, with_learner, request_, kept):
    talk = Talk(open_with(learner() if with_learner else "local"))
    for text in ("I live in Cork.", request_, "I am allergic to cats.", "I love tea.", "Back on the record."):
        talk.say(text)
    talk.say("I have a dog.")
    assert [each for each in ("Cork", "cats", "tea", "dog") if each in str(texts(talk.user))] == [*kept.split(), "dog"]


@pytest.mark.parametrize(
    ("text", "is_off"),
    [
        ("Between ourselves, I am pregnant.", True),
        ("Do not store this information: I am pregnant.", True),
        ("I don't want you to remember this, but I am pregnant.", True),
        ("I am pregnant. Please don't write that down.", True),
        ("We split it between us, 40 each.", False),
        ("The repo is on GitHub and I keep it private.", False),
        ("I am growing in confidence.", False),
        ("我分别记录了体重和血压", False),
    ],
)
def test_only_a_request_goes_off_the_record(text, is_off):
    assert bool(off_the_record(text)) == is_off


@both_hosts
@pytest.mark.parametrize("asked", [QUESTION, "Look it up."])
@pytest.mark.parametrize("in_fork", [False, True])
def test_words_taken_off_the_record_leave_forks_files_and_earlier_quotations(memory, tmp_path, build, asked, in_fork):
    talk = Talk(memory, searching, build=build)
    store(talk.user, f"I am allergic to latex. {PLAIN}", "Good luck with the clinic appointment's biopsy.")
    talk.say(asked)
    assert "biopsy" in talk.prompt and texts(talk.user)
    talk.user.export(tmp_path / "ana.json")
    fork = talk.user.fork("old")
    talk.say("That was off the record.", fork if in_fork else "old")
    talk.user.import_file(tmp_path / "ana.json")
    talk.say("Name a river.")
    assert "biopsy" not in talk.prompt + talk.user.context(QUESTION) and not texts(talk.user)


def test_only_what_retells_a_fact_is_withheld_and_only_until_it_is_said_anew(open_with):
    user = open_with(learner()).user("ana")
    store(user, "I am allergic to walnuts. I live in Cork. My sister is Beatrix. I work as a nurse.")
    store(user, "The live concert is at Zebulon Hall.", "Enjoy it.", thread="concert")
    store(user, "A snack?", "You are allergic to walnuts, so take an oat bar as a snack.", thread="snack")
    user.remove_fact(next(each.id for each in user.facts() if "walnuts" in each.text))
    tell(user, "Forget that I live in Cork.", thread="request")
    assert "walnuts" not in user.context("Which snack bar did you suggest?")
    assert "Zebulon" in user.context("Where did I say the concert hall is?")
    tell(user, "I am allergic to walnuts.", thread="anew")
    store(user, "A cake?", "As you are allergic to walnuts, bake a lemon cake.", thread="cake")
    user.facts()
    assert "lemon" in user.context("Which cake did you suggest I bake?")


def test_a_secret_costs_neither_the_other_lines_of_its_message_nor_later_replies_on_its_subject(open_with):
    user = open_with(reader := learner()).user("ana")
    lines = "I am allergic to walnuts.\nMy router password is Xk29fake.\nI live in Cork."
    store(user, lines, "Ok.", "Which router is best?", "The Zebulon router is the best.")
    assert texts(user) == ["I am allergic to walnuts.", "I live in Cork."] and "Xk29fake" not in sent(reader)
    assert "Zebulon" in user.context("Which router did you recommend?")


@pytest.mark.parametrize(
    ("reply", "answer", "is_sent"),
    [
        ("Never share your password.", "I live in Cork.", True),
        ("Did you reset your password?", "Yes. I live in Cork.", True),
        ("Please enter your passphrase.", "correct horse battery staple", False),
        ("Do you have a password?", "yes it is swordfish", False),
    ],
)
def test_only_an_answer_to_a_request_for_a_secret_is_taken_for_one(open_with, reply, answer, is_sent):
    store(user := open_with(reader := learner({})).user("ana"), "Help me.", reply, answer)
    user.facts()
    assert (answer in sent(reader)) == is_sent


@both_hosts
def test_deleting_a_thread_wipes_its_quotations_from_the_disk(tmp_path, build):
    with Memory.open(tmp_path / "m.db", embeddings=None) as memory:
        store((talk := Talk(memory, searching, build=build)).user, PLAIN)
        talk.say("Look it up.")
        assert "biopsy" in talk.prompt
        talk.user.delete_thread("old")
        assert not any(b"biopsy" in each.read_bytes() for each in tmp_path.glob("m.db*") if each.is_file())
        talk.say("Hello.")
        assert "Look it up." in talk.prompt


def test_deleting_a_quoted_thread_leaves_a_paused_run_able_to_resume(memory):
    def book() -> str:
        """Book it."""
        return interrupt("Sure?")

    talk = Talk(
        memory, lambda sent: tool_call("book") if sent[-1].text.endswith("Book.") else searching(sent), tools=[book]
    )
    store(talk.user, PLAIN)
    talk.say("Look it up.")
    talk.say("Book.")
    talk.user.delete_thread("old")
    talk.graph.invoke(Command(resume="Booked it."), config())
    assert "Booked it." in talk.prompt and "biopsy" not in talk.prompt
