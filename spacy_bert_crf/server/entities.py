"""`POST /v1/entities`."""

import asyncio
from time import perf_counter
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from starlette.requests import ClientDisconnect

from spacy_bert_crf.io.rows import Result, Row
from spacy_bert_crf.io.writers.records import create_record, to_json
from spacy_bert_crf.server import schemas
from spacy_bert_crf.server.access import authorize_request
from spacy_bert_crf.server.engine import Engine
from spacy_bert_crf.server.limits import Limits
from spacy_bert_crf.server.queue import QueueFullError
from spacy_bert_crf.server.scheduler import InferenceError, Scheduler

# nginx's code for a client that left before the response. It appears only in the metrics.
CLIENT_CLOSED_REQUEST = 499
_ERRORS = {
    401: "The API key is missing or wrong.",
    403: "The server has no API key, and the request is not local.",
    408: "The body arrived too slowly.",
    413: "The body is too large.",
    422: "The body is invalid, or has too many texts or too long a text.",
    503: "The queue is full. Retry after `Retry-After` seconds.",
}


def add_entities_route(app: FastAPI, engine: Engine, limits: Limits, api_key: str | None) -> None:
    """Add the route to `app`. It reads the body itself, so that authorization comes first."""
    request_model = schemas.create_request_model(limits)
    content = {"application/json": {"schema": request_model.model_json_schema()}}
    responses: dict[int | str, Any] = {
        status: {"model": schemas.ErrorResponse, "description": description}
        for status, description in _ERRORS.items()
    }

    @app.post(
        "/v1/entities",
        response_model=schemas.EntitiesResponse,
        responses=responses,
        openapi_extra={
            "requestBody": {"required": True, "content": content},
            "security": [{"bearer": []}] if api_key else [],
        },
    )
    async def find_entities(request: Request) -> Response:
        """Find the entities in each text, nested ones included."""
        start_time, status = perf_counter(), 500
        try:
            authorize_request(request.headers, api_key)
            texts = schemas.parse_texts(await _read_body(request, limits), request_model)
            results = await _tag_texts(request, engine.scheduler, texts) if texts else []
            records = [
                create_record(Row("", 0, text), result) for text, result in zip(texts, results)
            ]
            response = Response(to_json({"results": records}), media_type="application/json")
            status = response.status_code
            return response
        except HTTPException as error:
            status = error.status_code
            raise
        except ClientDisconnect:
            status = CLIENT_CLOSED_REQUEST
            return Response(status_code=status)
        finally:
            engine.metrics.record_request(status, perf_counter() - start_time)


async def _read_body(request: Request, limits: Limits) -> bytearray:
    body = bytearray()
    size = int(request.headers.get("content-length", 0))
    try:
        async with asyncio.timeout(limits.body_timeout):
            chunks = request.stream()
            while size <= limits.max_body_bytes:
                if (chunk := await anext(chunks, None)) is None:
                    return body
                body += chunk
                size = len(body)
    except TimeoutError:
        message = f"Body did not arrive within {limits.body_timeout:g} seconds"
        raise schemas.create_http_error(
            408, "timeout", message, "body", headers={"Connection": "close"}
        ) from None
    message = f"Body should have at most {limits.max_body_bytes} bytes"
    raise schemas.create_http_error(413, "too_large", message, "body")


async def _tag_texts(request: Request, scheduler: Scheduler, texts: list[str]) -> list[Result]:
    """Return the results of `texts`, or drop them from the queue if the client disconnects."""
    try:
        with scheduler.submit_texts(texts) as future:
            results = asyncio.wrap_future(future)
            # After the body, the only message left to receive is the disconnect.
            disconnect = asyncio.ensure_future(request.receive())
            try:
                futures: list[asyncio.Future] = [results, disconnect]
                await asyncio.wait(futures, return_when=asyncio.FIRST_COMPLETED)
                if not results.done():
                    raise ClientDisconnect
                return results.result()
            finally:
                disconnect.cancel()
                results.cancel()
    except QueueFullError as error:
        message = f"The queue is full ({error}): retry later"
        raise schemas.create_http_error(
            503, "overloaded", message, headers={"Retry-After": "1"}
        ) from None
    except InferenceError as error:
        raise schemas.create_http_error(500, "inference", f"The pipeline raised {error}") from None
