"""Downloading the files of a public dataset, and verifying them."""

import logging
import threading
from concurrent.futures import Future
from http.client import HTTPException
from pathlib import Path
from typing import Any

from spacy_bert_crf.corpus.datasets import Dataset
from spacy_bert_crf.corpus.read import read_records
from spacy_bert_crf.corpus.repairs import Repairs
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.files import replace_file
from spacy_bert_crf.util.fingerprint import compute_fingerprint
from spacy_bert_crf.util.outputs import OutputKind, claim_output

logger = logging.getLogger(__name__)

MAX_DOWNLOAD_SIZE = 64 << 20
# For the name lookup, every address of the host, and the response headers together.
CONNECT_TIMEOUT_SECONDS = 8.0
READ_TIMEOUT_SECONDS = 15.0

_OUTPUT_KIND = OutputKind("a missing file", lambda path: False)


def download_missing_files(dataset: Dataset, directory: Path) -> None:
    """Verify the files of `dataset` in `directory`, and download the missing ones.

    A download gets its final name only after verification. It is not retried.
    """
    names = [*dataset.sentence_counts, *dataset.checksums]
    missing_names = [name for name in names if not (directory / name).exists()]
    for name in names:
        if name not in missing_names and (error := _verify_file(dataset, name, directory / name)):
            raise UserError(
                f"{directory / name}: this is not the published file: {error}. "
                "Rename it to download it again, or pass it as your own data with --train"
            )
    for index, name in enumerate(missing_names):
        path, url = directory / name, f"{dataset.base_url}/{name}"
        with claim_output(path, _OUTPUT_KIND), replace_file(path) as temporary_path:
            try:
                _download_file(url, temporary_path)
                error = _verify_file(dataset, name, temporary_path)
            except (OSError, HTTPException) as exception:
                error = str(exception)
            if error:
                remedies = _describe_remedies(dataset, directory, missing_names[index:])
                raise UserError(f"cannot download {url}: {error}\n{remedies}")


def _describe_remedies(dataset: Dataset, directory: Path, names: list[str]) -> str:
    files = "".join(f"  {directory / name}  from  {dataset.base_url}/{name}\n" for name in names)
    return (
        f"Get these files on another machine or from a mirror, and save them as:\n{files}"
        f"If they are elsewhere, set data_dir to the directory that contains {directory.name}/ "
        "(--vars.data_dir DIR in the workflow, --data-dir DIR for `fetch`). "
        "To download through a proxy, set HTTPS_PROXY"
    )


def _verify_file(dataset: Dataset, name: str, path: Path) -> str | None:
    """Return how `path` differs from the published file `name`, or None."""
    if expected := dataset.checksums.get(name):
        actual = compute_fingerprint(path.read_bytes())
        return None if actual == expected else f"its SHA-256 checksum is {actual}, not {expected}"
    try:
        count = len(read_records(path, lang=dataset.lang, repairs=Repairs()))
    except UserError as error:
        return str(error)
    expected_count = dataset.sentence_counts[name]
    return (
        None if count == expected_count else f"it has {count:,} sentences, not {expected_count:,}"
    )


def _open_url(url: str) -> Any:
    """`urlopen` applies its timeout to each address in turn, and none to the name lookup."""
    import urllib.request

    response: Future[Any] = Future()

    def send_request() -> None:
        try:
            response.set_result(urllib.request.urlopen(url, timeout=READ_TIMEOUT_SECONDS))
        except Exception as error:
            response.set_exception(error)

    threading.Thread(target=send_request, daemon=True).start()
    try:
        return response.result(CONNECT_TIMEOUT_SECONDS)
    except TimeoutError:
        raise TimeoutError(f"no response within {CONNECT_TIMEOUT_SECONDS:g} seconds") from None


def _download_file(url: str, path: Path) -> None:
    from tqdm import tqdm

    logger.info("downloading %s", url)
    with _open_url(url) as response, path.open("wb") as file:
        size = response.length
        # `disable=None` shows the bar only on a terminal.
        with tqdm(desc=path.name, total=size, unit="B", unit_scale=True, disable=None) as progress:
            while chunk := response.read(1 << 16):
                progress.update(file.write(chunk))
                if file.tell() > MAX_DOWNLOAD_SIZE:
                    raise OSError(f"it is over the limit of {MAX_DOWNLOAD_SIZE:,} bytes")
        if size and file.tell() < size:
            raise OSError(f"the connection closed after {file.tell():,} of {size:,} bytes")
