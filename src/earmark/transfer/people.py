"""Whose chats and memories to take from files that may hold several people's."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from earmark.errors import FormatError
from earmark.lazy import cached_property
from earmark.transfer.formats import reading
from earmark.transfer.formats.records import ImportedThread, Person, Remembered, Skipped
from earmark.transfer.formats.sources import Source


class People:
    def __init__(self, sources: Sequence[Source], user: str, chosen: str | None) -> None:
        self._sources = sources
        self._user = user
        self._chosen = chosen

    def admits(self, person: Person) -> bool:
        """The chosen person, or else the only one, or else the one who has the importing user's id."""
        if person.id == (self._chosen or self._user):
            return True
        return not (self._chosen and person.id) and len(self._ids[person.product]) <= 1

    @cached_property
    def _ids(self) -> dict[str, set[str]]:
        """By product. The files are read ahead, since a second person may come last."""
        ids = defaultdict(set)
        for source in self._sources:
            with suppress(FormatError):  # The import itself reports it.
                for found in reading.read(source, lambda _: None):
                    person = found.person if isinstance(found, ImportedThread | Remembered) else None
                    if person and person.id:
                        ids[person.product].add(person.id)
                    elif not person and not isinstance(found, Skipped):
                        break  # This format names nobody.
        return ids
