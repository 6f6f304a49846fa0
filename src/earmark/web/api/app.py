"""The web applications."""

from importlib.metadata import version
from importlib.util import find_spec

from fastapi import Depends, FastAPI
from fastapi.security import HTTPBearer

from earmark.memory import Memory, database_of
from earmark.models.chat.choose import ChosenModel
from earmark.web.api import routes
from earmark.web.api.errors import EXPECTED, error_response
from earmark.web.api.key_check import KeyCheck
from earmark.web.inspector import routes as inspector

_KEYED = [Depends(HTTPBearer(auto_error=False))]  # Only so that /openapi.json says so. KeyCheck does the checking.


def rest_app(memory: Memory, *, max_body_size: int | None = None) -> FastAPI:
    """The REST API and the inspector, with no keys or model. Put it behind something that sets `request.state.user`."""
    app = FastAPI(
        title="Earmark",
        version=version("earmark"),
        docs_url=None,  # Those pages load scripts from other hosts.
        redoc_url=None,
        max_body_size=max_body_size,
        responses={"4XX": {"description": 'An error in OpenAI\'s shape: {"error": {"message": ..., "type": ...}}'}},
        exception_handlers=dict.fromkeys(EXPECTED, error_response),
        # It exports to OTEL_EXPORTER_OTLP_ENDPOINT, if that is set. Its own spans and logs could quote a user.
        telemetry={"auto_configure": True, "exclude": lambda scope: True, "metrics": False, "logs": False},
    )
    app.state.memory = memory
    app.include_router(routes.router, prefix="/v1", dependencies=_KEYED)
    app.include_router(inspector.router, dependencies=_KEYED)
    return app


def server_app(memory: Memory, chosen: ChosenModel, *, budget: int | None = None, rate: int) -> FastAPI:
    """What `earmark serve` serves."""
    from earmark.web.completions import answering
    from earmark.web.completions import routes as completions

    app = rest_app(memory)
    app.state.assistant = answering.Assistant(memory, chosen, budget)
    app.include_router(completions.router, prefix="/v1", dependencies=_KEYED)
    if find_spec("mcp"):  # An extra of its own, since it cannot be installed everywhere.
        from earmark.web.api import mcp

        app.include_router(mcp.router, dependencies=_KEYED)
    app.add_middleware(KeyCheck, database=database_of(memory), rate=rate)

    @app.get("/healthz")
    def healthz() -> dict[str, str]:
        """Whether the database answers. It needs no key."""
        with database_of(memory).backend.quick_read() as sql:
            sql.rows("SELECT 1")
        return {"status": "ok"}

    return app
