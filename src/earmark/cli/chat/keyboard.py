"""Reading from a person at a terminal, with line editing, history and completion."""

from collections.abc import Callable, Mapping

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from earmark.cli.answers import YES, Lines
from earmark.cli.chat.thread import ChatThread
from earmark.cli.terminal import inert, notice
from earmark.text.ids import storable


class Keyboard(Lines):
    def __init__(self, conversation: Callable[[], ChatThread], commands: Mapping[str, str]) -> None:
        super().__init__()
        self._conversation = conversation
        self._completer = WordCompleter([*commands], meta_dict=commands, sentence=True)
        self._unsaved: list[str] = []  # An incognito thread's history.
        self._keys = KeyBindings()
        self._keys.add("escape", "enter")(_new_line)

    def read(self) -> str | None:
        conversation = self._conversation()
        if not conversation.incognito:
            self._unsaved.clear()
        # Read afresh for each line, so that what was forgotten, here or in another process, cannot be called back.
        session: PromptSession[str] = PromptSession(
            [("bold ansicyan", "incognito> " if conversation.incognito else "> ")],
            history=InMemoryHistory([*conversation.typed_lines(), *self._unsaved]),
            completer=self._completer,
            complete_while_typing=False,
            key_bindings=self._keys,
        )
        print()
        try:
            line = storable(session.prompt()).strip()
        except EOFError:
            return None
        except KeyboardInterrupt:
            if not session.default_buffer.text:
                notice("To leave, type /exit or press Ctrl-D.")
            return ""
        if line.lower().startswith("/forget"):
            self._unsaved.clear()
        elif line and conversation.incognito:
            self._unsaved.append(line)
        elif line:
            conversation.add_typed_line(line)
        return line

    def ask(self, question: str) -> str | None:
        *context, last = inert(question).split("\n")
        if context:
            print("\n".join(context))
        try:
            return PromptSession[str]([("bold", f"{last} ")]).prompt().strip()
        except EOFError:
            return None

    def confirm(self, question: str) -> bool:
        return (self.ask(f"{question} [y/N]") or "").lower() in YES


def _new_line(event: KeyPressEvent) -> None:
    event.current_buffer.insert_text("\n")
