"""The arguments that `spacy project run` passes to each command."""

import shlex
from importlib.metadata import entry_points
from pathlib import Path

import pytest
import srsly
import weasel
from hypothesis import example, given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from spacy_bert_crf.training import weasel_plugin
from spacy_bert_crf.training.project import init_project

PROJECT = srsly.read_yaml(Path(__file__).parents[2] / "project.yml")
PATHS = [
    r"C:\new\table.txt",
    "D:\\数据\\",
    "a$b$$",
    "${x}",
    "a  b",
    "a\"b'c",
    "a#b;%c",
    "1.10",
    "-x",
]


@pytest.fixture(scope="module", params=[False, True], ids=["posix", "windows"])
def run_project(request, tmp_path_factory):
    """Runs Weasel in a new project, and returns its result and the commands that it started."""
    directory = tmp_path_factory.mktemp("project")
    init_project(directory)
    commands = []

    def record_command(command, capture):
        commands.append(command[3:])

    def run_project(name, *arguments):
        commands.clear()
        result = CliRunner().invoke(weasel.app, ["run", name, str(directory), *arguments])
        return result, list(commands)

    run_project.directory = directory
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(weasel.util.commands, "is_windows", request.param)
        monkeypatch.setattr(weasel.cli.run, "run_command", record_command)
        yield run_project


def create_dependencies(directory, dataset):
    for command in PROJECT["commands"]:
        for dependency in command.get("deps", []):
            for key, value in (PROJECT["vars"] | {"dataset": dataset}).items():
                dependency = dependency.replace(f"${{vars.{key}}}", str(value))
            (directory / dependency).parent.mkdir(parents=True, exist_ok=True)
            (directory / dependency).touch()


def test_spacy_loads_the_plugin():
    assert weasel_plugin in [point.load() for point in entry_points(group="spacy_cli")]


@pytest.mark.parametrize("path", PATHS)
def test_values_arrive_verbatim(run_project, path):
    _, (command,) = run_project("convert", "--vars.train", path, f"--vars.data_dir={path}")
    assert {f"--train={path}", f"--data-dir={path}", "--dev="} <= set(command)
    assert len(command) == 9


@settings(max_examples=15)
@given(st.text(st.sampled_from("\\$\"'{} \t中a1.=_"), min_size=1))
@example("__VALUE_0__")
def test_any_text_arrives_verbatim(run_project, text):
    _, (command,) = run_project("convert", "--vars.test", text)
    assert f"--test={text}" in command


@pytest.mark.parametrize("name", [command["name"] for command in PROJECT["commands"]])
def test_every_command_receives_a_dataset_name_unquoted(run_project, name):
    dataset = "我的 $data"
    create_dependencies(run_project.directory, dataset)
    result, commands = run_project(name, "--vars.dataset", dataset, "--force")
    assert result.exit_code == 0
    assert any(f"/{dataset}" in argument for argument in commands[0])
    assert not any(mark in "".join(command) for command in commands for mark in "\"'")


def test_scripts_split_equally_on_every_platform_without_the_plugin():
    for line in (line for command in PROJECT["commands"] for line in command["script"]):
        assert shlex.split(line, posix=False) == shlex.split(line)


def test_only_a_changed_variable_reruns_a_step(run_project):
    create_dependencies(run_project.directory, "sample")

    def get_steps(*arguments):
        return [command[0] for command in run_project("all", *arguments)[1]]

    assert get_steps("--force") == ["fetch", "train", "optimize", "evaluate"]
    assert get_steps("--vars.name", "unused") == ["fetch"]
    assert get_steps("--vars.dataset", "", "--vars.epochs", "", "--vars.config=") == ["fetch"]
    assert get_steps("--vars.transformer", r"C:\a") == ["fetch", "train"]
    assert get_steps("--vars.transformer", r"C:\a") == ["fetch"]
    assert get_steps("--vars.transformer", r"C:\b") == ["fetch", "train"]
    assert get_steps("--vars.transformer", r"C:\b", "--vars.raw", "a.txt") == ["fetch", "optimize"]


@pytest.mark.parametrize("name", ["all", "train", "package"])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--vars.epoch", "5"], "nearest is --vars.epochs."),
        (["--vars.data-dir", "x"], "nearest is --vars.data_dir."),
        (["--var.LANG", "en"], "nearest is --vars.lang."),
        (["--vars.train"], "--vars.train needs a value"),
    ],
)
def test_invalid_override_is_refused_before_any_step(run_project, name, arguments, message):
    result, commands = run_project(name, *arguments)
    assert (result.exit_code, commands) == (1, [])
    assert message in result.output


def test_edited_project_keeps_weasels_features(tmp_path):
    variables = {"file": r"C:\a b", "flags": "-a -b", "output": "out/${vars.count}", "count": 2}
    script = ['python -m spacy_bert_crf "${vars.file}" ${vars.output}', "ls ${vars.flags}"]
    project = {"vars": variables, "commands": [{"name": "step", "script": script}]}
    srsly.write_yaml(tmp_path / "project.yml", project)
    (command,) = weasel.util.load_project_config(tmp_path, overrides={"vars.count": 3})["commands"]
    first, second = map(weasel.cli.run.split_command, command["script"])
    assert (first[3:], second) == ([r"C:\a b", "out/3"], ["ls", "-a", "-b"])


def test_other_projects_are_unaffected(tmp_path):
    project = {"vars": {"a": 1}, "commands": [{"name": "step", "script": ["echo ${vars.a}"]}]}
    srsly.write_yaml(tmp_path / "project.yml", project)
    arguments = ["run", "step", str(tmp_path), "--dry", "--vars.a", "1.10", "--vars.other", "2"]
    assert "echo 1.1\n" in CliRunner().invoke(weasel.app, arguments).output
