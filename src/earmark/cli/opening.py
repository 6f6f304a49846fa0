"""Opening the memory that a command's flags name, or else its settings."""

import argparse
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Literal

from langchain_core.language_models import BaseChatModel

from earmark.environment import default_user, setting
from earmark.learning.choice import is_capable
from earmark.memory import Memory
from earmark.models.chat.choose import is_model_configured, open_model
from earmark.stores.location import check_exists
from earmark.user import UserMemory


@contextmanager
def open_user(args: argparse.Namespace, *, to_learn: bool = False) -> Iterator[tuple[Memory, UserMemory]]:
    """`to_learn` is for a command that was asked to learn, and so needs a model though it has no chat."""
    with ExitStack() as models:  # They close last, since the memory's learner may be calling one.
        learner = _learner(getattr(args, "model", None), models) if to_learn else "auto"
        with Memory.open(args.db, learner=learner) as memory:
            yield memory, memory.user(default_user() if args.user is None else args.user, project=args.project)


def _learner(name: str | None, models: ExitStack) -> BaseChatModel | Literal["auto", "local"]:
    """The model that is named, else EARMARK_LEARNER, else the chat's. A small one gives way to the local path."""
    if not name and setting("EARMARK_LEARNER"):
        return "auto"
    if not is_model_configured(name):
        return "local"
    model = models.enter_context(open_model(name)).chat
    return model if is_capable(model) else "local"


def open_existing(args: argparse.Namespace) -> Memory:
    """For commands on a whole database. A mistyped path must not pass for an empty database."""
    check_exists(args.db)
    return Memory.open(args.db, embeddings=None)
