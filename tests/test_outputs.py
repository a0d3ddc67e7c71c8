"""No command that writes loses or exposes a user's file."""

import gc
import os
import shutil
import stat
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

import pytest
from transformers import AutoModelForTokenClassification
from typer.testing import CliRunner

from spacy_bert_crf.cli import COMMANDS, app
from spacy_bert_crf.util.outputs import lock_output
from tests import tiny

WHEEL = "zh_ner_crf-1.0/dist/zh_ner_crf-1.0-py3-none-any.whl"
FOREIGN_CONTENT = b'{"note": "written by another program"}\n'


@dataclass(frozen=True)
class Writer:
    """A command line that writes `{}`.

    Attributes:
        arguments: The command line.
        input_directory: The input that the scenarios change.
        output: The output argument.
        replaced_child: The path under `output` that is replaced, if not `output` itself.
    """

    arguments: str
    input_directory: str
    output: str
    replaced_child: str = ""

    @property
    def target(self):
        return Path(self.output, self.replaced_child)

    def run(self, output=None):
        arguments = self.arguments.format(output or self.output).split()
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0 or "error: " in result.stderr
        return result


TRAIN = "train configs/first.cfg --output {} --paths.train data --paths.dev data"
WRITERS = {
    "init": Writer("init {}", "data", "project", "project.yml"),
    "fetch": Writer("fetch {} --train data", "data", "fetched"),
    "convert": Writer("convert data {}", "data", "out.spacy"),
    "train best": Writer(TRAIN, "data", "run", "model-best"),
    "train last": Writer(TRAIN, "data", "run", "model-last"),
    "systems": Writer(
        "systems first,second --corpus corpus -o {}", "corpus", "out", "compare.json"
    ),
    "evaluate json": Writer("evaluate model data --output {}", "data", "out.json"),
    "evaluate html": Writer("evaluate model data --html {}", "data", "out.html"),
    "compare": Writer("compare data model model --output {}", "data", "out.json"),
    "optimize": Writer("optimize model {} --dev data", "data", "fast"),
    "distill": Writer("distill model {} --train data --dev data --steps 1", "data", "small"),
    "package": Writer("package model {} --version 1.0", "model", "packages", WHEEL),
    "tag file": Writer("tag model data --output {}", "data", "out.jsonl"),
    "tag directory": Writer("tag model data --output {}/", "data", "shards"),
    "import": Writer("import checkpoint {} --lang zh", "checkpoint", "imported"),
}


def read_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def write_data(seed):
    tiny.write_jsonl(Path("data/train.jsonl"), tiny.generate_sentences(30, seed))


def assert_refused(writer, output=None, message=""):
    expected = read_files()
    result = writer.run(output)
    assert result.exit_code == 1
    assert message in result.stderr
    assert read_files() == expected


def check_output_inside_input(writer):
    assert_refused(writer, max(Path(writer.input_directory).glob("*.*")))
    expected, output = read_files(), Path(writer.input_directory, writer.output)
    # These two read no directory: `systems` opens the corpus's files by name.
    if writer.arguments.startswith(("init", "systems")):
        assert writer.run(output).exit_code == 0
        assert read_files().items() >= expected.items()
    else:
        assert_refused(writer, output, "overlaps")


def check_foreign_file(writer):
    path = writer.target / "part-00099.jsonl" if writer.target.is_dir() else writer.target
    path.write_bytes(FOREIGN_CONTENT)
    assert_refused(writer, message=path.name)


def check_empty_input(writer):
    for path in Path(writer.input_directory).rglob("*"):
        if path.is_file():
            path.write_bytes(b"")
    expected = read_files()
    writer.run()
    assert read_files() == expected


def check_private_mode(writer):
    if os.name != "posix":
        pytest.skip("Windows has no file modes")
    paths = [writer.target, *writer.target.rglob("*")]
    modes = {path: 0o700 if path.is_dir() else 0o600 for path in paths}
    for path, mode in modes.items():
        path.chmod(mode)
        os.utime(path, (0, 0))
    assert writer.run().exit_code == 0
    assert {path: stat.S_IMODE(path.stat().st_mode) for path in paths} == modes
    # `init` never replaces a file.
    assert any(path.stat().st_mtime for path in paths) or writer.arguments.startswith("init")


def check_second_writer(writer):
    if writer.arguments.startswith("init"):
        writer.target.unlink()
    with lock_output(writer.target):
        assert_refused(writer, message="another process")


@pytest.fixture(scope="module", autouse=True)
def freeze_garbage_collector(trained_path):
    """`systems` and `compare` collect after each pipeline, which would scan every library."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, trained_path, tiny_bert):
    with chdir(directory := tmp_path_factory.mktemp("inputs")):
        shutil.copytree(trained_path, "model")
        shutil.copytree(tiny_bert, "checkpoint")
        classifier = AutoModelForTokenClassification.from_pretrained(
            tiny_bert, id2label=dict(enumerate(["O", "B-PER", "I-PER"]))
        )
        classifier.save_pretrained("checkpoint")
        for name in ("data", "configs"):
            Path(name).mkdir()
        for name in ("first", "second"):
            shutil.copy(tiny.CONFIGS / "hmm.cfg", f"configs/{name}.cfg")
        write_data(seed=0)
        assert WRITERS["fetch"].run("corpus").exit_code == 0
    return directory


@pytest.fixture(scope="module", params=WRITERS)
def completed_run(request, inputs, tmp_path_factory):
    """A writer, and a directory with its earlier output and data that has since changed."""
    directory = shutil.copytree(inputs, tmp_path_factory.mktemp("earlier"), dirs_exist_ok=True)
    with chdir(directory):
        result = WRITERS[request.param].run()
        assert result.exit_code == 0, result.stderr
        write_data(seed=1)
    return WRITERS[request.param], directory


@pytest.mark.parametrize(
    "check_scenario",
    [
        check_output_inside_input,
        check_foreign_file,
        check_empty_input,
        check_private_mode,
        check_second_writer,
    ],
)
def test_nothing_is_lost(completed_run, check_scenario, tmp_path):
    writer, directory = completed_run
    with chdir(shutil.copytree(directory, tmp_path, dirs_exist_ok=True)):
        check_scenario(writer)


def test_every_command_that_writes_is_covered():
    assert {name.split()[0] for name in WRITERS} == COMMANDS.keys() - {"check", "serve"}
