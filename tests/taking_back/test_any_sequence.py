"""Seeded sequences of everything that a user can do, held to a simple model of what each may see.

Every statement gives a made-up name, so any text can be checked by the names in it. All the models are stand-ins.
EARMARK_TEST_STEPS sets how many steps run on each backend, and EARMARK_TEST_SEED where they begin.
"""

import json
import os
import random
import re
import warnings
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from itertools import count
from unittest import mock

from langchain_core.messages import AIMessage, HumanMessage

from earmark import Budget, Memory, ModelError, build_graph
from earmark.memory import database_of
from earmark.testing import StandInModel
from earmark.transfer import importing
from stand_in_learner import lines_of
from talk import config, flat, said

STEPS, SEED = int(os.environ.get("EARMARK_TEST_STEPS", 240)), int(os.environ.get("EARMARK_TEST_SEED", 0))
EPISODE = 120  # Steps, before other users take over.
THINGS = ("boat", "dog", "street")
NAME, STATEMENT = re.compile(r"Zq[a-z]+x"), re.compile(r"(Forget that m|M)y (\w+) is (Zq[a-z]+x)")


def names_in(value):
    return set(NAME.findall(str(value)))


@dataclass(eq=False)
class Said:
    name: str | None  # None once it is forgotten.
    order: int
    private: bool = False
    teaches: bool = True  # A fork's copy does not.
    forgotten: str | None = None  # Its name before that.
    forgets: tuple = ()  # The names whose facts it asked to forget.

    @property
    def id(self):
        return f"m{self.order}"


@dataclass
class Person:
    """The model of one user."""

    id: str
    threads: dict = field(default_factory=dict)  # Each is a list of Said.
    by_hand: list = field(default_factory=list)
    taken_back: dict = field(default_factory=dict)  # By name: each point at which its fact was taken back.
    forgotten: dict = field(default_factory=dict)  # By name: when its text was last forgotten.
    undone: set = field(default_factory=set)
    upset: dict = field(default_factory=dict)  # By thing: when any of its tellings last went.
    checked: int = 0  # When its facts were last checked.
    export: tuple | None = None
    client: dict = field(default_factory=dict)  # By thread: the history as a client keeps it, undone turns and all.

    def standing(self):
        """What other threads and the learner may be told."""
        every = (*self.by_hand, *(each for thread in self.threads.values() for each in thread))
        return [each for each in every if each.name and not each.private and self.holds(each)]

    def holds(self, telling):
        return telling.order > max(self.taken_back.get(telling.name) or [0])

    def may_see(self, thread):
        return {each.name for each in (*self.standing(), *self.threads.get(thread, ()))}

    def tellings(self):
        return [each for each in self.standing() if each.teaches]


class World:
    def __init__(self, location, folder):
        self.now, self.folder, self.orders = datetime(2030, 1, 1, tzinfo=UTC), folder, count(1)
        self.asked_for = set()
        self.person = self.thread = self.meanwhile = None
        self.is_down, self.things, self.log, self.requests = False, {}, [], 0
        self.memory = Memory.open(location, embeddings=None, learner=self.checked(self.learn), clock=lambda: self.now)
        summarizer = self.checked(lambda request: "They named " + ", ".join(sorted(names_in(flat(request)))))
        self.graph = build_graph(
            self.checked(self.answer), self.memory, summarizer=summarizer, budget=Budget(max_messages=6)
        )
        # Learning happens at the steps that say so, so that a seed gives one sequence.
        database_of(self.memory).learners.worker.schedule = lambda key, _, job: isinstance(key, Future) and job()

    def checked(self, respond):
        def check(request):
            model.requests.clear()
            self.requests += 1
            allowed = self.person.may_see(None if respond == self.learn else self.thread)
            self.leaks += [(extra, flat(request))] if (extra := names_in(flat(request)) - allowed) else []
            return respond(request)

        return (model := StandInModel(respond=check))

    def answer(self, request):
        return f"Noted: {' '.join(names_in(said(request)))}."

    def learn(self, request):
        if self.meanwhile:
            act, self.meanwhile = self.meanwhile, None
            self.do(act)
        if self.is_down:
            raise ConnectionError("the learner is down")
        lines, changes = lines_of(request), {"add": [], "end": []}
        known = {each["text"]: each["id"] for each in reversed(lines) if "id" in each}
        for line in (each for each in lines if "user" in each):
            if found := STATEMENT.search(line["user"]):
                entry, text = {"message": line["n"], "quote": found[0]}, f"The {found[2]} is {found[3]}"
                rivals = [id_ for old, id_ in known.items() if f" {found[2]} " in old]
                if found[1] != "M":
                    changes["end"] += [entry | {"fact": known[text], "reason": "forget"}] if text in known else []
                    continue
                entry |= {"replaces": rivals[-1]} if rivals and known.get(text) != rivals[-1] else {}
                known = {old: id_ for old, id_ in known.items() if id_ not in rivals[-1:]} | {text: f"a{line['n']}"}
                changes["add"].append(entry | {"id": known[text], "text": text, "about": [found[2]]})
        return json.dumps(changes)

    def run(self, seed, steps):
        self.chance, self.log, self.leaks = random.Random(seed), [f"seed {seed}"], []
        people = [Person(f"user{seed}-{number}") for number in range(2)]
        acts, weights = zip(*ACTS.items(), strict=True)
        for _ in range(steps):
            self.person = people[self.chance.random() < 0.2]
            self.user = self.memory.user(self.person.id)
            self.now += timedelta(seconds=self.chance.choice([0, 1, 1, 1, 600, 600, -86400, 86400]))
            self.do(self.chance.choices(acts, weights)[0])
            assert not self.leaks, "\n".join([*self.log, *map(str, self.leaks[0])])
            self.expect(names_in(self.user.history(wait=False)) <= self.may_be_facts(), "a fact has come back")
        for person in people:
            self.memory.user(person.id).erase()

    def may_be_facts(self):
        """A fact that was forgotten in chat stays in the history."""
        asked = self.person.taken_back.keys() & self.asked_for
        return {each.name for each in self.person.tellings()} | asked

    def do(self, act):
        self.log.append(f"{self.person.id} {act}")
        getattr(self, act)()

    def note(self, *details):
        self.log[-1] += " " + " ".join(map(str, details))

    def expect(self, holds, problem):
        assert holds, "\n".join([*self.log, problem, *map(str, self.user.history(wait=False))])

    def statement(self, *, private=False):
        """A new name, or one that was said before."""
        order, person = next(self.orders), self.person
        old = sorted({each.name for each in person.tellings()} | person.taken_back.keys())
        name = "Zq" + "".join("bcdfghklmn"[int(digit)] for digit in str(order)) + "x"
        name = self.chance.choice(old) if old and not private and self.chance.random() < 0.3 else name
        self.things.setdefault(name, self.chance.choice(THINGS))
        self.note(name, self.things[name])
        return Said(name, order, private), f"My {self.things[name]} is {name}."

    def pick(self, *, new=False):
        held = [thread for thread, turns in self.person.threads.items() if turns]
        fresh = new and (not held or self.chance.random() < 0.25)
        self.thread = f"t{next(self.orders)}" if fresh else self.chance.choice(held) if held else None
        self.note(self.thread)
        return self.thread

    def send(self, telling, text, history=(), **options):
        self.person.threads.setdefault(self.thread, []).append(telling)
        messages = [*history, HumanMessage(text, id=telling.id)]
        state = self.graph.invoke({"messages": messages}, config(self.thread, self.person.id, **options))
        self.person.client.setdefault(self.thread, []).extend(
            [HumanMessage(text), AIMessage(state["messages"][-1].text)]
        )

    def went(self, tellings):
        for each in tellings:
            thing = self.things.get(each.name or each.forgotten)
            self.person.upset |= {thing: next(self.orders)}

    def take_back(self, names):
        order = next(self.orders)
        for name in names:
            self.person.taken_back.setdefault(name, []).append(order)
            self.person.upset[self.things[name]] = order
        return order

    def only_in(self, fact):
        """The names in a fact's history, less those that another fact has too."""
        history = self.user.history(wait=False)
        self.person.upset[fact.about[0]] = next(self.orders)
        own, others = (names_in([each.text for each in history if (each.id == fact.id) == it]) for it in (True, False))
        return own - others

    def turn(self):
        self.pick(new=True)
        self.send(*self.statement())

    def private_turn(self):
        if self.pick():
            self.send(*self.statement(private=True), scope="thread")

    def question(self):
        self.pick(new=True)
        thing = self.chance.choice(THINGS)
        self.send(Said(None, next(self.orders)), f"What did I say my {thing} was, number {next(self.orders)}?")

    def resend(self):
        if history := self.person.client.get(self.pick()):
            before = len(self.user.transcript(self.thread))
            self.send(*self.statement(), history=history)
            self.expect(len(self.user.transcript(self.thread)) == before + 2, "a history was stored again")

    def remember(self):
        telling, _ = self.statement()
        thing = self.things[telling.name]
        self.person.by_hand.append(telling)
        old = self.user.facts(about=thing, wait=False)
        self.user.remember(f"The {thing} is {telling.name}", about=thing, replaces=old[-1].id if old else None)

    def edit(self):
        if self.pick() and (old := self.person.threads[self.thread][-1]).name and not old.forgets:
            new, text = self.statement(private=True)
            self.went([old, new])
            self.person.threads[self.thread][-1] = replace(old, name=new.name, teaches=True)
            self.person.client.pop(self.thread, None)
            reply = AIMessage("Noted.", id=self.user.transcript(self.thread)[-1].id)
            self.graph.update_state(
                config(self.thread, self.person.id), {"messages": [HumanMessage(text, id=old.id), reply]}
            )

    def undo(self):
        if self.pick():
            self.went([last := self.person.threads[self.thread].pop()])
            self.person.undone.add(last.id)
            for name, order in last.forgets:
                self.person.taken_back[name].remove(order)
            self.user.undo(self.thread)

    def fork(self):
        if self.pick():
            copies = [replace(each, teaches=False, forgets=()) for each in self.person.threads[self.thread]]
            self.person.threads[self.user.fork(self.thread)] = copies

    def delete(self):
        if self.pick():
            self.went(self.person.threads.pop(self.thread))
            self.user.delete_thread(self.thread)

    def forget(self):
        every = [*self.person.by_hand, *(each for thread in self.person.threads.values() for each in thread)]
        if names := sorted({each.name for each in every} - {None}):
            self.note(name := self.chance.choice(names))
            self.person.forgotten[name] = self.take_back([name])
            for each in every:
                if each.name == name:
                    each.name, each.forgotten = None, name
            self.user.forget(name)

    def remove(self):
        if facts := self.user.facts(wait=False):
            fact = self.chance.choice(facts)
            self.note(fact.text)
            self.take_back(self.only_in(fact))
            self.user.remove_fact(fact.id)

    def forget_in_chat(self):
        self.flush()
        if facts := self.user.facts(wait=False):
            self.pick(new=True)
            (name,) = names_in((fact := self.chance.choice(facts)).text)
            self.note(name)
            names = self.only_in(fact)
            request = Said(name, next(self.orders), teaches=False)
            self.send(request, f"Forget that my {self.things[name]} is {name}.")
            self.user.facts()
            order = self.take_back(names)
            request.forgets = tuple((each, order) for each in names)
            self.asked_for |= names
            self.person.upset[fact.about[0]] = order

    def export(self):
        self.user.export(path := self.folder / f"{self.person.id}.json")
        held = {each.id: replace(each, forgets=()) for thread in self.person.threads.values() for each in thread}
        self.person.export = path, held

    def import_(self):
        """A deleted thread is restored, less what was taken back in other ways."""
        if not (person := self.person).export:
            return
        path, exported = person.export
        # Nothing is read until the model has caught up.
        with mock.patch.object(importing.Import, "learn", return_value=0):
            report = self.user.import_file(path)
        self.note(report.added, report.updated)
        for thread in (*report.added, *report.updated):
            turns = person.threads.setdefault(thread, [])
            for message in self.user.transcript(thread)[2 * len(turns) :: 2]:
                self.expect(message.id not in person.undone, "an undone turn has come back")
                name = next(iter(names_in(message.text)), None)
                turns.append(back := replace(exported[message.id], name=name, teaches="Forget" not in message.text))
                self.expect(back.order > person.forgotten.get(name, 0), "a forgotten text has come back")
                self.went([back])

    def flaky_learning(self):
        self.is_down = self.chance.random() < 0.4
        self.meanwhile = self.chance.choice([None, "remove", "forget", "undo", "delete", "edit", "remember"])
        with warnings.catch_warnings(action="ignore"), suppress(ModelError):
            self.user.facts()
        self.is_down, self.meanwhile = False, None

    def flush(self):
        """Once all is read, the latest word on each thing holds. So does no other, unless a value has come back."""
        facts, tellings = self.user.facts(), self.person.tellings()
        self.expect(names_in([each.text for each in facts]) <= {each.name for each in tellings}, "a fact has come back")
        for thing in THINGS:
            since, held = self.person.upset.get(thing, 0), [each for each in facts if thing in each.about]
            told = [each for each in tellings if self.things[each.name] == thing and each.order > since]
            latest = max(told, key=lambda each: each.order).name if told else None
            own = [each for each in held if latest in names_in(each.text)]
            self.expect(bool(own) == bool(told), f"the {thing} is not {latest}")
            self.expect(len(held) <= 1 or since > self.person.checked, f"an earlier {thing} holds too")
            self.user.end_facts([each.id for each in held if each is not (own or held)[0]]) if held[1:] else None
        self.person.checked = next(self.orders)


ACTS = {"turn": 14, "private_turn": 3, "question": 8, "resend": 3, "remember": 4, "edit": 2, "undo": 3, "fork": 1}
ACTS |= {"delete": 2, "forget": 2, "remove": 3, "forget_in_chat": 1, "export": 2, "import_": 2}
ACTS |= {"flaky_learning": 5, "flush": 4}


def test_any_sequence_keeps_secrets_takes_back_for_good_and_honours_the_latest_word(location, tmp_path):
    world = World(location, tmp_path)
    with world.memory:
        for done in range(0, STEPS, EPISODE):
            world.run(SEED + done // EPISODE, min(EPISODE, STEPS - done))
    assert world.requests > STEPS / 4
