"""Choosing the excerpts that a request or a tool result quotes."""

from collections.abc import Sequence
from datetime import tzinfo

from earmark.context import prompt
from earmark.types import Excerpt


def fitting_excerpts(
    heading: str, excerpts: Sequence[Excerpt], tokens: int, zone: tzinfo, *, shown: str = ""
) -> list[Excerpt]:
    """Those that fit in a section, in order, without any whose words are in the text that is `shown` already."""
    seen = _words(shown)
    lines = {prompt.quotation(each, zone): each for each in excerpts if not (shown and _words(each.text) in seen)}
    return [lines[line] for line in prompt.within(heading, lines, tokens)]


def _words(text: str) -> str:
    """Without the marks that quote a line, and with one space between words."""
    return f" {' '.join(word for word in text.split() if word != '>')} "


def quoted(heading: str, excerpts: Sequence[Excerpt], zone: tzinfo) -> str:
    return prompt.section(heading, [prompt.quotation(each, zone) for each in excerpts])


def in_time_order(excerpts: Sequence[Excerpt]) -> list[Excerpt]:
    return sorted(excerpts, key=lambda each: (each.time, each.role != "user", each.start))
