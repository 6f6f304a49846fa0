"""Counts the pages of a PDF that a message carries, since providers bill by the page."""

import base64
import io
import re
from collections.abc import Mapping

from earmark.text.remembering import remembered

_ENCODED = re.compile(r"(?:data:[^,]{0,200},)?(?=JVBER)")  # "%PDF" in base64, alone or in a data URL.


def pages_in(part: object) -> int:
    """`part` is a content block in any provider's form. It has 0 pages unless it holds a PDF itself."""
    if isinstance(part, Mapping):
        return sum(map(pages_in, part.values()))
    if not ((isinstance(part, str) and _ENCODED.match(part)) or (isinstance(part, bytes) and part.startswith(b"%PDF"))):
        return 0
    return _read(part)


@remembered
def _read(file: str | bytes) -> int:
    from pypdf import PdfReader

    try:
        content = file if isinstance(file, bytes) else base64.b64decode(file.rpartition(",")[2])
        return len(PdfReader(io.BytesIO(content)).pages)
    except Exception:  # A damaged or locked file can raise anything. It is for the provider to refuse.
        return 1
