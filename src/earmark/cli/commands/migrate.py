"""`earmark migrate`"""

import argparse

from earmark.cli.terminal import notice, one_line


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--db", metavar="PATH", help="the SQLite file, which is kept (default: EARMARK_DB)")
    parser.add_argument("--to", metavar="URL", required=True, help="the postgresql:// URL of an empty database")


def run(args: argparse.Namespace) -> int:
    from earmark.stores.location import move_to_postgres

    counts, left = move_to_postgres(args.db, args.to)
    for table, count in counts.items():
        print(f"{count:>12,}  {table}")
    if left:
        notice(one_line(f"earmark: warning: these tables are not Earmark's, and were not moved: {', '.join(left)}"))
    print("Every count matches the file's. Set EARMARK_DB to the URL to use the new database.")
    return 0
