"""`spacy-bert-crf serve`."""

from importlib.util import find_spec
from typing import Annotated

from typer import Argument, Option

from spacy_bert_crf.cli.options import Code, GpuId
from spacy_bert_crf.server.limits import Limits
from spacy_bert_crf.util.errors import UserError

EXTRA_MODULES = ("fastapi", "fastapi_offline", "prometheus_client", "uvicorn")


def run_serve(
    model: Annotated[str, Argument(help="A pipeline's directory or package name.")],
    host: Annotated[
        str, Option(help="Any address but loopback needs SPACY_BERT_CRF_API_KEY to be set.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    max_body_bytes: Annotated[
        int, Option(min=1, help="A larger request body gets 413.")
    ] = Limits.max_body_bytes,
    max_text_count: Annotated[
        int, Option(min=1, help="A request with more texts gets 422.")
    ] = Limits.max_text_count,
    max_text_length: Annotated[
        int, Option(min=1, help="A text with more characters gets 422.")
    ] = Limits.max_text_length,
    max_queued_requests: Annotated[
        int, Option(min=1, help="Unanswered requests in each size class. More get 503.")
    ] = Limits.max_queued_requests,
    max_queued_characters: Annotated[
        int, Option(min=1, help="Characters queued in each size class. More get 503.")
    ] = Limits.max_queued_characters,
    gpu_id: GpuId = -1,
    code: Code = None,
) -> None:
    """Serve a pipeline over HTTP, with a page to try it in a browser."""
    if missing := [name for name in EXTRA_MODULES if find_spec(name) is None]:
        raise UserError(
            f"serve needs {', '.join(missing)}: install the `serve` extra, with "
            "`pip install 'spacy-bert-crf[serve]'`, or `pip install '.[serve]'` in a checkout"
        )
    from spacy_bert_crf.server.serve import serve_model

    limits = Limits(
        max_body_bytes=max_body_bytes,
        max_text_count=max_text_count,
        max_text_length=max_text_length,
        max_queued_requests=max_queued_requests,
        max_queued_characters=max_queued_characters,
    )
    serve_model(model, host=host, port=port, limits=limits, gpu_id=gpu_id)
