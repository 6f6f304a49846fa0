"""A conversation that branches wherever a message was edited or a reply was tried again."""

from collections import Counter
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import NamedTuple

from langchain_core.messages import BaseMessage

from earmark.transfer.formats.blocks import entries_of
from earmark.transfer.formats.fields import Malformed
from earmark.transfer.formats.records import ImportedThread
from earmark.transfer.formats.times import times_of
from earmark.types import Json

_CYCLE = "its messages' parent links form a cycle"


class Node(NamedTuple):
    parent: str
    time: object
    message: Json


def thread_of(
    nodes: Mapping[str, Node],
    convert: Callable[[Json, Counter[str]], list[BaseMessage]],
    *,
    origin: str,
    title: str,
    fallback: datetime,
    began: object = None,
    leaf: str = "",
) -> ImportedThread:
    """The branch that ends at `leaf`, or else the newest. `convert` counts the parts that it does not keep."""
    path = branch(nodes, leaf, began, fallback)
    times = times_of([nodes[key].time for key in path], began, fallback)
    dropped: Counter[str] = Counter()
    dated = zip(path, times.each, strict=True)
    groups = [(key, time, messages) for key, time in dated if (messages := convert(nodes[key].message, dropped))]
    return ImportedThread(
        origin,
        entries_of(groups),
        name=title,
        title=title,
        left_out=sum(bool(node.message) for node in nodes.values()) - len(groups),
        parts_left_out=dropped,
        problems=[times.problem],
        misdated=times.misdated,
        undated=times.undated,
    )


def branch(nodes: Mapping[str, Node], leaf: str, began: object, fallback: datetime) -> list[str]:
    """The keys from the root to the leaf."""
    if nodes and leaf not in nodes:
        inner = {node.parent for node in nodes.values()}
        times = dict(zip(nodes, times_of([node.time for node in nodes.values()], began, fallback).each, strict=True))
        if not (leaves := [key for key in reversed(times) if key not in inner]):
            raise Malformed(_CYCLE)
        leaf = max(leaves, key=times.__getitem__)
    path: dict[str, None] = {}
    while leaf in nodes:
        if leaf in path:
            raise Malformed(_CYCLE)
        path[leaf] = None
        leaf = nodes[leaf].parent
    return list(reversed(path))
