"""Reading a config with its overrides, and initializing its pipeline."""

import configparser
import json
import logging
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.training.initialize import init_nlp
from spacy.util import CONFIG_SECTION_ORDER, dict_to_dot, get_sourced_components
from thinc.api import Config, ConfigValidationError

from spacy_bert_crf.corpus.manifest import SUMMARY_FILE_NAME
from spacy_bert_crf.pipeline.component import EntityTagger
from spacy_bert_crf.training.continuing import keep_other_components, keep_tokenizer
from spacy_bert_crf.training.validation import validate_settings
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.languages import get_default_encoder
from spacy_bert_crf.util.loading import find_pipeline_directory

logger = logging.getLogger(__name__)

_ERRORS = (ConfigValidationError, configparser.Error, ValueError, KeyError, ImportError, OSError)


def read_config(path: Path, overrides: dict[str, Any], corpus: Path | None) -> Config:
    """Return the validated, uninterpolated config.

    Args:
        path: The config file.
        overrides: Values by dotted name.
        corpus: A directory written by `fetch`, which sets the data paths and the language.
    """
    if not path.is_file():
        names = ", ".join(sorted(file.stem for file in path.parent.glob("*.cfg")))
        raise UserError(f"{path}: no such config. That directory has: {names or 'none'}")
    if corpus is not None:
        overrides = _read_corpus_overrides(corpus) | overrides
    for key, value in overrides.items():
        if key.startswith("paths.") and isinstance(value, int | float):
            raise UserError(f"--{key} {value} is parsed as a number: write ./{value}")
    try:
        text = path.read_text(encoding="utf-8-sig")
        file_settings = dict_to_dot(Config().from_str(text, interpolate=False))
        overrides = _drop_hmm_overrides(file_settings, overrides)
        config = Config(section_order=CONFIG_SECTION_ORDER)
        config.from_str(text, overrides=overrides, interpolate=False).interpolate()
    except _ERRORS as error:
        raise UserError(f"{path}: cannot read this config: {str(error).strip()}") from error
    validate_settings(path, config, file_settings, overrides)
    for source in _list_sources(config):
        if not source:
            raise UserError(f"{path} continues from a trained pipeline: pass --paths.model")
        source_path = find_pipeline_directory(source) / "config.cfg"
        try:
            source_config = Config().from_disk(source_path, interpolate=False)
            config["nlp"]["lang"] = source_config["nlp"]["lang"]
            keep_tokenizer(config, source_config)
            if config.get("vars", {}).get("keep_other_components"):
                keep_other_components(config, source_config, source)
        except _ERRORS as error:
            raise UserError(f"{source_path}: damaged ({error}): copy the pipeline again") from error
    _resolve_transformer(config)
    return config


def initialize_pipeline(config: Config, path: Path, gpu_id: int) -> Language:
    """Build and initialize the pipeline of `config`. `path` names the config in errors."""
    try:
        nlp = init_nlp(config, use_gpu=gpu_id)
    except UserError:
        raise
    except _ERRORS as error:
        raise UserError(f"{path}: cannot build this pipeline: {str(error).strip()}") from error
    # spaCy ignores every other key of a sourced component.
    for name, section in get_sourced_components(config.interpolate()).items():
        pipe = nlp.get_pipe(name)
        for key in section.keys() - {"source", "component", "replace_listeners"}:
            if not (isinstance(pipe, EntityTagger) and hasattr(pipe.settings, key)):
                raise UserError(f"{path}: {name} is sourced, so its {key} cannot be set: omit it")
            setattr(pipe.settings, key, section[key])
            pipe.settings.validate()
            nlp.get_pipe_config(name)[key] = section[key]
    return nlp


def list_input_paths(config: Config, code: Path | None) -> list[Path]:
    """Return the paths of `code`, the data, the transformer and any sourced pipelines.

    Stored fingerprints depend on the order. A Hugging Face name gives a path that does not exist.
    """
    config = config.interpolate()
    paths = config.get("paths", {})
    for split in ("train", "dev"):
        if paths.get(split) and not Path(paths[split]).exists():
            raise UserError(f"{paths[split]}: no such file: check --paths.{split}")
    names = [code, *paths.values(), config.get("vars", {}).get("transformer")]
    return list(map(Path, dict.fromkeys(filter(None, [*names, *_list_sources(config)]))))


def _list_sources(config: Config) -> list[str]:
    sections = get_sourced_components(config.interpolate()).values()
    return list(dict.fromkeys(section["source"] for section in sections))


def _read_corpus_overrides(corpus: Path) -> dict[str, Any]:
    try:
        lang = json.loads((corpus / SUMMARY_FILE_NAME).read_bytes())["lang"]
    except _ERRORS as error:
        raise UserError(f"{corpus}: not a complete corpus: run `spacy-bert-crf fetch`") from error
    paths = {f"paths.{split}": str(corpus / f"{split}.spacy") for split in ("train", "dev")}
    return paths | {"nlp.lang": lang}


def _drop_hmm_overrides(settings: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """The workflow passes `epochs` and `transformer` to every config, and an HMM has neither."""
    if "spacy-bert-crf.HMM.v1" not in settings.values():
        return overrides
    unused_keys = {"vars.epochs", "vars.transformer"} - settings.keys()
    return {key: value for key, value in overrides.items() if key not in unused_keys}


def _resolve_transformer(config: Config) -> None:
    """Record the default encoder's name, so that the saved config and the fingerprint have it."""
    variables, lang = config.get("vars", {}), config["nlp"].get("lang")
    name = variables.get("transformer", "")
    if name is None:
        variables["transformer"] = get_default_encoder(lang)
    elif lang != "zh" and name == get_default_encoder("zh"):
        logger.warning(
            f"vars.transformer is {name}, but nlp.lang is {lang!r}. Set it to null to use "
            f"{get_default_encoder(lang)}"
        )
