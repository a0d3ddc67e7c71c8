import shutil

import pytest


@pytest.fixture
def directory(tiny_bert, tmp_path):
    """A copy of the tiny BERT that a test may modify."""
    return shutil.copytree(tiny_bert, tmp_path / "checkpoint")
