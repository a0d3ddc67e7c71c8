import shutil

import pytest

from tests.importing.finetuning import create_tokenizer, finetune, generate_english


@pytest.fixture(scope="session")
def english_checkpoint(tmp_path_factory):
    directory = tmp_path_factory.mktemp("english")
    return finetune(directory, create_tokenizer("bert"), generate_english(40, 0))


@pytest.fixture
def directory(english_checkpoint, tmp_path):
    """A copy of the checkpoint that a test may modify."""
    return shutil.copytree(english_checkpoint, tmp_path / "checkpoint")
