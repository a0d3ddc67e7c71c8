"""A saved pipeline's location and batch size, so that a job on Ray never loads it on the driver."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from spacy.util import load_config

from spacy_bert_crf.io.listing import list_input_files
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.fingerprint import compute_fingerprint
from spacy_bert_crf.util.loading import find_pipeline_directory


@dataclass
class SavedModel:
    """A pipeline on disk.

    Attributes:
        name: A package name or an absolute path, which loads it from any working directory.
        directory: Its directory.
        batch_size: Its `nlp.batch_size`.
    """

    name: str
    directory: Path
    batch_size: int

    @cached_property
    def fingerprint(self) -> str:
        """The hash of its files, without top-level ones such as a README."""
        paths = (file.path for file in list_input_files(self.directory, expand_archives=False))
        names = ("config.cfg", "tokenizer")
        return compute_fingerprint(
            *(path for path in paths if path.parent != self.directory or path.name in names)
        )


def find_model(model: str | Path) -> SavedModel:
    """Locate a saved or installed pipeline, and read its config."""
    directory = find_pipeline_directory(model)
    config_path = directory / "config.cfg"
    try:
        batch_size = int(load_config(config_path)["nlp"].get("batch_size", 1000))
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{config_path}: cannot read this config: {error}") from error
    name = directory.absolute() if directory == Path(model) else model
    return SavedModel(str(name), directory, batch_size)
