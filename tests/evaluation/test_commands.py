import json
import logging
import shutil
import weakref

import pytest
from typer.testing import CliRunner

from spacy_bert_crf.cli import app
from spacy_bert_crf.evaluation import compare
from spacy_bert_crf.util.loading import load_pipeline
from spacy_bert_crf.util.outputs import lock_output


def run_command(*arguments, exit_code=0):
    """Return stdout, or stderr if the command is expected to fail."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.stderr if exit_code else result.stdout


def test_evaluate(rulers, gold_file, tmp_path):
    output, html = tmp_path / "new" / "metrics.json", tmp_path / "report.html"
    options = ["--output", output, "--html", html, "--train", gold_file, "--examples", 2]
    printed = run_command("evaluate", rulers / "partial", gold_file, *options)
    metrics = json.loads(output.read_text(encoding="utf-8"))
    assert [metrics[f"ents_{key}"] for key in "prf"] == pytest.approx([2 / 5, 2 / 6, 4 / 11])
    assert metrics["ents_per_type"]["PER"] == pytest.approx({"p": 1, "r": 2 / 3, "f": 0.8})
    assert metrics["errors"] == {"boundary": 1, "label": 1, "missed": 2, "spurious": 1}
    assert metrics["recall_by_novelty"]["unseen"] == {"r": None, "support": 0}
    assert metrics["calibration"] is None
    assert "Entity F1: 36.36 (95% interval " in printed and "I-机构" in printed
    assert printed.endswith("  [张三 PER]在[北京 LOC]市\n  [李四 PER]去上海\n")
    page = html.read_text(encoding="utf-8")
    assert "王五很大方" in page and str(tmp_path) not in page


def test_compare(rulers, gold_file, tmp_path):
    models = [rulers / "partial", rulers / "exact", rulers / "partial"]
    printed = run_command("compare", gold_file, *models, "--output", tmp_path / "compare.json")
    first, better, same = json.loads((tmp_path / "compare.json").read_text(encoding="utf-8"))
    assert first["ents_vs_first"] is None and first["size_bytes"] > 0
    assert (better["ents_f"], better["tags_f"], better["ents_f_interval"]) == (1, 1, [1, 1])
    assert better["ents_vs_first"]["f"] == pytest.approx(7 / 11)
    assert better["tags_vs_first"]["f"] == pytest.approx(1 - first["tags_f"])
    assert better["ents_vs_first"]["p_value"] == pytest.approx(2 / 2**4, abs=0.02)
    assert same["ents_vs_first"]["p_value"] == 1
    assert "+63.64" in printed


def test_compare_holds_one_model_at_a_time(rulers, gold_file, monkeypatch):
    loaded = []

    def load_tracked(model, **options):
        assert not any(reference() for reference in loaded)
        nlp = load_pipeline(model, **options)
        loaded.append(weakref.ref(nlp))
        return nlp

    monkeypatch.setattr(compare, "load_pipeline", load_tracked)
    compare.compare_models(gold_file, [rulers / "partial", rulers / "exact"])
    assert len(loaded) == 2


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("evaluate model gold.txt --output gold.txt", "overlaps gold.txt"),
        ("evaluate model gold --html gold/dev.txt", "overlaps gold"),
        ("evaluate model gold --output new/a.json --html gold/new.html", "overlaps gold"),
        ("evaluate model gold.txt --train gold --output gold/new.json", "overlaps gold"),
        ("evaluate model gold.txt --output model/metrics.json", "overlaps model"),
        ("evaluate model gold.txt --output new --html new", "overlaps new"),
        ("evaluate model gold.txt --html gold", "not a regular file"),
        ("evaluate model gold.txt --output foreign.json", "is not the metrics"),
        ("evaluate model gold.txt --html foreign.html", "is not a report"),
        ("evaluate model new", "new"),
        ("evaluate model unlabeled.txt --output new", "no entit"),
        ("evaluate model empty.txt --output new", "empty.txt"),
        ("evaluate new gold.txt", "no pipeline here"),
        ("compare gold.txt model", "two models"),
        ("compare gold.txt model new", "no pipeline here"),
        ("compare gold model model --output gold/new.json", "overlaps gold"),
        ("compare gold model model --output model/meta.json", "overlaps model"),
        ("compare gold model model --output foreign.json", "is not the metrics"),
    ],
)
def test_invalid_input_changes_no_file(command, message, rulers, gold_file, tmp_path, monkeypatch):
    def read_tree():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    monkeypatch.chdir(tmp_path)
    shutil.copytree(rulers / "partial", "model")
    (tmp_path / "gold").mkdir()
    shutil.copy(gold_file, "gold/dev.txt")
    (tmp_path / "unlabeled.txt").write_text("天 O\n气 O\n", encoding="utf-8")
    (tmp_path / "empty.txt").touch()
    (tmp_path / "foreign.json").write_text('{"ents_f": 0.5}')
    (tmp_path / "foreign.html").write_text("<!doctype html>\n<h1>Notes</h1>")
    expected = read_tree()
    error = run_command(*command.split(), exit_code=1)
    assert message in error.partition("error: ")[2]
    assert read_tree() == expected


@pytest.mark.parametrize("command", ["evaluate --output", "evaluate --html", "compare --output"])
def test_earlier_output_is_replaced_and_stays_private(command, rulers, gold_file, tmp_path):
    name, option = command.split()

    def write_output(model, **options):
        inputs = [model, gold_file] if name == "evaluate" else [gold_file, model, model]
        return run_command(name, *inputs, option, output, **options)

    output = tmp_path / "output"
    write_output(rulers / "partial")
    output.chmod(0o600)
    before, mode = output.read_bytes(), output.stat().st_mode
    with lock_output(output):
        assert "another process" in write_output(rulers / "exact", exit_code=1)
    assert output.read_bytes() == before
    write_output(rulers / "exact")
    assert output.read_bytes() != before and output.stat().st_mode == mode


def test_log_records_reach_stderr_only_during_a_command(gold_file, monkeypatch, caplog):
    logger = logging.getLogger("spacy_bert_crf.evaluation")
    monkeypatch.setattr(compare, "compare_models", lambda *_, **__: logger.info("progress") or [])
    for _ in range(2):
        assert CliRunner().invoke(app, ["compare", "data", "a", "b"]).stderr == "progress\n"
    logger.warning("after")
    assert caplog.messages == ["after"]


def test_code_registers_a_custom_component(rulers, gold_file, tmp_path):
    model = shutil.copytree(rulers / "exact", tmp_path / "model")
    config = model / "config.cfg"
    config.write_text(
        config.read_text().replace('factory = "entity_ruler"', 'factory = "custom_ruler"')
    )
    assert "cannot load" in run_command("evaluate", model, gold_file, exit_code=1)
    (tmp_path / "custom.py").write_text(
        "from spacy.language import Language\n"
        "from spacy.pipeline import EntityRuler\n"
        "@Language.factory('custom_ruler')\n"
        "def make_ruler(nlp, name, ent_id_sep, matcher_fuzzy_compare, overwrite_ents,\n"
        "         phrase_matcher_attr, scorer, validate):\n"
        "    return EntityRuler(nlp, name)\n"
    )
    assert "Entity F1: 100.00" in run_command(
        "evaluate", model, gold_file, "--code", tmp_path / "custom.py"
    )
