"""The chat's slash commands."""

import re
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

from langchain_core.messages import HumanMessage

from earmark.cli import listings, pages
from earmark.cli.chat.receipts import receipt_text
from earmark.cli.chat.session import Session
from earmark.cli.listings import find_thread, label, remembered
from earmark.cli.removal import remove, show_matches
from earmark.cli.terminal import counted, one_line, show
from earmark.context import task as rules
from earmark.errors import NotFoundError, UsageError
from earmark.text.messages import text_of
from earmark.types import Json

_COMMAND = re.compile(r"(/[\w?-]*)(?:\s+(.*))?", re.DOTALL)  # A path such as /etc/hosts is not one.
_ALIASES = {"/quit": "/exit", "/?": "/help", "/": "/help"}
_LISTED = 20

_Run = Callable[[Session, str], None]  # It gets what was typed after the command's name.


class Command(NamedTuple):
    run: _Run
    argument: str  # Empty if it takes none, and in brackets if it is optional.
    summary: str
    options: Mapping[str, str]  # Its other forms, each with its summary.


COMMANDS: dict[str, Command] = {}  # In the order of this file, which /help follows.


def _command(usage: str, summary: str, options: Mapping[str, str] | None = None) -> Callable[[_Run], _Run]:
    def register(run: _Run) -> _Run:
        name, _, argument = usage.partition(" ")
        COMMANDS[name] = Command(run, argument, summary, options or {})
        return run

    return register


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
    needs_argument = command.argument and not command.argument.startswith("[")
    if (argument and not command.argument) or (needs_argument and not argument):
        raise _usage(name)
    command.run(session, argument)


def _usage(name: str) -> UsageError:
    forms = [COMMANDS[name].argument, *COMMANDS[name].options]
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


@_command("/new", "start a new thread")
def _new(session: Session, _: str) -> None:
    session.enter(None)
    session.screen.notice("New thread.")
    announce(session)


@_command("/save NAME", "name this thread (every turn is stored anyway)")
def _save(session: Session, name: str) -> None:
    session.conversation.create()
    session.user.name_thread(session.conversation.id, name)
    show(f"Saved as {name!r}.")


@_command("/load NAME", "go to a thread, by name or id")
def _load(session: Session, name: str) -> None:
    session.enter(find_thread(session.user, name))
    announce(session)


@_command("/list [--all]", "list the recent and the named threads, or all")
def _list(session: Session, argument: str) -> None:
    if argument not in ("", "--all"):
        raise _usage("/list")
    threads = session.user.threads()
    shown = [each for index, each in enumerate(threads) if argument or index < _LISTED or each.name]
    show(listings.thread_table(shown, current=session.conversation.id))
    if len(shown) < len(threads):
        show(f"and {len(threads) - len(shown):,} older ones with no name: /list --all")


@_command("/pref [KEY=VALUE]", "save a preference, or list those in force", {"--remove KEY": "go back to the default"})
def _pref(session: Session, argument: str) -> None:
    conversation, (option, rest) = session.conversation, _option(argument)
    if not argument:
        rows = [[f"{key} = {each['value']}", f"({each['source']})"] for key, each in conversation.preferences().items()]
        show(listings.columns(rows))
    elif option == "--remove" and rest:
        conversation.memory.remove_preference(rest)
        show(f"Removed the preference {rest}.")
    elif not option and (match := re.fullmatch(r"([^\s=]*)(?:\s*=|\s)(.*)", rest, re.DOTALL)):
        saved = conversation.to_change().set_preference(match[1], match[2])
        show(remembered(f"{saved.key} = {saved.value}", lasting=not conversation.incognito))
    else:
        raise _usage("/pref")


@_command("/remember TEXT", "save a fact")
def _remember(session: Session, text: str) -> None:
    fact = session.conversation.to_change().remember(text)
    show(remembered(fact.text, lasting=not session.conversation.incognito))
    for old in fact.replaced:
        show(f"No longer current: {one_line(old, 200)}")


@_command(
    "/memory [--history]",
    "show what is remembered, and where it came from",
    {"--at DATE": "show what was known then", "--remove ID": "delete one fact and its history"},
)
def _memory(session: Session, argument: str) -> None:
    option, rest = _option(argument)
    if option == "--remove" and rest:
        session.conversation.memory.remove_fact(rest)
        show("Removed the fact. The messages that it came from stay; /forget reaches those.")
        return
    if not (argument in ("", "--history") or (option == "--at" and rest)):
        raise _usage("/memory")
    at = listings.moment(rest) if rest else None
    records = listings.selected(session.up_to_date().history(), at, history=option == "--history")
    if session.conversation.incognito:
        session.screen.notice("Incognito: this is only what this thread holds.")
    show(listings.memory_text(records, session.user.threads()))


@_command("/pages", "list the pages of facts")
def _pages(session: Session, _: str) -> None:
    show(pages.pages_text(session.up_to_date()))


@_command("/page NAME [FROM [TO]]", "show a page and its total, between two dates if given")
def _page(session: Session, argument: str) -> None:
    name, *days = re.split(r"\s+(?=\d{4}-\d\d-\d\d(?:\s+\S+)?$)", argument)
    show(pages.page_text(session.up_to_date(), name, *map(pages.day, days[:2])))


@_command("/end ID [REASON]", "end a fact as done, or as cancelled, changed or wrong")
def _end(session: Session, argument: str) -> None:
    fact_id, _, reason = argument.partition(" ")
    show(pages.end_fact(session.conversation.memory, fact_id, reason.strip() or "done"))


@_command("/learning", "show what waits, what was learned or refused, and the cost")
def _learning(session: Session, _: str) -> None:
    session.up_to_date()
    show(pages.learning_text(session.user.learning()))


@_command("/forget TEXT", "remove a text from everywhere, after asking")
def _forget(session: Session, text: str) -> None:
    user = session.everywhere
    if show_matches(user, text) and not session.lines.confirm("Forget it everywhere? This cannot be undone."):
        show("Nothing was forgotten.")
        return
    session.unsent = None
    remove(lambda: user.forget(text))


@_command("/pin [TEXT]", "keep a text in view word for word, or list the pins", {"--remove N": "unpin"})
def _pin(session: Session, argument: str) -> None:
    pins, (option, rest) = list(session.conversation.state()["pins"]), _option(argument)
    if option == "--remove":
        del pins[_index(rest, pins, "pin")]
    elif argument and argument not in pins:
        pins.append(argument)
    if argument:
        session.update(pins=pins)
    show("\n".join(f"Pin {number}: {pin}" for number, pin in enumerate(pins, 1)) or "No pins.")


@_command(
    "/task [GOAL]",
    "set the task's goal, or list the unfinished tasks",
    {
        "--step TEXT": "add a step",
        "--done N": "mark a step as done",
        "--blocked N": "mark a step as blocked",
        "--failed N": "mark a step as failed",
        "--next TEXT": "set the next step",
        "--note TEXT": "add a note",
        "--notes TEXT": "replace the notes",
        "--clear": "drop the task",
    },
)
def _task(session: Session, argument: str) -> None:
    task = session.conversation.state()["task"]
    if argument:
        task = _edited_task(task, argument)
        session.update(task=task)
    show("\n".join(rules.task_lines(task)) or "No task.")
    if not (argument or session.conversation.incognito):
        others = [each for each in session.user.tasks() if each.thread_id != session.conversation.id]
        if others:
            show(f"\nUnfinished in other threads:\n{listings.tasks_text(others, session.everywhere)}")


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


@_command("/compact", "fold the window into the summary now")
def _compact(session: Session, _: str) -> None:
    receipt = session.compact() if session.conversation.ending(1) else {}
    if not (receipt.get("evicted") or receipt.get("summary")):
        show("Nothing to compact.")
        return
    show(f"Moved {counted(len(receipt['evicted']), 'message')} out of the window; all stay searchable.")
    if receipt["summary"] == "updated":
        show(f"Summary:\n{session.conversation.state()['summary']}")
    else:
        show(f"The summary was put off ({receipt['summary']}); the next turn tries again.")


@_command("/why [N]", "show what the model saw in the last turn, or turn N")
def _why(session: Session, turn: str) -> None:
    conversation = session.conversation
    receipts = session.user.receipts(conversation.id) if conversation.record() else []
    if not receipts:
        raise NotFoundError("this thread has no receipt yet: each reply makes one")
    index = _index(turn or "-1", receipts, "answered turn")
    heading = f"Turn {index + 1} of {len(receipts)}"
    show(receipt_text(receipts[index], heading, conversation, session.user.threads()))


def _take_back(session: Session) -> HumanMessage:
    if unsent := session.unsent:
        session.unsent = None
        return unsent
    if not session.conversation.record():
        raise NotFoundError("this thread has no turn yet")
    return HumanMessage(session.user.undo(session.conversation.id).content)


@_command("/undo", "take back the last turn and what it taught")
def _undo(session: Session, _: str) -> None:
    show(f'Took back: "{one_line(text_of(_take_back(session)), 70)}"')


@_command("/retry", "take back the last turn and ask again")
def _retry(session: Session, _: str) -> None:
    session.prepare()  # Before the turn is taken back, in case the model cannot be opened.
    session.say(_take_back(session))


@_command("/fork [NAME]", "go on in a copy of this thread")
def _fork(session: Session, name: str) -> None:
    if not (original := session.conversation.record()):
        raise NotFoundError("this thread has nothing to fork yet")
    if any(each.name == name for each in session.user.threads()):
        raise UsageError(f"another thread is named {name!r}: choose a different name")
    session.enter(session.user.thread(session.user.fork(original.id)))
    show(f"Now in a copy. To go back: /load {label(original)}")
    if name:
        _save(session, name)


@_command("/help", "show this list")
def _help(session: Session, _: str) -> None:
    show(help_text())


@_command("/exit", "leave (or press Ctrl-D)")
def _exit(session: Session, _: str) -> None:
    session.over = True


def help_text() -> str:
    rows = []
    for name, command in COMMANDS.items():
        forms = {command.argument: command.summary, **command.options}
        rows += [[f"{name} {form}", summary] for form, summary in forms.items()]
    keys = (
        "Ctrl-C stops a reply. Alt-Enter starts a new line. Tab completes a command.\n//text sends /text as a message."
    )
    return f"{listings.columns(rows)}\n\n{keys}"
