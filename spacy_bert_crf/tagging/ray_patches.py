"""All uses of Ray's private names, for settings that have no public equivalent."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

_UV_HOOK = "RAY_ENABLE_UV_RUN_RUNTIME_ENV"


@contextmanager
def patch_ray(*, is_local: bool) -> Iterator[None]:
    """Disable Ray's uploads and, if `is_local`, its external ports and metadata queries.

    The two constants have environment variables, but Ray reads those on import, which the caller
    may have done already. If Ray renames a patched name, this raises before Ray starts.
    """
    with ExitStack() as stack:
        if _UV_HOOK not in os.environ:
            # Under `uv run`, Ray would copy the working directory, data included, to every node.
            stack.enter_context(patch(f"ray._private.ray_constants.{_UV_HOOK}", False))
        if is_local:
            stack.enter_context(patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
            # With the dashboard and usage statistics off, this server's only work is to query the
            # cloud providers' metadata addresses. No option disables it.
            stack.enter_context(patch("ray._private.node.Node.start_api_server"))
        yield
