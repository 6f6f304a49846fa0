"""How many tokens a model takes: the budget, unless the model is known or found to take fewer."""

import hashlib
from datetime import timedelta

from earmark.context.budget import ceiling, shrunk
from earmark.database import Database
from earmark.models.chat.wrappers import client_of
from earmark.stores import settings

# A server may be restarted with a larger window, so a limit that was learned from an error lapses.
_LEARNED_FOR = timedelta(days=1)
_IDENTITY = ("model_name", "model", "model_id", "deployment_name", "openai_api_base", "base_url", "azure_endpoint")


class Limit:
    def __init__(self, database: Database, model: object, tokens: int | None, floor: int) -> None:
        """No limit under `floor` is learned, since no request could meet it."""
        self._database = database
        self._floor = floor
        model = client_of(model)
        known = (getattr(model, "profile", None) or {}).get("max_input_tokens")
        self.ceiling = ceiling(tokens, known)
        names = (getattr(model, field, None) for field in _IDENTITY)
        identity = "|".join([type(model).__name__, *(name for name in names if isinstance(name, str))])
        # Hashed, since a URL may hold a password.
        self.model_key = f"limit:{hashlib.sha256(identity.encode()).hexdigest()[:16]}"

    def current(self) -> int:
        with self._database.backend.quick_read() as sql:
            learned = settings.get(sql, self.model_key)
        if learned and self._database.now().timestamp() < learned["until"]:
            return min(self.ceiling, max(self._floor, int(learned["tokens"])))
        return self.ceiling

    def lower(self, sent: int, stated_window: int, *, floor: int = 0, attachments: bool = False) -> int | None:
        """A lower limit to try after the provider refused `sent` tokens, or None if there is none.

        It is remembered, unless the fault lay in this request's count: an attachment can cost any number of tokens.
        """
        tokens = max(floor, self._floor, shrunk(sent, stated_window))
        if tokens >= sent:
            return None
        miscounted = stated_window > 2 * sent if stated_window else attachments
        if not miscounted:
            tokens = min(tokens, self.current())
            with self._database.backend.write() as sql:
                until = self._database.now() + _LEARNED_FOR
                settings.put(sql, self.model_key, {"tokens": tokens, "until": until.timestamp()})
        return tokens
