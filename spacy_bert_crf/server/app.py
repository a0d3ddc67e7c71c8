"""The ASGI application: the API, health, metrics, OpenAPI and the page."""

from importlib.metadata import version
from importlib.resources import files

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.telemetry import TelemetryConfig
from fastapi_offline import FastAPIOffline
from jinja2 import Template
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spacy_bert_crf.server.access import authorize_request
from spacy_bert_crf.server.engine import Engine
from spacy_bert_crf.server.entities import add_entities_route
from spacy_bert_crf.server.limits import Limits

# By default FastAPI reports to any global OpenTelemetry provider, and an environment variable can
# make it install an exporter. Its logs include exception messages, which can quote a text.
_NO_TELEMETRY = TelemetryConfig(tracing=False, metrics=False, logs=False, auto_configure=False)
_POLICY = (
    "default-src 'none'; connect-src 'self'; img-src 'self' data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; script-src 'self'{0}; style-src 'self'{0}"
)
_STATIC_DIRECTORY = files("spacy_bert_crf.server") / "static"
_ASSETS = {
    "page.css": (_STATIC_DIRECTORY / "page.css", "text/css"),
    "page.js": (_STATIC_DIRECTORY / "page.js", "text/javascript"),
    "messages.js": (_STATIC_DIRECTORY / "messages.js", "text/javascript"),
    "highlight.js": (
        files("spacy_bert_crf.evaluation") / "templates/highlight.js",
        "text/javascript",
    ),
}


def create_app(engine: Engine, limits: Limits, api_key: str | None) -> FastAPI:
    """Return the application. With `api_key` None, it must listen only on a loopback address."""
    app = FastAPIOffline(
        title="spacy-bert-crf",
        version=version("spacy-bert-crf"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
        telemetry=_NO_TELEMETRY,
    )
    app.add_middleware(_SecurityHeaders)
    add_entities_route(app, engine, limits, api_key)
    template = Template((_STATIC_DIRECTORY / "index.html").read_text("utf-8"), autoescape=True)
    page = template.render(lang=engine.lang, requires_key=bool(api_key))

    @app.get("/health")
    async def get_health() -> dict[str, str]:
        """Report that the pipeline is loaded. No API key is needed."""
        return {"status": "ok"}

    @app.get("/metrics", include_in_schema=False)
    async def get_metrics(request: Request) -> Response:
        authorize_request(request.headers, api_key)
        return Response(generate_latest(engine.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def get_page() -> Response:
        return Response(page, media_type="text/html")

    @app.get("/static/{name}", include_in_schema=False)
    async def get_asset(name: str) -> Response:
        if name not in _ASSETS:
            raise HTTPException(404)
        resource, media_type = _ASSETS[name]
        return Response(resource.read_bytes(), media_type=media_type)

    if api_key:
        # FastAPI caches this dictionary.
        schemes = {"bearer": {"type": "http", "scheme": "bearer"}}
        app.openapi()["components"]["securitySchemes"] = schemes
    return app


class _SecurityHeaders:
    """Middleware that forbids a page to load from, or send to, any other host."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["X-Content-Type-Options"] = "nosniff"
                if headers.get("content-type", "").startswith("text/html"):
                    # Swagger UI starts from an inline script, and sets inline styles.
                    inline = " 'unsafe-inline'" if scope["path"] == "/docs" else ""
                    headers["Content-Security-Policy"] = _POLICY.format(inline)
            await send(message)

        await self.app(scope, receive, send_with_headers)
