"""Who may reach the inspector, and what a browser may do with its answers.

The token is the first part of every path. A cookie would be sent to every other port on this machine too.
"""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HEADERS = {
    # Trusted Types with no policy make the browser refuse innerHTML and its kin, so stored text cannot become markup.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none';"
        " form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cache-Control": "no-store",  # A cached transcript would be a copy that forgetting cannot reach.
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class TokenCheck:
    def __init__(self, app: ASGIApp, token: str, port: int, user_id: str) -> None:
        self._app, self._token, self._user_id = app, token, user_id
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        refusal = self._refusal(scope)
        app = PlainTextResponse(refusal, 403) if refusal else self._app
        await app(
            {**scope, "root_path": f"/{self._token}", "state": {"user": self._user_id}}, receive, send_with_headers
        )

    def _refusal(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        if (host := headers.get("host")) not in self._hosts:
            return "The inspector answers only at 127.0.0.1 or localhost, on its own port."
        if headers.get("origin") not in (None, f"http://{host}"):
            return "The inspector answers only its own page."
        given = scope["path"].removeprefix("/").partition("/")[0]
        if not secrets.compare_digest(given.encode(errors="replace"), self._token.encode()):
            return "Open the whole address that `earmark ui` printed. It changes at each launch."
        return None
