"""The workflow's first step: train, dev and test splits from a user's files or a named dataset."""

import json
import logging
from itertools import combinations
from pathlib import Path
from typing import Any

from spacy_bert_crf.corpus import manifest
from spacy_bert_crf.corpus.convert import format_counts
from spacy_bert_crf.corpus.datasets import DATASETS
from spacy_bert_crf.corpus.discovery import list_input_paths
from spacy_bert_crf.corpus.download import download_missing_files
from spacy_bert_crf.corpus.language import read_with_language
from spacy_bert_crf.corpus.repairs import Repairs
from spacy_bert_crf.corpus.splits import SPLITS, complete_splits, find_shared_texts
from spacy_bert_crf.schemes.record import Record
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.files import replace_directory, write_json
from spacy_bert_crf.util.languages import get_default_encoder
from spacy_bert_crf.util.messages import quote_value
from spacy_bert_crf.util.outputs import claim_output, validate_output_path

logger = logging.getLogger(__name__)

_SAMPLE_DIRECTORY = Path("assets/sample")


def fetch_corpus(
    output: Path,
    *,
    dataset: str = "sample",
    data_dir: Path = Path("data"),
    files: dict[str, Path] | None = None,
    lang: str | None = None,
    **read_options: Any,
) -> dict[str, Any]:
    """Write the three splits and `corpus.json` to `output` atomically, and return the latter.

    Args:
        output: The corpus directory.
        dataset: "sample" or a name in `DATASETS`. It is ignored if `files` has a train split.
        data_dir: Contains a directory for each dataset. Missing files are downloaded.
        files: The user's own data, by split.
        lang: A language code. None takes the dataset's, or detects it from the train split.
        read_options: Keyword arguments of `read_records`, which apply to `files`.
    """
    paths = dict(files or {})
    options = dict.fromkeys(paths, {key: value for key, value in read_options.items() if value})
    summary_path = output / manifest.SUMMARY_FILE_NAME
    is_public = dataset in ("sample", *DATASETS)
    if dataset == output.name and is_public and "train" in paths:
        raise UserError(
            f"{output}: the next run on dataset {quote_value(dataset)} would replace your corpus "
            "and models. Choose another name, in the workflow with --vars.dataset mine"
        )
    if dataset == output.name and not (is_public or paths or lang) and summary_path.exists():
        logger.info("%s: unchanged. To rebuild it, pass --vars.train", output)
        return json.loads(summary_path.read_bytes())
    if "train" not in paths:
        validate_output_path(output, manifest.CORPUS_OUTPUT, [data_dir / dataset])
        dataset_paths, dataset_lang = _locate_dataset(dataset, data_dir)
        paths, lang = dataset_paths | paths, lang or dataset_lang
    fingerprint = manifest.fingerprint_inputs(paths, {"lang": lang, **options})
    if manifest.is_up_to_date(output, fingerprint):
        logger.info("%s: up to date", output)
        return json.loads(summary_path.read_bytes())
    input_paths = [item for path in paths.values() for item in list_input_paths(path)]
    with claim_output(output, manifest.CORPUS_OUTPUT, input_paths):
        splits = {}
        for split in filter(paths.__contains__, SPLITS):
            splits[split], lang, repairs = read_with_language(
                paths[split], lang, **options.get(split, {})
            )
            repairs.log_summary()
        return _write_corpus(output, complete_splits(splits), str(lang), fingerprint)


def _locate_dataset(name: str, data_dir: Path) -> tuple[dict[str, Path], str]:
    """Return the path of each split, downloaded if it is missing, and the language."""
    if name == "sample":
        return {split: _SAMPLE_DIRECTORY / f"{split}.jsonl" for split in SPLITS}, "zh"
    if name not in DATASETS:
        raise UserError(
            f"unknown dataset {quote_value(name)}: use one of sample, {', '.join(DATASETS)}, "
            "or pass your own file as --train, which in the workflow is --vars.train"
        )
    dataset = DATASETS[name]
    logger.info("%s: by %s. Licence: %s", name, dataset.credit, dataset.license)
    download_missing_files(dataset, data_dir / name)
    return {split: data_dir / name / file for split, file in dataset.splits.items()}, dataset.lang


def _write_corpus(
    output: Path, splits: dict[str, list[Record]], lang: str, fingerprint: str
) -> dict[str, Any]:
    from spacy_bert_crf.corpus.write import create_blank_pipeline, write_records

    nlp, repairs = create_blank_pipeline(lang), Repairs()
    for first, second in combinations(SPLITS, 2):
        for record in find_shared_texts(splits[second], splits[first]):
            repairs.add(f"{second} texts also in {first}, left as given", record.file, record.line)
    sizes = {split: len(splits[split]) for split in SPLITS}
    summary = {"lang": lang, "transformer": get_default_encoder(lang), "sentences": sizes}
    with replace_directory(output) as directory:
        for split in SPLITS:
            # Locations in train or dev would make a renamed input file restart training.
            path = directory / f"{split}.spacy"
            write_records(splits[split], path, nlp, repairs, store_locations=split == "test")
        write_json(directory / manifest.SUMMARY_FILE_NAME, summary)
        manifest.write_manifest(directory, fingerprint)
    repairs.log_summary()
    for split in SPLITS:
        logger.info("%s: %s", split, format_counts(splits[split]))
    return summary
