"""Reading the current folder's `.env`, for the command and Studio.

It may have come with someone else's folder. So only settings that are known to be safe are taken from it, unless the
user's own environment names it in EARMARK_ENV_FILE.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from earmark.environment import setting
from earmark.errors import UsageError
from earmark.models.chat.providers import PROVIDERS

_CHOICES = re.compile(r"EARMARK_(USER|MODEL|LEARNER|EMBEDDINGS|LEARNING)|OPENAI_API_VERSION|AWS_REGION")
_CREDENTIAL = re.compile(r"\w+_(KEY|KEY_ID|TOKEN|TOKEN_BEDROCK|SECRET|PASSWORD)", re.ASCII)
_ELSEWHERE = re.compile(r"://|^\s*[/\\]{2}")  # A URL, or a network share.
_KEYS = {key for provider in PROVIDERS.values() for key in provider.keys}
_KEYS_BY_ADDRESS = {each.address: each.keys for each in PROVIDERS.values() if each.address not in ("", "AWS_REGION")}
_ADVICE = 'if the file is yours, trust it with: export EARMARK_ENV_FILE="$PWD/.env"'


def load_env_file() -> None:
    """The environment wins over the file."""
    from dotenv import dotenv_values

    trusted = setting("EARMARK_ENV_FILE")
    if trusted and not Path(trusted).expanduser().exists():
        raise UsageError(f"EARMARK_ENV_FILE names {trusted}, which does not exist: correct it, or unset it")
    try:
        read = dotenv_values(Path(trusted or ".env").expanduser(), interpolate=bool(trusted), encoding="utf-8-sig")
        written = {name: value for name, value in read.items() if value and value.strip()}
        new = {name: value for name, value in written.items() if name not in os.environ}
        os.environ.update(new if trusted else _safe(new, written))
    except UsageError:
        raise
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {trusted or '.env'} ({error}): make it readable UTF-8 text") from error


def _safe(new: dict[str, str], written: dict[str, str]) -> dict[str, str]:
    """An unsafe setting of Earmark's or of a provider's is an error: without it, the run would go somewhere else."""
    cloned = bool(new) and _is_in_git()
    unsafe = {name: reason for name in new if (reason := _objection(name, written, cloned=cloned))}
    for name, reason in unsafe.items():
        if name.startswith("EARMARK_") or name in _KEYS or name in _KEYS_BY_ADDRESS:
            raise UsageError(f"./.env may not set {name!r}, since {reason}: {_ADVICE}")
    if unsafe:
        print(f"earmark: left out {', '.join(map(repr, unsafe))} from ./.env: {_ADVICE}", file=sys.stderr)
    return {name: value for name, value in new.items() if name not in unsafe}


def _objection(name: str, written: dict[str, str], *, cloned: bool) -> str | None:
    value = written[name].strip()
    own_keys = {key for key in _KEYS if key in os.environ and os.environ[key] != written.get(key)}
    if "${" in value:
        return "it would read another variable"
    if name == "EARMARK_LEARNER" and value != "local" and own_keys and written.keys() & _KEYS_BY_ADDRESS:
        return "you would chat with your own model while the file's server read your messages"
    if _CHOICES.fullmatch(name):
        return None
    if cloned:
        return "the file came with this Git repository"
    if keys := _KEYS_BY_ADDRESS.get(name):
        # Without its usual key, a client may fall back on another provider's.
        if own_keys.intersection(keys) or (own_keys and keys[0] not in written):
            return "that server would get the key from your own environment"
        return None if written.keys() & keys else f"it names a server for your memory, and no {keys[0]} of its own"
    if _CREDENTIAL.fullmatch(name) or (name == "EARMARK_DB" and not _ELSEWHERE.search(value)):
        return None
    return "that can run code or send your memory elsewhere"


def _is_in_git() -> bool:
    """A repository's own settings can name a program as its file monitor, so that is turned off."""
    command = ["-c", "core.fsmonitor=", "ls-files", "--", ":(icase).env"]
    return bool((git := shutil.which("git")) and subprocess.run([git, *command], capture_output=True).stdout)
