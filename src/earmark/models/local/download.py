"""Fetches one file of a model from the Hugging Face hub, resuming where an earlier try stopped.

`hf_hub_download` is not used because it starts again from zero after an interruption.
"""

import hashlib
import os
import re
from pathlib import Path

import httpx2
from huggingface_hub import get_session, get_token, hf_hub_url
from huggingface_hub.errors import OfflineModeIsEnabled
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn, TransferSpeedColumn

from earmark.errors import ModelError

_ATTEMPTS = 3
_TIMEOUT = httpx2.Timeout(300, connect=10)
_SHOW_PROGRESS_FROM = 50_000_000  # Over the embedder's size: it downloads while the terminal is in use.
_PLAIN = {"Accept-Encoding": "identity"}  # Sizes and ranges must count the file's own bytes.

# A repository's main branch moves, so Earmark's own models come from the commits that it was tested with.
_REVISIONS = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": "12fd25f77366fa6b3b4b768ec3050bf629380bac",
    "HuggingFaceTB/SmolLM2-360M-Instruct": "a10cc1512eabd3dde888204e902eca88bddb4951",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": "31b70e2e869a7173562077fd711b654946d38674",
    "Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}


def download(repo: str, name: str, folder: Path, *, named_by_user: bool = False) -> None:
    """Leave the whole file at `folder / name`. The caller holds the file's lock.

    A repository that the user named may be private or gated, so it gets their hub token. Earmark's own need none.
    """
    if (folder / name).exists():
        return
    revision = "main" if named_by_user else _REVISIONS[repo]
    url = hf_hub_url(repo, name, revision=revision, endpoint=os.environ.get("HF_ENDPOINT"))
    token = get_token() if named_by_user else None
    headers = _PLAIN | ({"Authorization": f"Bearer {token}"} if token else {})
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            _fetch(url, headers, folder / name)
            return
        except (httpx2.HTTPError, OfflineModeIsEnabled) as error:
            status = error.response.status_code if isinstance(error, httpx2.HTTPStatusError) else None
            if named_by_user and status in (401, 403, 404):
                raise ModelError(
                    f"The hub does not give out {name} from {repo} (HTTP {status}): check both names, "
                    "and set HF_TOKEN if the repository is private or gated."
                ) from error
            if attempt == _ATTEMPTS:
                reason = f"HTTP {status}" if status else type(error).__name__
                raise ModelError(
                    f"Cannot download {repo} ({reason}): check the network, and run again to resume."
                ) from error


def _fetch(url: str, headers: dict[str, str], target: Path) -> None:
    head = get_session().head(url, headers=headers, follow_redirects=True, timeout=_TIMEOUT).raise_for_status()
    # The hub gives a large file's SHA-256 on the redirect to its store. After a rename, that is not the first redirect.
    linked = (each.headers.get("x-linked-etag") for each in (*head.history, head))
    version = re.sub(r"^W/|\W", "", next(filter(None, linked), head.headers.get("etag", "")))[:80]
    size = int(head.headers.get("content-length", 0))
    part = target.with_name(f"{target.name}.{version}.part")
    part.touch()
    if not size or part.stat().st_size != size:
        _append(url, headers, part, size)
    if len(version) == 64:
        with part.open("rb") as received:
            intact = hashlib.file_digest(received, "sha256").hexdigest() == version
        if not intact:
            part.unlink()
            raise httpx2.DecodingError("The checksum differs.")
    part.replace(target)


def _append(url: str, headers: dict[str, str], part: Path, size: int) -> None:
    have = part.stat().st_size
    headers = {**headers, "Range": f"bytes={have}-"} if 0 < have < size else headers
    with get_session().stream("GET", url, headers=headers, follow_redirects=True, timeout=_TIMEOUT) as response:
        resumed = response.raise_for_status().status_code == httpx2.codes.PARTIAL_CONTENT
        columns = BarColumn(), DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn()
        bar = Progress(
            *columns, console=Console(stderr=True), redirect_stdout=False, disable=size < _SHOW_PROGRESS_FROM
        )
        task = bar.add_task(part.name, total=size, completed=have if resumed else 0)
        with part.open("ab" if resumed else "wb") as file, bar:
            for chunk in response.iter_bytes():
                bar.advance(task, file.write(chunk))
