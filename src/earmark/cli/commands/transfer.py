"""`earmark import` and `earmark export`."""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator

from earmark.cli.answers import Lines
from earmark.cli.opening import open_user
from earmark.cli.terminal import counted, notice, one_line, progress_line, show
from earmark.memory import database_of
from earmark.stores import owners
from earmark.transfer import exporting
from earmark.transfer.importing import Import, ImportReport
from earmark.user import owner_of

_LISTED = 10  # Places, for each reason.
_SAFE_TO_STOP = " (keyword search works already; Ctrl-C stops this safely)"


def import_(args: argparse.Namespace) -> int:
    with open_user(args, to_learn=args.learn) as (memory, user):
        job = Import(database_of(memory), owner_of(user), learn=args.learn)
        may_learn = _read_and_ask(job, args)
        try:
            with progress_line(_SAFE_TO_STOP) as progress:
                learned = job.learn(progress) if may_learn else 0
            if learned:
                show(f"Learned {counted(learned, 'fact')}.")
            if not args.no_embed:
                with progress_line(_SAFE_TO_STOP) as progress:
                    job.embed(progress)
        except KeyboardInterrupt:
            notice("Everything is imported and searchable by keyword. Run this again to finish the rest.")
            return 130
    return 0


def _read_and_ask(job: Import, args: argparse.Namespace) -> bool:
    """Return whether the learner may read the messages."""
    agreed = args.yes or not (sys.stdin and sys.stdin.isatty())
    try:
        with progress_line() as progress:
            job.read(args.path, progress, args.person)
        show("\n".join(map(one_line, _lines(job.report))))
        messages, calls, tokens = job.estimate()
        if calls:
            cost = f"about {counted(calls, 'call')} and {tokens:,} input tokens"
            show(f"Learning from {counted(messages, 'message')} takes {cost}.")
        agreed = agreed or not calls or Lines().confirm("Go on?")
    finally:
        if not agreed:  # Also after a failure or Ctrl-C, or the next chat would read them unasked.
            job.leave_unread()
    if not agreed:
        show("Nothing was sent. Run this again to learn from them.")
    return agreed


def _lines(report: ImportReport) -> Iterator[str]:
    yield (
        f"Imported {counted(report.messages, 'message')}: {counted(len(report.added), 'new thread')},"
        f" {len(report.updated):,} updated, {report.unchanged:,} already here."
    )
    if report.facts or report.preferences:
        yield f"Saved {counted(report.facts, 'fact')} and {counted(report.preferences, 'preference')}."
    if report.left_out:
        yield f"Left out {counted(report.left_out, 'message')}: hidden, empty, on another branch or the program's own."
    if report.parts_left_out:
        parts = ", ".join(f"{kind} ({number:,})" for kind, number in report.parts_left_out.most_common())
        yield f"Left out parts of messages, since only what was said is kept: {parts}."
    places = defaultdict(list)
    for each in (*report.skipped, *report.unread):
        places[each.reason].append(each.place)
    for reason, each_place in places.items():
        yield from (f"Skipped {place}: {reason}." for place in each_place[:_LISTED])
        if len(each_place) > _LISTED:
            yield f"Skipped {len(each_place) - _LISTED:,} more: {reason}."


def export(args: argparse.Namespace) -> int:
    as_markdown = None if args.format is None else args.format == "markdown"
    with open_user(args) as (memory, user):
        thread_id = None if args.thread is None else user.thread(args.thread).id
        with database_of(memory).backend.read() as sql:
            has_projects = len(owners.with_projects(sql, owner_of(user))) > 1
        if not (has_projects or user.threads() or user.history()):
            notice(one_line(f"earmark: warning: user {user.id!r} has nothing saved here: check --user and --db"))
        if args.path == "-":
            exporting.to_stream(database_of(memory), owner_of(user), sys.stdout.buffer, thread_id, bool(as_markdown))
        else:
            exporting.to_file(database_of(memory), owner_of(user), args.path, thread_id, as_markdown)
            notice(one_line(f"Wrote {args.path}"))
    return 0
