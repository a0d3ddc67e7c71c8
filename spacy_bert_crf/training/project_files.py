"""The files of a new project. `setup.py` imports this before any dependency is installed."""

from pathlib import Path

_PATTERNS = ("project.yml", "configs/*.cfg", "assets/sample/*")


def list_template_files(root: Path) -> list[Path]:
    """Return the project files under `root`, relative to it."""
    return [path.relative_to(root) for pattern in _PATTERNS for path in sorted(root.glob(pattern))]
