"""What a very small model gets. A stand-in takes its place here; scripts/bench/first_run.py runs the real one."""

import pytest

from earmark import Budget, build_graph
from earmark.context.small_models import said_back
from earmark.history.replay import replay
from earmark.memory import database_of
from talk import Talk

pytestmark = pytest.mark.local_path


@pytest.fixture
def chat(memory):
    def build(model, *arguments, **options):
        model.metadata = {"small_model": True}
        return build_graph(model, *arguments, **options)

    return Talk(memory, build=build, budget=Budget(1500), memory_tools=False, summarizer="extractive")


def test_facts_come_as_an_earlier_exchange_and_no_format_is_asked_for(chat):
    chat.user.remember("My name is Ana.")
    chat.user.set_preference("format", "table")
    chat.user.set_preference("max_words", 50)
    chat.say("Who am I?")
    _, told, answer, question = chat.model.requests[-1]
    assert told.content == "My name is Ana." and answer.content == "Got it, Ana. Your name is Ana."
    assert question.content == "Who am I?\n\nReply in under 50 words."
    chat.user.remember("My exam is tomorrow.")
    chat.say("What day is it today?")
    assert chat.model.requests[-1][-1].content.startswith("Today is ") and "table" not in chat.prompt
    assert "My exam is tomorrow. (said on 20" in chat.prompt


def test_a_replaced_fact_leaves_the_request(chat):
    chat.say("I live in Leeds.", "other")
    chat.say("Hello.")
    chat.say("I live in York.", "other")
    chat.say("Hello again.")
    assert "You live in York." in chat.prompt and "You live in Leeds." not in chat.prompt


def test_the_budget_holds_and_the_receipt_is_exact(chat, memory):
    for number in range(60):
        chat.user.remember(f"I keep my spanner number {number} in drawer {number * 7}.", key=str(number))
        if number % 4 == 0:
            receipt = chat.say(f"Where is my spanner number {number // 2}? " + "It matters. " * number)["receipt"]
            with database_of(memory).reading("ana", "t") as (sql, thread):
                [request] = replay(sql, thread, receipt)
            assert request.exact and request.messages == chat.model.requests[-1][1:]


def test_statements_are_said_back_in_the_second_person():
    assert said_back(["I'm a nurse, and my dog follows me.", "call me Jo"]) == (
        "Got it, Jo. You are a nurse, and your dog follows you. Your name is Jo."
    )
    assert said_back(["I live in Cork.", "I live in Cork. I row."]) == "Got it. You live in Cork. You row."


@pytest.mark.parametrize(("told", "answer"), [("I'm Ana.", "Your name is Ana."), ("I'm Kenyan.", "You are Kenyan.")])
def test_an_introduction_is_said_back_as_a_name(chat, told, answer):
    chat.user.remember(told)
    chat.say("Who am I?")
    assert chat.model.requests[-1][-2].content.endswith(answer)


def test_a_stated_preference_is_only_acknowledged(chat):
    chat.say("My name is Ana. I prefer tables.")
    assert chat.model.requests[-1][-1].content == 'My name is Ana. I prefer tables.\n\nSay "Noted."'
    chat.say("I live in Porto.")
    assert chat.model.requests[-1][-1].content == "I live in Porto."


def test_its_own_earlier_replies_are_quoted_only_when_the_user_looks_back(chat):
    turn = [("user", "My favourite colour is green."), ("assistant", "Your favourite colour suits a kitchen.")]
    chat.user.add_messages("old", [{"role": role, "content": text} for role, text in turn], learn=True)
    chat.say("What is my favourite colour?", "one")
    assert "green" in chat.prompt and "kitchen" not in chat.prompt
    chat.say("What did you say about my favourite colour?", "two")
    assert "kitchen" in chat.prompt
