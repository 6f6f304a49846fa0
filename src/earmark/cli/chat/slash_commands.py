"""The chat's slash commands."""

import re
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

from langchain_core.messages import HumanMessage

from earmark.cli import listings, pages
from earmark.cli.chat.receipts import receipt_text
from earmark.cli.chat.session import Session
from earmark.cli.listings import find_thread, label, remembered
from earmark.cli.removal import remove, show_matches
from earmark.cli.terminal import counted, one_line
from earmark.context import task as rules
from earmark.errors import NotFoundError, UsageError
from earmark.text.messages import text_of
from earmark.types import Json

_COMMAND = re.compile(r"(/[\w?-]*)(?:\s+(.*))?", re.DOTALL)  # A path such as /etc/hosts is not one.
_ALIASES = {"/quit": "/exit", "/?": "/help", "/": "/help"}
_LISTED = 20


class Command(NamedTuple):
    run: Callable[[Session, str], None]
    argument: str  # Empty if it takes none, and in brackets if it is optional.
    summary: str
    options: tuple[tuple[str, str], ...] = ()


def handle(session: Session, line: str) -> None:
    """Run a command, or send a message."""
    if not (match := _COMMAND.fullmatch(line)):
        session.say(HumanMessage(line[1:] if re.match(r"//\w", line) else line))
        return
    name, argument = _ALIASES.get(match[1].lower(), match[1].lower()), match[2] or ""
    if name not in COMMANDS:
        hint = "".join(f"did you mean {each}? " for each in get_close_matches(name[:20], COMMANDS, 1, 0.7))
        raise UsageError(f"unknown command {one_line(name, 40)}: {hint}/help lists the commands")
    command = COMMANDS[name]
    if (argument and not command.argument) or (not argument and command.argument[:1].isalpha()):
        raise _usage(name)
    command.run(session, argument)


def _usage(name: str) -> UsageError:
    forms = [COMMANDS[name].argument, *(form for form, _ in COMMANDS[name].options)]
    return UsageError("write " + " or ".join(f"{name} {form}".strip() for form in forms))


def _option(argument: str) -> tuple[str, str]:
    """A leading --option, and the rest as it was typed."""
    match = re.fullmatch(r"(--[a-z]+)(?:[\s=]+(.*))?", argument, re.DOTALL)
    return (match[1], match[2] or "") if match else ("", argument)


def _index(text: str, among: Sequence[Any], noun: str) -> int:
    """People count from 1, or back from -1."""
    if not (re.fullmatch(r"-?\d{1,9}", text) and 1 <= abs(int(text)) <= len(among)):
        raise NotFoundError(f"there is no {noun} {one_line(text, 20)!r}: this thread has {counted(len(among), noun)}")
    return int(text) - 1 if int(text) > 0 else len(among) + int(text)


def announce(session: Session) -> None:
    """Say which thread the chat is now in, and where it left off."""
    conversation = session.conversation
    if thread := conversation.record():
        session.screen.notice(f"Resumed {label(thread)!r} ({counted(thread.messages, 'message')}).")
        if ending := conversation.ending(2):
            session.screen.notice(listings.transcript_text((each.message for each in ending), 140))
    if session.project is not None:
        session.screen.notice(one_line(f"Project {session.project!r}: what is said here stays within it."))
    if conversation.incognito:
        session.screen.notice("Incognito: this thread is stored, but neither reads nor feeds long-term memory.")


def _new(session: Session, _: str) -> None:
    session.enter(None)
    session.screen.notice("New thread.")
    announce(session)


def _save(session: Session, name: str) -> None:
    session.conversation.create()
    session.user.name_thread(session.conversation.id, name)
    session.screen.show(f"Saved as {name!r}.")


def _load(session: Session, name: str) -> None:
    session.enter(find_thread(session.user, name))
    announce(session)


def _list(session: Session, argument: str) -> None:
    if argument not in ("", "--all"):
        raise _usage("/list")
    threads = session.user.threads()
    shown = [each for index, each in enumerate(threads) if argument or index < _LISTED or each.name]
    session.screen.show(listings.thread_table(shown, current=session.conversation.id))
    if len(shown) < len(threads):
        session.screen.show(f"and {len(threads) - len(shown):,} older ones with no name: /list --all")


def _pref(session: Session, argument: str) -> None:
    conversation, (option, rest) = session.conversation, _option(argument)
    if not argument:
        rows = [[f"{key} = {each['value']}", f"({each['source']})"] for key, each in conversation.preferences().items()]
        session.screen.show(listings.columns(rows))
    elif option == "--remove" and rest:
        conversation.memory.remove_preference(rest)
        session.screen.show(f"Removed the preference {rest}.")
    elif not option and (match := re.fullmatch(r"([^\s=]*)(?:\s*=|\s)(.*)", rest, re.DOTALL)):
        saved = conversation.to_change().set_preference(match[1], match[2])
        session.screen.show(remembered(f"{saved.key} = {saved.value}", lasting=not conversation.incognito))
    else:
        raise _usage("/pref")


def _remember(session: Session, text: str) -> None:
    fact = session.conversation.to_change().remember(text)
    session.screen.show(remembered(fact.text, lasting=not session.conversation.incognito))
    for old in fact.replaced:
        session.screen.show(f"No longer current: {one_line(old, 200)}")


def _memory(session: Session, argument: str) -> None:
    option, rest = _option(argument)
    if option == "--remove" and rest:
        session.conversation.memory.remove_fact(rest)
        session.screen.show("Removed the fact. The messages that it came from stay; /forget reaches those.")
        return
    if not (argument in ("", "--history") or (option == "--at" and rest)):
        raise _usage("/memory")
    at = listings.moment(rest) if rest else None
    records = listings.selected(session.up_to_date().history(), at, history=option == "--history")
    if session.conversation.incognito:
        session.screen.notice("Incognito: this is only what this thread holds.")
    session.screen.show(listings.memory_text(records, session.user.threads()))


def _pages(session: Session, _: str) -> None:
    session.screen.show(pages.pages_text(session.up_to_date()))


def _page(session: Session, argument: str) -> None:
    name, *days = re.split(r"\s+(?=\d{4}-\d\d-\d\d(?:\s+\S+)?$)", argument)
    session.screen.show(pages.page_text(session.up_to_date(), name, *map(pages.day, days[:2])))


def _end(session: Session, argument: str) -> None:
    fact_id, _, reason = argument.partition(" ")
    session.screen.show(pages.end_fact(session.conversation.memory, fact_id, reason.strip() or "done"))


def _learning(session: Session, _: str) -> None:
    session.up_to_date()
    session.screen.show(pages.learning_text(session.user.learning()))


def _forget(session: Session, text: str) -> None:
    user = session.everywhere
    if show_matches(user, text) and not session.lines.confirm("Forget it everywhere? This cannot be undone."):
        session.screen.show("Nothing was forgotten.")
        return
    session.unsent = None
    remove(lambda: user.forget(text))


def _pin(session: Session, argument: str) -> None:
    pins, (option, rest) = list(session.conversation.state()["pins"]), _option(argument)
    if option == "--remove":
        del pins[_index(rest, pins, "pin")]
    elif argument and argument not in pins:
        pins.append(argument)
    if argument:
        session.update(pins=pins)
    session.screen.show("\n".join(f"Pin {number}: {pin}" for number, pin in enumerate(pins, 1)) or "No pins.")


def _task(session: Session, argument: str) -> None:
    task = session.conversation.state()["task"]
    if argument:
        task = _edited_task(task, argument)
        session.update(task=task)
    session.screen.show("\n".join(rules.task_lines(task)) or "No task.")
    if not (argument or session.conversation.incognito):
        others = [each for each in session.user.tasks() if each.thread_id != session.conversation.id]
        if others:
            session.screen.show(f"\nUnfinished in other threads:\n{listings.tasks_text(others, session.everywhere)}")


def _edited_task(task: Json, argument: str) -> Json:
    steps, (option, rest) = rules.steps_of(task), _option(argument)
    fields = {"": "goal", "--next": "next_step", "--notes": "notes", "--note": "notes"}
    if argument == "--clear":
        return {key: value for key, value in task.items() if key == rules.TAKEN_OVER}
    if option in fields and rest:
        return rules.edited(task, {fields[option]: rest}, add_notes=option == "--note")
    if option == "--step" and rest:
        steps.append({"text": rest, "status": "todo"})
    elif option in ("--done", "--blocked", "--failed"):
        steps[_index(rest, steps, "step")]["status"] = option.removeprefix("--")
    else:
        raise _usage("/task")
    return rules.edited(task, {"steps": steps})


def _compact(session: Session, _: str) -> None:
    receipt = session.compact() if session.conversation.ending(1) else {}
    if not (receipt.get("evicted") or receipt.get("summary")):
        session.screen.show("Nothing to compact.")
        return
    session.screen.show(f"Moved {counted(len(receipt['evicted']), 'message')} out of the window; all stay searchable.")
    if receipt["summary"] == "updated":
        session.screen.show(f"Summary:\n{session.conversation.state()['summary']}")
    else:
        session.screen.show(f"The summary was put off ({receipt['summary']}); the next turn tries again.")


def _why(session: Session, turn: str) -> None:
    conversation = session.conversation
    receipts = session.user.receipts(conversation.id) if conversation.record() else []
    if not receipts:
        raise NotFoundError("this thread has no receipt yet: each reply makes one")
    index = _index(turn or "-1", receipts, "answered turn")
    heading = f"Turn {index + 1} of {len(receipts)}"
    session.screen.show(receipt_text(receipts[index], heading, conversation, session.user.threads()))


def _take_back(session: Session) -> HumanMessage:
    if unsent := session.unsent:
        session.unsent = None
        return unsent
    if not session.conversation.record():
        raise NotFoundError("this thread has no turn yet")
    return HumanMessage(session.user.undo(session.conversation.id).content)


def _undo(session: Session, _: str) -> None:
    session.screen.show(f'Took back: "{one_line(text_of(_take_back(session)), 70)}"')


def _retry(session: Session, _: str) -> None:
    session.prepare()  # Before the turn is taken back, in case the model cannot be opened.
    session.say(_take_back(session))


def _fork(session: Session, name: str) -> None:
    if not (original := session.conversation.record()):
        raise NotFoundError("this thread has nothing to fork yet")
    if any(each.name == name for each in session.user.threads()):
        raise UsageError(f"another thread is named {name!r}: choose a different name")
    session.enter(session.user.thread(session.user.fork(original.id)))
    session.screen.show(f"Now in a copy. To go back: /load {label(original)}")
    if name:
        _save(session, name)


def _help(session: Session, _: str) -> None:
    session.screen.show(help_text())


def _exit(session: Session, _: str) -> None:
    session.over = True


def help_text() -> str:
    rows = []
    for name, command in COMMANDS.items():
        rows += [[f"{name} {form}", text] for form, text in [(command.argument, command.summary), *command.options]]
    keys = (
        "Ctrl-C stops a reply. Alt-Enter starts a new line. Tab completes a command.\n//text sends /text as a message."
    )
    return f"{listings.columns(rows)}\n\n{keys}"


COMMANDS = {
    "/new": Command(_new, "", "start a new thread"),
    "/save": Command(_save, "NAME", "name this thread (every turn is stored anyway)"),
    "/load": Command(_load, "NAME", "go to a thread, by name or id"),
    "/list": Command(_list, "[--all]", "list the recent and the named threads, or all"),
    "/pref": Command(
        _pref, "[KEY=VALUE]", "save a preference, or list those in force", (("--remove KEY", "go back to the default"),)
    ),
    "/remember": Command(_remember, "TEXT", "save a fact"),
    "/memory": Command(
        _memory,
        "[--history]",
        "show what is remembered, and where it came from",
        (("--at DATE", "show what was known then"), ("--remove ID", "delete one fact and its history")),
    ),
    "/pages": Command(_pages, "", "list the pages of facts"),
    "/page": Command(_page, "NAME [FROM [TO]]", "show a page and its total, between two dates if given"),
    "/end": Command(_end, "ID [REASON]", "end a fact as done, or as cancelled, changed or wrong"),
    "/learning": Command(_learning, "", "show what waits, what was learned or refused, and the cost"),
    "/forget": Command(_forget, "TEXT", "remove a text from everywhere, after asking"),
    "/pin": Command(_pin, "[TEXT]", "keep a text in view word for word, or list the pins", (("--remove N", "unpin"),)),
    "/task": Command(
        _task,
        "[GOAL]",
        "set the task's goal, or list the unfinished tasks",
        (
            ("--step TEXT", "add a step"),
            ("--done N", "mark a step as done"),
            ("--blocked N", "mark a step as blocked"),
            ("--failed N", "mark a step as failed"),
            ("--next TEXT", "set the next step"),
            ("--note TEXT", "add a note"),
            ("--notes TEXT", "replace the notes"),
            ("--clear", "drop the task"),
        ),
    ),
    "/compact": Command(_compact, "", "fold the window into the summary now"),
    "/why": Command(_why, "[N]", "show what the model saw in the last turn, or turn N"),
    "/undo": Command(_undo, "", "take back the last turn and what it taught"),
    "/retry": Command(_retry, "", "take back the last turn and ask again"),
    "/fork": Command(_fork, "[NAME]", "go on in a copy of this thread"),
    "/help": Command(_help, "", "show this list"),
    "/exit": Command(_exit, "", "leave (or press Ctrl-D)"),
}
