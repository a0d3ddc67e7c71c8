"""Starting or joining Ray without usage statistics, uploads, a dashboard or an external port."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any
from unittest.mock import patch

from spacy_bert_crf.tagging.ray_patches import patch_ray
from spacy_bert_crf.util.errors import UserError

_ADDRESS_REMEDY = "Pass a running cluster's HOST:PORT, auto on one of its nodes, or local"


def require_ray() -> None:
    """Raise `UserError`, with the cause, unless Ray Data is installed."""
    if find_spec("ray") and find_spec("pandas"):
        return
    remedy = "pip install 'spacy-bert-crf[ray]'"
    if (version := sys.version_info[:2]) >= (3, 15):
        raise UserError(
            f"--ray cannot run: Ray has no build for Python {version[0]}.{version[1]}. "
            f"Omit --ray, or use Python 3.14 and run {remedy}"
        )
    raise UserError(f"--ray needs Ray Data: {remedy}")


@contextmanager
def connect_cluster(address: str, *, local_cpus: int | None) -> Iterator[None]:
    """Open a Ray session for the block, unless the caller has one.

    Args:
        address: A cluster's address, or `local` to start one.
        local_cpus: The CPU count of a local cluster. None uses all.
    """
    if "://" in address:
        raise UserError(f"--ray {address}: run on a node, not as a client. {_ADDRESS_REMEDY}")
    options: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    environment = {"RAY_USAGE_STATS_ENABLED": "0"}
    # Ray's core otherwise logs a spurious error for every Ray Data actor pool.
    environment["RAY_BACKEND_LOG_LEVEL"] = os.environ.get("RAY_BACKEND_LOG_LEVEL", "fatal")
    if address == "local":
        # Despite its name, this restricts Ray to loopback on every system.
        environment["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        # TPU detection would query a cloud metadata address.
        options |= {"include_dashboard": False, "num_cpus": local_cpus, "resources": {"TPU": 0}}
    with patch.dict(os.environ, environment):
        import ray

        if ray.is_initialized():
            yield
            return
        with patch_ray(is_local=address == "local"):
            try:
                try:
                    ray.init(address, **options)
                except Exception as error:  # Ray raises this base class for a startup timeout.
                    message = f"cannot use Ray at {address}: {error}. {_ADDRESS_REMEDY}"
                    raise UserError(message) from error
                yield
            finally:
                ray.shutdown()
