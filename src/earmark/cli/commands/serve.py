"""`earmark serve`: an OpenAI-compatible endpoint, a REST API and MCP, behind keys."""

import argparse
from importlib.util import find_spec

from earmark.cli.settings import add_database_option
from earmark.cli.terminal import notice
from earmark.errors import UsageError, missing_extra


def configure(parser: argparse.ArgumentParser) -> None:
    add_database_option(parser)
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    parser.add_argument("--port", type=int, default=8321, metavar="N", help="0 takes any free one (default: 8321)")
    parser.add_argument("--workers", type=int, default=1, metavar="N", help="how many processes (default: 1)")
    parser.add_argument("--model", metavar="NAME", help="as for `earmark chat` (default: EARMARK_MODEL)")
    parser.add_argument("--budget", type=int, metavar="TOKENS", help="the most input in one request to the model")
    rate = "the most requests in a minute, for each key, user and worker (default: %(default)s)"
    parser.add_argument("--rate", type=int, default=1200, metavar="N", help=rate)


def run(args: argparse.Namespace) -> int:
    try:
        from earmark.web.api.serving import Settings, serve
    except ModuleNotFoundError as error:
        raise missing_extra("serve", "earmark serve") from error

    if min(args.workers, args.rate) < 1:
        raise UsageError("--workers and --rate must be above 0")
    build_mcp = None
    if find_spec("mcp"):  # An extra of its own, since it cannot be installed everywhere.
        from earmark.mcp_server import build_server

        build_mcp = build_server
    serve(Settings(args.db, args.model, args.budget, args.rate, build_mcp), args.host, args.port, args.workers, notice)
    return 0
