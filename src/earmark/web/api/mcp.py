"""MCP over HTTP. It keeps no sessions, so any worker can answer any request."""

from fastapi import APIRouter, Request, Response
from mcp.server.transport_security import TransportSecuritySettings
from starlette.types import Receive, Scope, Send

from earmark.mcp_server import build_server
from earmark.web.api.users import User

router = APIRouter()
_ANY_HOST = TransportSecuritySettings(enable_dns_rebinding_protection=False)  # A page that rebinds has no key.


@router.post("/mcp", operation_id="mcp")
def mcp(request: Request, user: User, project: str | None = None) -> Response:
    """The tools of `earmark mcp`, over MCP's Streamable HTTP."""
    server = build_server(request.app.state.memory, user.id, project=project)
    server.streamable_http_app(stateless_http=True, json_response=True, transport_security=_ANY_HOST)

    class Handover(Response):
        async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
            async with server.session_manager.run():
                await server.session_manager.handle_request(scope, receive, send)

    return Handover()
