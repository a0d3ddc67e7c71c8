"""Locating a Hugging Face checkpoint on disk, and failing fast if it cannot be downloaded."""

import os
from pathlib import Path

from huggingface_hub import (
    constants,
    get_session,
    hf_hub_url,
    try_to_load_from_cache,
)
from huggingface_hub.utils import HFValidationError, build_hf_headers, validate_repo_id

from spacy_bert_crf.util.errors import UserError

CHECKPOINT_REMEDY = (
    "Pass a Hugging Face name such as google-bert/bert-base-chinese, or a directory written by "
    "save_pretrained"
)
DOWNLOAD_REMEDY = (
    "If the Hugging Face Hub is unreachable, set HF_ENDPOINT to a mirror such as "
    "https://hf-mirror.com, or download the model from ModelScope and pass its directory"
)
_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")


def find_checkpoint_directory(name: str) -> Path | None:
    """Return the directory `name`, or the cached snapshot of the model `name` if there is one."""
    if name and os.path.isdir(directory := os.path.expanduser(name)):
        return Path(directory)
    try:
        validate_repo_id(name)
    except HFValidationError:
        raise UserError(f"checkpoint {name!r}: no such directory. {CHECKPOINT_REMEDY}") from None
    config_path = try_to_load_from_cache(name, "config.json")
    return Path(config_path).parent if isinstance(config_path, str) else None


def prepare_download(name: str) -> None:
    """Turn telemetry off, and raise `UserError` unless the hub serves the model `name`.

    transformers retries each of a dozen files for a minute or more. These requests are not
    retried, and each waits for `HF_HUB_ETAG_TIMEOUT` seconds, by default 10.
    """
    constants.HF_HUB_DISABLE_TELEMETRY = True
    # Otherwise transformers asks a web service to convert a pytorch_model.bin.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    failure = f"cannot download checkpoint {name!r} from {constants.ENDPOINT}"
    try:
        status = _request_status(name, "config.json")
        if status == 200:
            # Weights redirect to a storage host, which a firewall may block separately.
            statuses = (_request_status(name, filename) for filename in _WEIGHT_FILES)
            weights_status = next((code for code in statuses if code != 404), 404)
            status = weights_status if weights_status >= 500 else status
    except Exception as error:
        raise UserError(f"{failure}: {type(error).__name__}: {error}\n{DOWNLOAD_REMEDY}") from error
    if status in {401, 403, 404}:
        raise UserError(
            f"{failure}: HTTP {status}, and there is no such directory. Check the name, and set "
            f"HF_TOKEN for a private model.\n{DOWNLOAD_REMEDY}"
        )
    if status != 200:
        raise UserError(f"{failure}: HTTP {status}\n{DOWNLOAD_REMEDY}")


def _request_status(name: str, filename: str) -> int:
    response = get_session().head(
        hf_hub_url(name, filename),
        headers=build_hf_headers(),
        timeout=constants.HF_HUB_ETAG_TIMEOUT,
        follow_redirects=True,
    )
    return response.status_code
