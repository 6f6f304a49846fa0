"""Runs a GGUF file in this process, behind a loopback OpenAI-compatible port that needs a random key."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from langchain_openai import ChatOpenAI
from openai import DefaultAsyncHttpxClient, DefaultHttpxClient
from pydantic import SecretStr

from earmark.errors import ModelError, missing_extra

_WINDOW = 8192
_REPLY_CAP = 512
_WAIT = 600.0
_SILENT = -1


@contextmanager
def serve(path: Path) -> Iterator[tuple[ChatOpenAI, int]]:
    """Yield a client for the model and the model's number of parameters."""
    key = secrets.token_urlsafe()
    server = _start(path, key)
    try:
        url = f"{server.listening_address}/v1"
        # trust_env is off so that a configured proxy never sees the conversation.
        with DefaultHttpxClient(trust_env=False) as client:
            meta = client.get(f"{url}/models", headers={"Authorization": f"Bearer {key}"}).json()["data"][0]["meta"]
            window = min(_WINDOW, meta["n_ctx_train"])
            reply_cap = min(_REPLY_CAP, window // 4)
            chat = ChatOpenAI(
                model=path.stem,
                base_url=url,
                api_key=SecretStr(key),
                http_client=client,
                http_async_client=DefaultAsyncHttpxClient(trust_env=False),
                openai_proxy=None,
                # A pooled connection would fail in the next asyncio.run(), and a new one to loopback is cheap.
                default_headers={"Connection": "close"},
                timeout=_WAIT,
                stream_chunk_timeout=_WAIT,
                max_retries=0,
                stream_usage=True,
                use_responses_api=False,
                temperature=0.2,
                max_completion_tokens=reply_cap,
                profile={"max_input_tokens": window - reply_cap},
            )
            yield chat, meta["n_params"]
    finally:
        del server  # The binding has no stop(): its destructor ends the threads and frees the model.


def _start(path: Path, key: str) -> Any:
    try:
        import xllamacpp
    except ImportError as error:
        raise missing_extra("local", "Running a model on this machine") from error

    params = xllamacpp.CommonParams()
    params.model.path = str(path)
    params.hostnames = ["127.0.0.1"]
    params.api_keys = [key]
    params.ui = False
    params.endpoint_slots = False
    params.verbosity = _SILENT
    params.warmup = False
    params.n_ctx = _WINDOW
    params.n_batch = params.n_ubatch = 128  # A cancelled request is noticed only between batches.
    params.cache_ram_mib = 0  # By default up to 8 GB of old prompts are kept.
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _threads()
    try:
        return xllamacpp.Server(params)
    except RuntimeError as error:
        raise ModelError(
            f"Cannot load {path}: it is damaged, too large or no GGUF chat model. Replace or delete it, then run again."
        ) from error


def _threads() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # Threads wait for each other at every layer, so one on a shared or slow core holds back all the rest.
    return usable if usable <= 4 else min(max(usable // 2, 4), 8)
