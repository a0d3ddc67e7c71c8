"""Running the server until it receives SIGTERM or SIGINT."""

import logging
import os
import signal
import socket
from functools import partial
from pathlib import Path
from types import FrameType

import uvicorn
from fastapi import FastAPI

from spacy_bert_crf.server.access import API_KEY_VARIABLE, is_loopback
from spacy_bert_crf.server.app import create_app
from spacy_bert_crf.server.engine import CPU_BATCH_CHARACTERS, GPU_BATCH_CHARACTERS, start_engine
from spacy_bert_crf.server.limits import Limits
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.loading import load_pipeline

logger = logging.getLogger(__name__)

# Connections beyond those of queued requests. The total bounds the memory of partial bodies.
SPARE_CONNECTIONS = 256
# Above the 60 of common proxies, so that they do not reuse a connection as the server closes it.
KEEP_ALIVE_SECONDS = 75


def serve_model(
    model: str | Path,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    limits: Limits | None = None,
    gpu_id: int = -1,
) -> None:
    """Serve a pipeline. On SIGTERM or SIGINT, finish the requests in flight and return.

    Args:
        model: A pipeline's directory or package name.
        host: The address to listen on. Any but loopback needs `SPACY_BERT_CRF_API_KEY`.
        port: The TCP port, or 0 for any free one.
        limits: The request and queue limits. Default: `Limits()`.
        gpu_id: The GPU, or -1 for the CPU.
    """
    limits, api_key = limits or Limits(), read_api_key(host)
    load = partial(load_pipeline, model, gpu_id=gpu_id)
    batch_characters = CPU_BATCH_CHARACTERS if gpu_id < 0 else GPU_BATCH_CHARACTERS
    # Binding first reports a busy port before the slow load.
    with (
        bind_socket(host, port) as listener,
        start_engine(load, limits, batch_characters) as engine,
    ):
        connection_count = len(engine.scheduler.queues) * limits.max_queued_requests
        app = create_app(engine, limits, api_key)
        Server(app, connection_count + SPARE_CONNECTIONS).run([listener])


def read_api_key(host: str) -> str | None:
    """Return the API key from the environment. Raise `UserError` if `host` needs one."""
    api_key = os.environ.get(API_KEY_VARIABLE, "").strip()
    if not (api_key.isascii() and api_key.isprintable()):
        raise UserError(f"{API_KEY_VARIABLE} must be printable ASCII, to fit in an HTTP header")
    if not api_key and not is_loopback(host):
        raise UserError(
            f"host {host!r} is not a loopback address, so it needs an API key: set the environment "
            f"variable {API_KEY_VARIABLE} to a long random string"
        )
    return api_key or None


def bind_socket(host: str, port: int) -> socket.socket:
    """Return a TCP socket that is bound to `host` and `port`, and not yet listening."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # asyncio sets TCP_NODELAY only if the protocol is explicit. Without it, responses wait 40 ms.
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        if os.name == "posix":
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
    except (OSError, TypeError) as error:
        listener.close()
        raise UserError(f"cannot listen on host {host!r}, port {port}: {error}") from error
    return listener


class Server(uvicorn.Server):
    """Uvicorn without an access log, because a client may put text in a URL."""

    def __init__(self, app: FastAPI, max_connections: int) -> None:
        config = uvicorn.Config(
            app,
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            limit_concurrency=max_connections,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        """Start listening on `sockets`, and log their URLs."""
        await super().startup(sockets)
        for host, port, *_ in (listener.getsockname() for listener in sockets or []):
            logger.info("Serving on http://%s:%d", f"[{host}]" if ":" in host else host, port)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Begin the shutdown. Uvicorn's handler would re-raise `sig`, for a non-zero exit code."""
        self.force_exit = self.should_exit and sig == signal.SIGINT
        self.should_exit = True
