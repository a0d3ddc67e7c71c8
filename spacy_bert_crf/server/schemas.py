"""The bodies of requests and responses, and request parsing whose errors never quote a text."""

import json
from typing import Annotated

from fastapi import HTTPException
from pydantic import BaseModel, Field, ValidationError, create_model

from spacy_bert_crf.server.limits import Limits

MAX_ERROR_COUNT = 10
_MESSAGES = {
    "string_unicode": "Text has a lone surrogate (U+D800 to U+DFFF): send valid Unicode",
    "extra_forbidden": "Body has a field other than 'texts'",
    "model_type": 'Body should be a JSON object: {"texts": ["..."]}',
}


class Entity(BaseModel):
    """An entity. Offsets count Unicode code points, and `end` is exclusive."""

    start: int
    end: int
    label: str
    text: str
    confidence: float | None


class TextResult(BaseModel):
    """A text and its entities, outer before inner."""

    text: str
    ents: list[Entity]
    error: str = Field("", description="Present only if the pipeline failed on this text.")


class EntitiesResponse(BaseModel):
    """One result for each text, in order."""

    results: list[TextResult]


class ErrorDetail(BaseModel):
    """One error. `loc` is the path of the field, such as `["body", "texts", 3]`."""

    loc: list[str | int]
    msg: str
    type: str


class ErrorResponse(BaseModel):
    """The body of every 4xx and 5xx response of `/v1/entities`."""

    detail: list[ErrorDetail]


def create_http_error(
    status: int, kind: str, message: str, *loc: str, headers: dict[str, str] | None = None
) -> HTTPException:
    """Return the exception for an `ErrorResponse` with one error, whose `type` is `kind`."""
    return HTTPException(status, [{"loc": loc, "msg": message, "type": kind}], headers)


def create_request_model(limits: Limits) -> type[BaseModel]:
    """Return the model of a request body, with the text count and length of `limits`."""
    text = Annotated[str, Field(max_length=limits.max_text_length)]
    field = Field(max_length=limits.max_text_count, examples=[["张三在北京大学工作。"]])
    return create_model(
        "EntitiesRequest",
        __config__={"extra": "forbid"},
        texts=(list[text], field),  # type: ignore[valid-type]
    )


def parse_texts(body: bytes | bytearray, model: type[BaseModel]) -> list[str]:
    """Return the texts of the JSON `body`, or raise an `HTTPException` with status 422."""
    try:
        # Pydantic's parser would reject a lone surrogate without naming its field.
        return dict(model.model_validate(json.loads(body)))["texts"]
    except ValidationError as error:
        details = [
            {
                # The name of an unknown field is user data too.
                "loc": ["body", *(() if item["type"] == "extra_forbidden" else item["loc"])],
                "msg": _MESSAGES.get(item["type"], item["msg"]),
                "type": item["type"],
            }
            for item in error.errors(include_url=False, include_input=False)[:MAX_ERROR_COUNT]
        ]
        raise HTTPException(422, details) from None
    except json.JSONDecodeError as error:
        message = f"Body is not valid JSON: {error}"
    except UnicodeDecodeError as error:
        message = f"Body is not valid UTF-8 at byte {error.start}"
    except RecursionError, ValueError:
        message = "Body has JSON that is nested too deeply, or a number with too many digits"
    raise create_http_error(422, "json_invalid", message, "body")
