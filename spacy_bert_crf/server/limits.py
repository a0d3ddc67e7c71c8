"""The server's limits. The command line imports this module, so it must import no library."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Limits past which a request is refused at once.

    Attributes:
        max_body_bytes: The size of a request body (413).
        max_text_count: The number of texts in a request (422).
        max_text_length: The number of characters in a text (422).
        max_queued_requests: The unanswered requests in each size class (503).
        max_queued_characters: The characters of those requests (503). A request that finds its
            queue empty is always admitted.
        body_timeout: The seconds that a client has to send a request body (408).
    """

    max_body_bytes: int = 1 << 20
    max_text_count: int = 1000
    max_text_length: int = 100_000
    max_queued_requests: int = 256
    max_queued_characters: int = 500_000
    body_timeout: float = 30.0
