"""Who reads an owner's messages: a chat model, or the local path."""

import threading
from collections import OrderedDict
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING

from langchain_core.runnables import Runnable

from earmark.environment import setting
from earmark.errors import UsageError
from earmark.learning.reader import Reader
from earmark.learning.worker import Worker
from earmark.models.chat.wrappers import Model, client_of, is_small

if TYPE_CHECKING:
    from earmark.learning.local.classifier.choice import ClassifierLoader

_MOST_OWNERS = 10_000
_STAND_INS = ("earmark.testing", "langchain_core.language_models.fake")  # The modules of their classes.


def is_capable(model: object) -> bool:
    """Whether a chat model can be a learner: any but a very small one, or a fake one for tests."""
    kinds = type(client_of(model)).__mro__
    return not (is_small(model) or any(kind.__module__.startswith(_STAND_INS) for kind in kinds))


class Learners:
    """The learner of each owner in one open Memory, and the worker that runs them."""

    def __init__(self, learner: object, *, with_classifier: bool) -> None:
        """`learner` is as `Memory.open` got it. EARMARK_LEARNING overrides `with_classifier`."""
        if not (learner in ("auto", "local") or isinstance(learner, Runnable)):
            raise UsageError('learner must be a chat model, "local" or "auto"')
        if (chosen := setting("EARMARK_LEARNING").lower()) not in ("", "rules", "model"):
            raise UsageError(f'EARMARK_LEARNING must be "rules" or "model", not {chosen!r}')
        self._with_classifier = chosen == "model" if chosen else with_classifier
        self._wanted = (setting("EARMARK_LEARNER") or "auto") if learner == "auto" else learner
        self._by_owner: OrderedDict[str, Reader | None] = OrderedDict()
        self._default: Reader | None = None
        self._opened, self._lock = ExitStack(), threading.Lock()
        self.worker = Worker()

    def would_use_model(self, chat_model: object) -> bool:
        """Whether a model, and not the local path, learns from the turns that this one answers."""
        return is_capable(chat_model) if self._wanted == "auto" else self._wanted != "local"

    def offer(self, chat_model: Model, owner: str | None = None) -> None:
        """Say which model answers an owner. The latest capable one also reads for owners who have had no turn here."""
        if self._wanted != "auto":
            return
        with self._lock:
            if is_capable(chat_model) and not (self._default and self._default.model is chat_model):
                self._default = Reader(chat_model)
            if owner is not None:
                self._by_owner[owner] = self._default if is_capable(chat_model) else None
                self._by_owner.move_to_end(owner)
                if len(self._by_owner) > _MOST_OWNERS:
                    self._by_owner.popitem(last=False)

    def uses_model(self, owner: str) -> bool:
        return self.reader(owner) is not None if self._wanted == "auto" else self._wanted != "local"

    def reader(self, owner: str) -> Reader | None:
        """None is the local path. A model that the setting names is opened on first use."""
        if self._wanted in ("auto", "local"):
            return self._by_owner.get(owner, self._default)
        with self._lock:
            self._default = self._default or Reader(self._named())
            return self._default

    def _named(self) -> Model:
        if isinstance(self._wanted, Runnable):
            return self._wanted
        from earmark.models.chat.choose import open_model

        return self._opened.enter_context(open_model(str(self._wanted))).chat

    @cached_property
    def local(self) -> "ClassifierLoader":
        from earmark.learning.local.classifier.choice import ClassifierLoader

        return ClassifierLoader(wanted=self._with_classifier)

    def close(self) -> None:
        with self._opened:
            self.worker.close()
