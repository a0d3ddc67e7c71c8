"""The workflow and the commands around training, as users run them."""

import json
import os
import subprocess
import sys
import zipfile
from importlib.metadata import version

import pytest
import spacy
import weasel
from typer.testing import CliRunner

from spacy_bert_crf.cli import app
from spacy_bert_crf.training import weasel_plugin  # noqa: F401
from spacy_bert_crf.training.project import init_project
from spacy_bert_crf.training.systems import compare_systems
from spacy_bert_crf.training.wheel import package_pipeline
from spacy_bert_crf.util.errors import UserError
from tests import tiny

SPECIAL_NAME = "我的 $data's" + ("" if os.name == "nt" else ' \\n"')


def test_workflow_runs_then_skips_then_compares(tmp_path, monkeypatch):
    init_project(tmp_path)
    config_path = tmp_path / "configs/bert_bilstm_crf.cfg"
    overrides = tiny.FAST_OVERRIDES | {"vars.min_steps": 1}
    spacy.util.load_config(config_path, overrides).to_disk(config_path, interpolate=False)
    tiny.write_jsonl(tmp_path / f"{SPECIAL_NAME}.jsonl", tiny.generate_sentences(200, 0))
    transformer = tiny.save_encoder(tmp_path / SPECIAL_NAME)

    variables = ["--vars.train", f"{SPECIAL_NAME}.jsonl", "--vars.dataset", "my $data"]
    variables += ["--vars.transformer", transformer, "--vars.systems", "bert_bilstm_crf hmm"]
    variables += ["--vars.epochs", "4"]

    def run_step(command, capture):
        result = CliRunner().invoke(app, command[3:], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        print(result.output)

    def run_workflow(name):
        """Run in this process, which saves the imports of each step."""
        arguments = ["run", name, str(tmp_path), *variables]
        result = CliRunner().invoke(weasel.app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    monkeypatch.setattr(weasel.cli.run, "run_command", run_step)
    command = [sys.executable, "-m", "spacy", "project", "run", "convert", ".", *variables]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert (tmp_path / "corpus/my $data/train.spacy").is_file()
    log = run_workflow("all")
    assert all(text in log for text in ("Epoch      Loss", "step/s", "dev score"))
    directory = tmp_path / "training/my $data/bert_bilstm_crf"
    f1 = json.loads((directory / "metrics.json").read_bytes())["ents_f"]
    assert f1 > 0.7
    assert (directory / "report.html").stat().st_size
    assert ("张三", "PER") in tiny.get_entities(
        spacy.load(directory / "model-fast")("张三在北京。")
    )
    assert spacy.load(directory / "model-best").config["vars"]["epochs"] == 4
    assert run_workflow("all").count("nothing changed") == 3

    project = tmp_path / "project.yml"
    project.write_text(project.read_text().replace("crf distill", "crf distill --steps 3"))
    run_workflow("distill")
    assert spacy.load(directory / "model-small-fast").meta["name"].endswith("_small")

    assert run_workflow("compare").count("Epoch      Loss") == 1
    first, second = json.loads((directory.parent / "compare.json").read_bytes())
    assert first["ents_f"] == f1
    assert second["ents_vs_first"]["f"] == pytest.approx(second["ents_f"] - f1)


def test_invalid_system_is_refused_before_any_training(tmp_path):
    (tmp_path / "corpus.json").write_text('{"lang": "zh"}')
    configs = [tiny.CONFIGS / "hmm.cfg", tiny.CONFIGS / "bert_cfr.cfg"]
    with pytest.raises(UserError, match="no such config.*bert_crf"):
        compare_systems(configs, tmp_path, tmp_path / "out")
    configs[1] = tiny.CONFIGS / "bert_crf.cfg"
    with pytest.raises(UserError, match="bert_crf.cfg: vars.epochs must be 0 or more, got -1"):
        compare_systems(configs, tmp_path, tmp_path / "out", overrides={"vars.epochs": -1})
    assert not (tmp_path / "out").exists()


def test_init_writes_nothing_if_a_file_differs(tmp_path):
    init_project(tmp_path)
    init_project(tmp_path)
    assert (tmp_path / "assets/sample/train.jsonl").stat().st_size
    (tmp_path / "project.yml").unlink()
    (tmp_path / "configs/hmm.cfg").write_text("edited")
    with pytest.raises(UserError, match="hmm.cfg exists and is not this release's"):
        init_project(tmp_path)
    assert (tmp_path / "configs/hmm.cfg").read_text() == "edited"
    assert not (tmp_path / "project.yml").exists()


def test_wheel_loads_and_survives_a_failed_rebuild(nlp, tmp_path, monkeypatch):
    nlp.to_disk(model := tmp_path / "model")
    os.utime(model / "meta.json", (1_000_000_000, 1_000_000_000))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    wheel = package_pipeline(model, tmp_path / "out", name="custom")
    assert wheel.name == "zh_custom-0.1.20010909014640-py3-none-any.whl"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    metadata = next(tmp_path.glob("site/*.dist-info/METADATA")).read_text("utf-8")
    assert f"Requires-Dist: spacy-bert-crf>={version('spacy-bert-crf')}\n" in metadata
    monkeypatch.syspath_prepend(tmp_path / "site")
    expected = tiny.get_scored_entities(nlp("张三在北京。"))
    assert tiny.get_scored_entities(spacy.load("zh_custom")("张三在北京。")) == expected != []

    content = wheel.read_bytes()
    (model / "ner_crf/model").unlink()
    with pytest.raises(UserError):
        package_pipeline(model, tmp_path / "out", name="custom")
    assert [path for path in (tmp_path / "out").rglob("*") if path.is_file()] == [wheel]
    assert wheel.read_bytes() == content


@pytest.mark.parametrize("arguments", [{"name": "../x"}, {"name": "模型"}, {"version": "../1"}])
def test_invalid_package_name_or_version_is_refused(trained_path, tmp_path, arguments):
    with pytest.raises(UserError, match=f"{next(iter(arguments))} must"):
        package_pipeline(trained_path, tmp_path / "out", **{"name": "custom"} | arguments)
    assert not (tmp_path / "out").exists()
