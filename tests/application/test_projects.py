"""Projects, shared knowledge and `learn=False`: what a run reads, what it feeds, and what never crosses."""

import itertools
import json

import pytest
from langgraph.types import Command, interrupt

from earmark import AccessError, Budget, NotFoundError, UsageError, build_graph, current_turn
from earmark.context import prompt
from earmark.testing import tool_call
from talk import Talk, build_agent, config, flat

either_agent = pytest.mark.parametrize("build", [build_graph, build_agent])


def texts(user):
    return [fact.text for fact in user.facts()]


def calling(name, **arguments):
    return lambda messages: tool_call(name, **arguments) if messages[-1].type == "human" else messages[-1].content


@either_agent
def test_nothing_crosses_between_users_projects_or_incognito_threads(memory, build):
    places = {
        "Alderwick": {},
        "Birchmoor": {"project": "x"},
        "Cedarholt": {"project": "X"},
        "Damsonby": {"project": "x", "scope": "thread"},
        "Elmstrand": {"user": "bo"},
        "Firlington": {"user": "bo", "project": "x"},
        "Gorsemere": {"user": "ana\u2000x"},  # It imitates the id that ana's project is stored under.
    }
    general = {"Birchmoor": "Alderwick", "Cedarholt": "Alderwick", "Firlington": "Elmstrand"}
    chat = Talk(memory, build=build)
    for word, options in places.items():
        chat.model.respond = calling("update_task", goal=f"Ship the parcel to {word}")
        chat.say(f"Remember that the parcel depot is {word}. pref:hub{word[0].lower()}={word}", word[0], **options)
    chat.model.respond = calling("recall", query="parcel depot")
    for word, options in places.items():
        chat.say("Where were we with the parcel depot?", f"second {word[0]}", **options)
        expected = set() if "scope" in options else {word, general.get(word, word)}
        assert {each for each in places if each in chat.prompt} == expected
        assert {each for each in places if each in flat(chat.model.requests[-1][-1:])} == expected
    for word, user in [("Alderwick", memory.user("ana")), ("Birchmoor", memory.user("ana", project="x"))]:
        held = repr([user.facts(), user.preferences(), user.recall("parcel"), user.tasks(), user.context("parcel")])
        assert {each for each in places if each in held} == {word, "Alderwick"}


@either_agent
def test_a_thread_belongs_to_its_project_for_good(memory, build):
    chat, project = Talk(memory, build=build), memory.user("ana", project="café")
    chat.say("Hello.", project="cafe\u0301")
    chat.say("Hello.", "general")
    chat.say("I live in Oslo.")
    assert (texts(project), texts(chat.user)) == (["I live in Oslo."], [])
    for thread, options in [("t", {"project": "other"}), ("general", {"project": "café"}), ("t", {"user": "bo"})]:
        with pytest.raises(AccessError):
            chat.say("Moved?", thread, **options)
    assert chat.texts() == ["Hello.", "Noted.", "I live in Oslo.", "Noted."]
    copy = chat.user.fork("t")
    assert ({each.id for each in project.threads()}, len(chat.user.threads())) == ({"t", copy}, 1)
    with pytest.raises(AccessError, match="no project"):
        project.transcript("general")


def test_a_projects_change_leaves_general_and_shared_memory_alone(memory):
    chat, project = Talk(memory), memory.user("ana", project="x")
    home = chat.user.remember("I live in Oslo.")
    chat.user.set_preference("currency", "NOK")
    memory.shared("faq").remember("I live in Bergen.")
    before = chat.user.history(), memory.shared("faq").history()
    for line in ("I moved to Rome.", "I no longer live in Oslo.", "Forget that I live in Bergen.", "pref:currency=EUR"):
        chat.say(line, project="x", shared=["faq"])
    chat.model.respond = calling("remember", text="I live in Turin", quote="I live in Turin", replaces=home.text)
    chat.say("Actually I live in Turin, not Oslo.", project="x", shared=["faq"])
    project.remove_preference("currency")
    for change in (
        lambda: project.remove_preference("currency"),
        lambda: memory.user("ana", project="y").remove_fact(home.id),
    ):
        with pytest.raises(NotFoundError):
            change()
    assert (chat.user.history(), memory.shared("faq").history()) == before


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_a_projects_preference_beats_the_saved_one_and_yields_to_the_threads(memory):
    chat = Talk(memory)
    chat.user.set_preference("format", "table")
    assert memory.user("ana", project="x").set_preference("format", "bullets").source == "project"
    states = [
        chat.say("Hello.", "general"),
        chat.say("Hello.", project="x"),
        chat.say("In this conversation, answer in prose.", project="x"),
    ]
    found = [(each["preferences"]["format"]["value"], each["preferences"]["format"]["source"]) for each in states]
    assert found == [("table", "saved"), ("bullets", "project"), ("prose", "thread")]


def test_forget_and_erase_cover_the_users_projects_and_no_one_elses(memory):
    owners = [
        memory.user("ana"),
        memory.user("ana", project="x"),
        memory.user("Ana", project="x"),
        memory.shared("ana"),
    ]
    for number, owner in enumerate(owners):
        owner.add_messages(f"t{number}", [{"role": "user", "content": "The gate code is Quixbarrow. Tea at five."}])
    only_facts = memory.user("ana", project="y")
    only_facts.remember("Quixbarrow opens the gate.")
    only_facts.remember("Tea is at five.")
    assert owners[0].forget("Quixbarrow", dry_run=True)["messages"] == 2
    owners[0].forget("Quixbarrow")
    assert [bool(each.recall("Quixbarrow")) for each in owners] == [False, False, True, True]
    assert texts(only_facts) == ["Tea is at five."]
    assert owners[1].erase()["threads"] == 1 and owners[0].threads()
    owners[0].erase()
    assert (texts(only_facts), memory.users(), len(owners[3].threads())) == ([], ["Ana"], 1)


def test_an_export_brings_projects_back_as_projects(memory, tmp_path):
    chat, path = Talk(memory), tmp_path / "ana.json"
    chat.say("My name is Ana.", "general")
    chat.say("I live in Oslo.", project="x")
    memory.user("ana", project="y").set_preference("currency", "NOK")
    chat.user.export(path)
    assert json.loads(path.read_text())["earmark"] == 3

    bo, project = memory.user("bo"), memory.user("bo", project="x")
    report = bo.import_file(path)
    assert (len(report.added), report.facts, report.preferences, bo.import_file(path).unchanged) == (2, 2, 1, 2)
    assert (texts(bo), bo.recall("Oslo"), bo.preferences()) == (["My name is Ana."], [], {})
    assert project.facts()[-1].thread_id == project.threads()[0].id == project.recall("Oslo")[0].thread_id
    assert memory.user("bo", project="y").preferences()["currency"].value == "NOK"

    memory.user("ana", project="x").export(path)
    assert "My name is Ana" not in path.read_text()
    memory.user("cy", project="z").import_file(path)
    assert [texts(memory.user("cy", project=name)) for name in (None, "x", "z")] == [[], [], ["I live in Oslo."]]


@either_agent
@pytest.mark.parametrize("who", [{}, {"user": None}, {"scope": "thread"}], ids=["user", "nobody", "incognito"])
def test_shared_knowledge_is_read_only_by_runs_that_name_it(memory, build, who):
    chat, handbook = Talk(memory, build=build), memory.shared("handbook")
    handbook.remember("Refunds take nine days.")
    handbook.add_messages("returns", [{"role": "assistant", "content": "Kettle refunds need the Zephyr form."}])
    for names in (["handbook"], ["other"], None):
        chat.say("How do kettle refunds work?", shared=names, **who)
        assert ["nine days" in chat.prompt, "Zephyr" in chat.prompt] == [names == ["handbook"]] * 2


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_much_shared_knowledge_does_not_crowd_out_the_users_facts(memory):
    chat = Talk(memory, budget=Budget(1500))
    chat.user.remember("I collect fountain pens.")
    for number in range(60):
        memory.shared("catalogue").remember(f"Product Z{number} ships from depot D{number}.", key=str(number))
    chat.say("Tell me about Z17.", shared=["catalogue"])
    assert prompt.SHARED_FACTS + "\n- Product Z17 " in chat.prompt and prompt.FACTS + "\n- I collect" in chat.prompt
    assert chat.prompt.count("Product") < 15


def test_no_conversation_writes_shared_knowledge(memory):
    def save() -> str:
        """Save."""
        return current_turn().memory.remember("Refunds take one day.", key="refunds").text

    chat, handbook = Talk(memory, calling("save"), tools=[save]), memory.shared("handbook")
    handbook.remember("Refunds take nine days.", key="refunds")
    handbook.add_messages("returns", [{"role": "assistant", "content": "Keep the receipt."}])
    before = handbook.history(), handbook.threads()
    for number, user in enumerate(["ana", "handbook", "\u2001handbook"]):
        chat.say("Remember that refunds are instant. I prefer tables.", f"t{number}", user, shared=["handbook"])
    for user in ("ana", "\u2001handbook", None):
        with pytest.raises(AccessError, match="shared knowledge"):
            chat.say("Refunds are instant.", "returns", user, shared=["handbook"])
    with pytest.raises(AccessError):
        chat.graph.update_state(config("returns", None), {"messages": [("user", "Refunds are instant.")]})
    assert (handbook.history(), handbook.threads()) == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"project": " "}, "project is empty"),
        ({"project": "x", "user": None}, "pass user_id too"),
        ({"shared": "handbook"}, "must be a list"),
        ({"shared": [*map(str, range(33))]}, "at most 32"),
        ({"shared": [None]}, "must be text"),
        ({"learn": "no"}, "True or False"),
    ],
)
@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_a_bad_option_is_refused_before_anything_is_stored(memory, options, cause):
    with pytest.raises(UsageError, match=cause):
        Talk(memory).say("Hello.", **options)
    assert memory.users() == [] == list(memory.checkpointer.list(None))


@either_agent
def test_a_turn_that_must_not_teach_is_stored_and_teaches_nothing_later_either(memory, build):
    def ask() -> str:
        """Ask."""
        return interrupt("Sure?")

    remember = tool_call("remember", text="I live in Oslo", quote="I live in Oslo")
    replies = itertools.chain([tool_call("ask")], itertools.cycle([remember, "Done."]))
    chat = Talk(memory, lambda messages: next(replies), build=build, tools=[ask])
    given = {"messages": [("user", "I live in Oslo. I prefer tables.")]}
    chat.graph.invoke(given, config(), context={"learn": False})
    chat.graph.invoke(Command(resume="yes"), config())
    chat.say("Go on.")
    assert chat.user.history() == []
    assert chat.user.recall("Oslo")[0].role == "user" and chat.texts().count("Done.") == 2
