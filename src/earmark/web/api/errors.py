"""Every error leaves in OpenAI's shape, so that its clients can show it."""

import json
import logging
import traceback

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from earmark.errors import AccessError, BusyError, EarmarkError, ModelError, NotFoundError, StorageError
from earmark.types import Json

EXPECTED = (EarmarkError, HTTPException, RequestValidationError)
_STATUSES = {NotFoundError: 404, BusyError: 409, ModelError: 502, StorageError: 503}
_TYPES = {401: "authentication_error", 404: "not_found_error", 409: "conflict_error", 429: "rate_limit_error"}


def described(error: Exception) -> tuple[int, Json]:
    """The status and the body."""
    if isinstance(error, HTTPException):
        status, text = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        first = error.errors()[0]
        status, text = 400, f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        if isinstance(error.body, bytes):
            text = "the body must be JSON: send the header Content-Type: application/json"
    elif isinstance(error, AccessError):  # Whose it is, is not the caller's business.
        status, text = 404, "you have no such thread here, and cannot use its id: check the project, or use another id"
    elif isinstance(error, EarmarkError):
        status, text = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 400), str(error)
    else:
        # The error's own message could quote a user.
        frames = "".join(traceback.format_tb(error.__traceback__))
        logging.getLogger("earmark").error("a request failed with %s\n%s", type(error).__name__, frames)
        status, text = 500, "the server failed: its log says where"
    kind = _TYPES.get(status, "server_error" if status >= 500 else "invalid_request_error")
    return status, {"error": {"message": text, "type": kind, "param": None, "code": None}}


async def error_response(_: Request, error: Exception) -> Response:
    """The model's client has retried already, so only a caller that came too fast is invited to try again."""
    status, body = described(error)
    headers = {"x-should-retry": str(status == 429).lower(), **(getattr(error, "headers", None) or {})}
    return Response(json.dumps(body), status, headers, "application/json")
