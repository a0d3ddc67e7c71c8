"""The shipped configs, and how overrides apply to them."""

import pytest
import spacy
from spacy.cli._util import debug_cli
from typer.testing import CliRunner

from configs.generate import render_configs
from spacy_bert_crf.training.config import read_config
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.languages import get_default_encoder
from tests import tiny

DEFAULT_CONFIG = tiny.CONFIGS / "bert_bilstm_crf.cfg"


def test_configs_match_the_template():
    actual = {path.name: path.read_text("utf-8") for path in tiny.CONFIGS.glob("*.cfg")}
    assert actual == render_configs(), "run `make configs`"


@pytest.mark.parametrize("lang", ["zh", "en", "de"])
def test_default_transformer_follows_the_language(lang):
    config = read_config(DEFAULT_CONFIG, {"nlp.lang": lang}, None).interpolate()
    assert config["components"]["transformer"]["model"]["name"] == get_default_encoder(lang)


def test_explicit_transformer_is_never_replaced(tmp_path):
    name = get_default_encoder("zh")
    spacy.util.load_config(DEFAULT_CONFIG, {"vars.transformer": name}).to_disk(tmp_path / "a.cfg")
    assert read_config(tmp_path / "a.cfg", {"nlp.lang": "en"}, None)["vars"]["transformer"] == name


def test_only_the_hmm_ignores_epochs_and_transformer(trained_path):
    overrides = {"vars.epochs": 4, "vars.transformer": "name"}
    assert not read_config(tiny.CONFIGS / "hmm.cfg", overrides, None).get("vars")
    overrides["paths.model"] = str(trained_path)
    with pytest.raises(UserError, match="no setting vars.transformer"):
        read_config(tiny.CONFIGS / "continue.cfg", overrides, None)


@pytest.mark.parametrize("command", ["config", "data", "model ner_crf"])
@pytest.mark.parametrize("config", sorted(tiny.CONFIGS.glob("*.cfg")), ids=lambda path: path.stem)
def test_spacy_debug_accepts_config(config, command, toy_overrides, trained_path):
    overrides = toy_overrides | {"paths.model": trained_path}
    arguments = [
        f"--{key}={value}"
        for key, value in overrides.items()
        if key in spacy.util.dict_to_dot(spacy.util.load_config(config))
    ]
    name, *component = command.split()
    result = CliRunner().invoke(debug_cli, [name, str(config), *component, *arguments])
    assert result.exit_code == 0, result.output
