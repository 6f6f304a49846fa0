"""Sets a chat up, and reads its lines until it ends."""

import argparse
import shlex
import sys
from contextlib import ExitStack

from earmark.cli.chat import slash_commands as commands
from earmark.cli.chat.keyboard import Keyboard
from earmark.cli.chat.loop import Loop
from earmark.cli.chat.screen import Screen, TerminalScreen
from earmark.cli.chat.session import Graph, NoGraphError, Session
from earmark.cli.listings import find_thread, label
from earmark.cli.opening import open_user
from earmark.context.budget import Budget
from earmark.environment import load_tools
from earmark.errors import EarmarkError, NotFoundError
from earmark.memory import Memory, database_of
from earmark.models.chat.choose import open_model
from earmark.types import Thread
from earmark.user import UserMemory, owner_of


def chat(args: argparse.Namespace) -> int:
    if args.budget is not None:
        Budget(args.budget)  # Refuses a bad one before anything is opened.
    interactive = bool(sys.stdin and sys.stdin.isatty() and sys.stdout.isatty())
    screen = TerminalScreen() if interactive else Screen()
    # The loop closes first, so that nothing is running when the model and the database close.
    with open_user(args) as (memory, user), ExitStack() as models, Loop() as loop:
        thread = _resumed(user, args.resume)
        tools = load_tools(args.tools)
        if args.mcp is not None:
            from earmark.cli.chat.mcp_tools import load_mcp_tools

            tools += load_mcp_tools(args.mcp, loop, tools, screen.notice)

        def make_graph() -> Graph:
            from earmark.graph.configured import graph_for

            chosen = models.enter_context(open_model(args.model, notify=screen.notice))
            graph = graph_for(chosen, memory, tools=tools, budget_tokens=args.budget, user=user.id)
            if interactive:
                screen.notice(f"Earmark, with {chosen.label}, for {user.id}. /help lists the commands.")
            return graph

        session = Session(memory, user, screen, loop, make_graph, incognito=args.incognito, shared=args.shared or ())
        session.enter(thread)
        if interactive:
            session.prepare()
            _fetch_classifier(memory, user)
            summaries = {name: command.summary for name, command in commands.COMMANDS.items()}
            session.lines = Keyboard(lambda: session.conversation, summaries)
        commands.announce(session)
        while not session.over and (line := session.lines.read()) is not None:
            if line.strip():
                _handle(session, line.strip())
            session.tell_news()
        if interactive or not session.failed:
            session.finish_learning(interactive=interactive)
        if interactive and (last := session.conversation.record()) and last.messages:
            project = [] if session.project is None else ["--project", session.project]
            screen.notice(f"To come back: {shlex.join(['earmark', 'chat', *project, '--resume', label(last)])}")
    return 1 if session.failed and not interactive else 0


def _fetch_classifier(memory: Memory, user: UserMemory) -> None:
    """Left to the first message, the download's progress bar would run over the prompt."""
    learners = database_of(memory).learners
    if not learners.uses_model(owner_of(user)):
        learners.local.is_ready(wait=True)


def _resumed(user: UserMemory, wanted: str | bool | None) -> Thread | None:
    if isinstance(wanted, str):
        return find_thread(user, wanted)
    if wanted and not user.threads():
        raise NotFoundError("there is no thread to resume yet: leave out --resume")
    return user.threads()[0] if wanted else None


def _handle(session: Session, line: str) -> None:
    try:
        commands.handle(session, line)
    except KeyboardInterrupt:
        session.screen.notice("Stopped.")
    except (NoGraphError, BrokenPipeError):
        raise
    except EarmarkError as error:
        session.screen.error(str(error))
    except (Exception, SystemExit) as error:  # An application's tool may do anything, and the thread survives it.
        session.screen.error(f"{type(error).__name__}: {error}")
