"""What Earmark says on the `earmark` logger: ids and counts, and never what anyone said."""

import logging
from typing import Literal

from earmark.access import project_of, shared_name_of, user_of

Event = Literal[
    "cut", "summary", "recall", "learn", "save", "remove", "undo", "forget", "delete", "erase", "prune", "import"
]

_logger = logging.getLogger("earmark")


def event(name: Event, owner: str | None, thread_id: str | None = None, **counts: int | str | None) -> None:
    """Pass only ids, counts and fixed words. The record's `earmark` attribute has the same fields as a dict."""
    if not _logger.isEnabledFor(logging.INFO):
        return
    shared = shared_name_of(owner or "")
    whose = {"shared": shared} if shared else {"user": user_of(owner), "project": project_of(owner)} if owner else {}
    fields = {key: each for key, each in (whose | {"thread": thread_id} | counts).items() if each is not None}
    words = " ".join(f"{key}={each!r}" for key, each in fields.items())  # repr keeps an id on one line.
    _logger.info("%s %s", name, words, extra={"earmark": {"event": name, **fields}}, stacklevel=2)
