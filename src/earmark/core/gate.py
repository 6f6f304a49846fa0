"""The check between the model's `remember` call and the user's memory."""

from collections.abc import Iterable

from earmark.core.errors import UsageError
from earmark.core.secrets import holds_secret


def check_remember(text: str, quote: str, user_messages: Iterable[tuple[str, str]]) -> str:
    if holds_secret(text) or holds_secret(quote):
        raise UsageError("Not saved: this looks like a secret.")
    for message_id, message in user_messages:
        if quote.strip() and quote.casefold() in message.casefold():
            return message_id
    raise UsageError("Not saved: the user did not write that quote. Copy their exact words.")
