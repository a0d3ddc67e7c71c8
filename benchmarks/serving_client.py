"""Starting a server on loopback, and a minimal HTTP client that leaves it the CPU."""

import asyncio
import json
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from spacy_bert_crf.server.access import API_KEY_VARIABLE

HOST = "127.0.0.1"
_CONTENT_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


@contextmanager
def start_server(module: str, *arguments: object) -> Iterator[tuple[int, int]]:
    """Run `python -m module arguments --port PORT`, and yield the port and the process id."""
    with socket.create_server((HOST, 0)) as reservation:
        port = reservation.getsockname()[1]
    command = [sys.executable, "-m", module, *map(str, arguments), "--port", str(port)]
    with subprocess.Popen(command, env=os.environ | {API_KEY_VARIABLE: ""}) as process:
        try:
            while not _is_listening(port):
                if process.poll() is not None:
                    sys.exit(f"error: {module} exited with status {process.returncode}")
                time.sleep(0.2)
            yield port, process.pid
        finally:
            process.terminate()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def encode_texts(*texts: str) -> bytes:
    """Return the request body for `texts`."""
    return json.dumps({"texts": texts}, ensure_ascii=False).encode()


class Client:
    """One keep-alive connection, which opens on the first request."""

    def __init__(self, port: int, path: str = "/v1/entities") -> None:
        self._port = port
        self._head = (
            f"POST {path} HTTP/1.1\r\nHost: {HOST}\r\nContent-Type: application/json\r\n"
            "Content-Length: %d\r\n\r\n"
        ).encode()
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def post_body(self, body: bytes) -> tuple[int, bytes]:
        """Return the status and the body of the response to `body`."""
        self._streams = self._streams or await asyncio.open_connection(HOST, self._port)
        reader, writer = self._streams
        writer.write(self._head % len(body) + body)
        head = await reader.readuntil(b"\r\n\r\n")
        return int(head[9:12]), await reader.readexactly(int(_CONTENT_LENGTH.search(head)[1]))

    def close(self) -> None:
        """Close the connection. The next request opens another."""
        if self._streams:
            self._streams[1].close()
        self._streams = None
