"""Who may call the server: the holder of the API key or, without one, only local clients."""

import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from spacy_bert_crf.server.schemas import create_http_error

API_KEY_VARIABLE = "SPACY_BERT_CRF_API_KEY"


def is_loopback(host: str) -> bool:
    """Return whether `host` is `localhost` or a loopback address. No name is resolved."""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def authorize_request(headers: Headers, api_key: str | None) -> None:
    """Raise an `HTTPException` unless a request with `headers` may use the server.

    Without `api_key` the server listens on loopback, which any web page can reach through its
    visitor's browser: by a cross-origin POST, or by rebinding its own DNS name to 127.0.0.1.
    """
    if api_key:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        is_equal = secrets.compare_digest(token.strip().encode(), api_key.encode())
        if scheme.lower() != "bearer" or not is_equal:
            message = "The API key is missing or wrong: send 'Authorization: Bearer KEY'"
            challenge = {"WWW-Authenticate": "Bearer"}
            raise create_http_error(
                401, "unauthorized", message, "header", "authorization", headers=challenge
            )
        return
    host = headers.get("host", "")
    if not is_loopback(_parse_hostname(host)):
        message = f"Host is not a loopback address: to serve other names, set {API_KEY_VARIABLE}"
        raise create_http_error(403, "forbidden", message, "header", "host")
    if "origin" in headers and headers["origin"].partition("://")[2] != host:
        message = "Cross-origin requests are refused"
        raise create_http_error(403, "forbidden", message, "header", "origin")


def _parse_hostname(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
