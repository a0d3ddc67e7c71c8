"""A run that is killed, out of disk space or given invalid input loses nothing."""

import errno
import gc
import json
import multiprocessing
import os
import random
import shutil
import signal
import sys
from functools import partial
from itertools import count
from pathlib import Path

import pytest
import spacy

from spacy_bert_crf.training import checkpoint
from spacy_bert_crf.training.state import TrainingState
from spacy_bert_crf.training.train import train_pipeline
from spacy_bert_crf.util.errors import DivergedError, UserError
from tests import tiny

CONFIG = tiny.CONFIGS / "bert_bilstm_crf.cfg"
# The audit events of a save's file system operations.
DISK_EVENTS = {"open", "os.link", "os.mkdir", "os.rename", "os.remove", "os.rmdir"}


@pytest.fixture
def short_overrides(toy_overrides, trained_path, tmp_path_factory):
    """A short run. `trained_path` loads the modules and kernels, which forked runs inherit."""
    data = tmp_path_factory.mktemp("short") / "data.jsonl"
    tiny.write_jsonl(data, tiny.generate_sentences(24, 0))
    paths = {"paths.train": str(data), "paths.dev": str(data)}
    return toy_overrides | paths | {"training.max_steps": 9, "training.eval_frequency": 3}


def read_state(output):
    return TrainingState.from_disk(output / "model-last")


def read_weights(directory):
    return [(directory / name / "model").read_bytes() for name in ("transformer", "ner_crf")]


def load_tensors(directory):
    nlp = spacy.load(directory)
    nodes = [n for name in ("transformer", "ner_crf") for n in nlp.get_pipe(name).model.walk()]
    return [p.tolist() for n in nodes for shim in n.shims for p in shim.module.parameters()]


def train_in_subprocess(output, overrides, install_fault=lambda: None):
    def run_training():
        # A collection would copy every page that the parent's objects occupy.
        gc.disable()
        install_fault()
        train_pipeline(CONFIG, output, overrides=overrides, resume=True)

    process = multiprocessing.get_context("fork").Process(target=run_training)
    process.start()
    process.join()
    return process.exitcode


def schedule_kill(event_index, *, during_save=False):
    """SIGKILL at the nth disk operation of the saves, or at the nth batch."""
    counter, save, update = count(), checkpoint.save_checkpoint, spacy.Language.update

    def count_event():
        if next(counter) == event_index:
            os.kill(os.getpid(), signal.SIGKILL)

    def save_with_audit_hook(*args):
        active = [True]
        sys.addaudithook(lambda event, _: active and event in DISK_EVENTS and count_event())
        save(*args)
        active.clear()

    if during_save:
        checkpoint.save_checkpoint = save_with_audit_hook
    else:
        spacy.Language.update = lambda *args, **options: count_event() or update(*args, **options)


def test_run_killed_twenty_times_equals_an_uninterrupted_run(short_overrides, tmp_path):
    overrides = short_overrides | {"training.max_steps": 44, "training.eval_frequency": 2}
    interrupted, uninterrupted = tmp_path / "interrupted", tmp_path / "uninterrupted"
    rng, step = random.Random(0), 0
    assert train_in_subprocess(uninterrupted, overrides) == 0
    for attempt in range(20):
        during_save = attempt % 2 == 1
        event_index = rng.randrange(130) if during_save else rng.randrange(2, 4)
        install_fault = partial(schedule_kill, event_index, during_save=during_save)
        assert train_in_subprocess(interrupted, overrides, install_fault) == -signal.SIGKILL
        assert spacy.load(interrupted / "model-last")("张三").text == "张三"
        assert step <= (step := read_state(interrupted).step)
    assert step >= 20
    assert train_in_subprocess(interrupted, overrides) == 0
    for name in ("model-last", "model-best"):
        assert load_tensors(interrupted / name) == load_tensors(uninterrupted / name)
    losses = [
        [row["loss"] for row in read_state(run).history] for run in (interrupted, uninterrupted)
    ]
    assert losses[0] == losses[1]
    assert not (interrupted / "model-last/resume").exists()


def test_resumes_thincs_adam(short_overrides, tmp_path, monkeypatch):
    config = spacy.util.load_config(CONFIG)
    config["training"]["optimizer"] = {"@optimizers": "Adam.v1"}
    config.to_disk(tmp_path / "adam.cfg")
    monkeypatch.setitem(globals(), "CONFIG", tmp_path / "adam.cfg")
    overrides = {key: value for key, value in short_overrides.items() if "optimizer" not in key}
    assert train_in_subprocess(tmp_path / "a", overrides, partial(schedule_kill, 4)) < 0
    for name in "ab":
        assert train_in_subprocess(tmp_path / name, overrides) == 0
    assert load_tensors(tmp_path / "a/model-last") == load_tensors(tmp_path / "b/model-last")


def test_earlier_model_stays_until_the_new_one_is_complete(
    trained_path, short_overrides, tmp_path, caplog
):
    caplog.set_level("INFO", "spacy_bert_crf")
    shutil.copytree(trained_path, tmp_path / "model-best")
    assert train_in_subprocess(tmp_path, short_overrides, partial(schedule_kill, 7)) < 0
    assert read_weights(tmp_path / "model-best") == read_weights(trained_path)
    with pytest.raises(UserError, match="omit --resume"):
        train_pipeline(
            CONFIG, tmp_path, overrides=short_overrides | {"system.seed": 1}, resume=True
        )
    train_pipeline(CONFIG, tmp_path, overrides=short_overrides)
    assert "resuming from step 6" in caplog.text
    assert read_weights(tmp_path / "model-best") != read_weights(trained_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"paths.train": "nowhere.txt"}, "nowhere.txt: no such file"),
        ({"paths.dev": None}, "--paths.dev"),
        ({"vars.epoch": 2}, "spelling"),
        ({"training.dropot": 0.1}, "dropot"),
        ({"system.sed": 1}, "spelling"),
        ({"nlp.batchsize": 1}, "spelling"),
        ({"vars.epochs": "abc"}, "must be a number"),
        ({"paths.train": 2024}, "write ./2024"),
        ({"training.eval_frequency": 0}, "1 or more"),
        ({"training.optimizer.head_rate": -1}, "0 or more"),
        ({"trianing.dropout": 0.1}, "trianing"),
        ({"components.ner_crf.scheme": "XY"}, "BIO"),
    ],
)
def test_invalid_input_creates_no_output(short_overrides, tmp_path, change, message):
    with pytest.raises(UserError, match=message):
        train_pipeline(CONFIG, tmp_path / "out", overrides=short_overrides | change)
    assert not (tmp_path / "out").exists()


def test_full_disk(short_overrides, tmp_path, monkeypatch):
    saves, write = count(), Path.write_bytes

    def write_until_full(path, data):
        if next(saves):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, data)

    monkeypatch.setattr(Path, "write_bytes", write_until_full)
    with pytest.raises(UserError, match="Free some disk space"):
        train_pipeline(CONFIG, tmp_path, overrides=short_overrides)
    assert read_state(tmp_path).step == 3
    assert {path.name for path in tmp_path.iterdir()} == {"model-last"}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_non_finite_loss(short_overrides, tmp_path):
    with pytest.raises(DivergedError, match="Lower the learning rates"):
        train_pipeline(
            CONFIG, tmp_path, overrides=short_overrides | {"training.optimizer.crf_rate": 1e9}
        )
    assert not (tmp_path / "model-best").exists()


def test_schedule_follows_the_corpus(toy_overrides, tmp_path):
    steps = []
    for size in (40, 160):
        train = tiny.write_jsonl(tmp_path / "train.jsonl", tiny.generate_sentences(size, 0))
        overrides = toy_overrides | {
            "paths.train": str(train),
            "vars.min_steps": 1,
            "vars.epochs": 2,
        }
        model = train_pipeline(CONFIG, tmp_path / "out", overrides=overrides)
        history = spacy.load(model).meta["learning_curve"]
        assert len(history) == 3
        steps.append(history[-1]["step"])
    assert 3 * steps[0] <= steps[1] <= 5 * steps[0]


def test_finished_run_is_kept(short_overrides, tmp_path, caplog):
    caplog.set_level("INFO", "spacy_bert_crf")
    short_overrides["training.dropout"] = 0
    times = [
        train_pipeline(CONFIG, tmp_path, overrides=short_overrides).stat().st_mtime_ns for _ in "12"
    ]
    assert times[0] == times[1]
    assert "has finished" in caplog.text


def test_english_is_not_trained_as_chinese(short_overrides, tmp_path):
    row = {"text": "Ann is at the door", "ents": [{"start": 0, "end": 3, "label": "PER"}]}
    train = tiny.write_jsonl(tmp_path / "train.jsonl", [row])
    with pytest.raises(UserError, match="--nlp.lang en"):
        train_pipeline(
            CONFIG, tmp_path / "out", overrides=short_overrides | {"paths.train": str(train)}
        )


def test_gpu_without_cuda_is_refused(short_overrides, tmp_path, monkeypatch):
    monkeypatch.setattr("spacy_bert_crf.util.loading.has_cupy_gpu", False)
    with pytest.raises(UserError, match="`cuda` extra.*MPS"):
        train_pipeline(CONFIG, tmp_path, overrides=short_overrides, gpu_id=0)


def test_sourced_pipeline_is_not_replaced(trained_path, toy_overrides, tmp_path):
    source = shutil.copytree(trained_path, tmp_path / "model-best")
    overrides = {key: toy_overrides[key] for key in ("paths.train", "paths.dev")}
    overrides["paths.model"] = str(source)
    with pytest.raises(UserError, match="overlaps"):
        train_pipeline(tiny.CONFIGS / "continue.cfg", tmp_path, overrides=overrides)


def test_file_added_during_training_is_kept(trained_path, short_overrides, tmp_path, monkeypatch):
    notes = shutil.copytree(trained_path, tmp_path / "model-best") / "notes.txt"
    monkeypatch.setattr("spacy_bert_crf.training.train.fit_temperature", lambda *_: notes.touch())
    with pytest.raises(UserError, match="notes.txt"):
        train_pipeline(CONFIG, tmp_path, overrides=short_overrides)
    monkeypatch.undo()
    notes.unlink()
    train_pipeline(CONFIG, tmp_path, overrides=short_overrides, resume=True)
    assert read_state(tmp_path).finished


def test_finished_run_of_version_0_3_1_is_kept(tmp_path, monkeypatch):
    fixtures = Path(__file__).parents[1] / "released/format_1"
    shutil.copytree(fixtures / "inputs", tmp_path / "inputs")
    last = shutil.copytree(fixtures / "interrupted_run/model-last", tmp_path / "run/model-last")
    best = (last / "resume/model-best").rename(tmp_path / "run/model-best")
    stored = json.loads((last / "run.json").read_bytes())
    (last / "run.json").write_text(json.dumps(stored | {"finished": True}))
    overrides = json.loads((fixtures / "expected.json").read_bytes())["resume_overrides"]
    monkeypatch.chdir(tmp_path)
    inode = best.stat().st_ino
    train_pipeline(Path("inputs/config.cfg"), Path("run"), overrides=overrides)
    assert best.stat().st_ino == inode
    read_state(tmp_path / "run").to_disk(tmp_path)
    assert json.loads((tmp_path / "run.json").read_bytes()) == stored | {"finished": True}
