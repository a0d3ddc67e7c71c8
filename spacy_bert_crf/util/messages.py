"""Formatting user-supplied values for error messages and logs."""


def escape_control_characters(text: str) -> str:
    """Return `text` with control characters escaped, so that a terminal does not execute them."""
    return "".join(c if c.isprintable() or c == "\u3000" else ascii(c)[1:-1] for c in text)


def quote_value(value: object, limit: int = 40) -> str:
    """Return `repr(value)`, truncated to about `limit` characters."""
    quoted = repr(value)
    return quoted if len(quoted) <= limit + 2 else f"{quoted[:limit]}..."


def format_location(file: str, line: int) -> str:
    """Return `file:line`, or `file` alone if `line` is 0."""
    return escape_control_characters(f"{file}:{line}" if line else file)
