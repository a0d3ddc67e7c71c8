"""`spacy-bert-crf import`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spacy_bert_crf.util.messages import escape_control_characters


def run_import(
    checkpoint: Annotated[str, Argument(help="A Hugging Face model name or a directory.")],
    output: Annotated[Path, Argument(help="The directory for the pipeline.")],
    lang: Annotated[
        str | None, Option(help="The language code. Default: zh, en or xx, from the vocabulary.")
    ] = None,
    characters: Annotated[
        bool, Option("--characters", help="Label each letter and digit, not each word.")
    ] = False,
    iob1: Annotated[
        bool | None, Option(help="Whether I tags open entities. Default: detected from the model.")
    ] = None,
) -> None:
    """Convert a fine-tuned Hugging Face token classifier to a pipeline."""
    from spacy_bert_crf.importing.checkpoint import META_KEY, import_checkpoint

    nlp = import_checkpoint(checkpoint, output, lang=lang, characters=characters, iob1=iob1)
    labels, details = ", ".join(nlp.pipe_labels["ner_crf"]), nlp.meta[META_KEY]
    print(
        f"{output}: labels {escape_control_characters(labels)}; scheme {details['scheme']}; "
        f"lang {nlp.lang}; segmentation {details['segmentation']}"
    )
