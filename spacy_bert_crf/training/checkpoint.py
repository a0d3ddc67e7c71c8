"""`model-last`: a pipeline, with the optimizer state and the best pipeline so far in `resume/`.

The directory is replaced atomically, so its parts always belong to the same step.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from spacy.language import Language
from thinc.api import Optimizer, get_current_ops, to_numpy

from spacy_bert_crf.training.state import STATE_FILE, TrainingState
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.files import recover_directory, replace_directory
from spacy_bert_crf.util.loading import PIPELINE_OUTPUT, get_model_nodes, is_pipeline_entry
from spacy_bert_crf.util.outputs import InputPaths, OutputKind, lock_output, validate_output_path

LAST_DIRECTORY, BEST_DIRECTORY = "model-last", "model-best"
_RESUME, _OPTIMIZER_FILE = "resume", "optimizer.safetensors"
# Attributes of Thinc's Optimizer. A stored key is "<table> <owner index> <parameter name>".
_OPTIMIZER_TABLES = ("mom1", "mom2", "nr_update", "averages")


def _is_checkpoint_entry(path: Path) -> bool:
    if path.name == _RESUME:
        return {entry.name for entry in path.iterdir()} <= {BEST_DIRECTORY, _OPTIMIZER_FILE}
    return path.name == STATE_FILE or is_pipeline_entry(path)


_OUTPUT_KINDS = {
    BEST_DIRECTORY: PIPELINE_OUTPUT,
    LAST_DIRECTORY: OutputKind("a training checkpoint", _is_checkpoint_entry, is_directory=True),
}


def validate_run_directory(output: Path, inputs: InputPaths = ()) -> None:
    """Raise `UserError` if replacing the pipelines in `output` would delete another file."""
    if output.exists() and not output.is_dir():
        raise UserError(f"output {output} exists and is not a directory: choose another path")
    inputs = list(inputs)
    for name, kind in _OUTPUT_KINDS.items():
        validate_output_path(output / name, kind, inputs)


@contextmanager
def lock_run_directory(output: Path) -> Iterator[TrainingState | None]:
    """Lock the pipelines in `output`, and yield the state of the earlier run, if any."""
    with lock_output(output / LAST_DIRECTORY), lock_output(output / BEST_DIRECTORY):
        for name in _OUTPUT_KINDS:
            recover_directory(output / name)
        yield TrainingState.from_disk(output / LAST_DIRECTORY)


def save_checkpoint(
    output: Path, nlp: Language, optimizer: Optimizer, state: TrainingState
) -> None:
    """Replace `model-last` with the current step."""
    owner_indices = _index_parameter_owners(nlp)
    arrays = {
        f"{table} {owner_indices[owner_id, '.' in name]} {name}": np.atleast_1d(to_numpy(value))
        for table in _OPTIMIZER_TABLES
        for (owner_id, name), value in (getattr(optimizer, table) or {}).items()
        if (owner_id, "." in name) in owner_indices
    }
    with _replace_pipeline(output / LAST_DIRECTORY) as directory:
        nlp.to_disk(directory)
        best_directory = directory / _RESUME / BEST_DIRECTORY
        if state.best_step != state.step:
            shutil.copytree(get_best_checkpoint(output), best_directory, copy_function=_link_file)
        elif optimizer.averages:
            best_directory.mkdir(parents=True)
            with nlp.use_params(optimizer.averages):
                nlp.to_disk(best_directory)
        else:
            shutil.copytree(directory, best_directory, copy_function=_link_file)
        (directory / _RESUME / _OPTIMIZER_FILE).write_bytes(safetensors.numpy.save(arrays))
        state.to_disk(directory)


def restore_checkpoint(output: Path, nlp: Language, optimizer: Optimizer, step: int) -> None:
    """Load `model-last` into `nlp` and `optimizer`, and advance the schedules to `step`."""
    directory = output / LAST_DIRECTORY
    try:
        nlp.from_disk(directory)
        arrays: dict[str, Any] = safetensors.numpy.load_file(directory / _RESUME / _OPTIMIZER_FILE)
    except (OSError, ValueError, safetensors.SafetensorError) as error:
        raise UserError(f"{directory}: damaged ({error}). Delete it to restart training") from error
    owner_ids = {index: owner_id for (owner_id, _), index in _index_parameter_owners(nlp).items()}
    for key, array in arrays.items():
        table, index, name = key.split(" ", 2)
        value = int(array[0]) if table == "nr_update" else get_current_ops().asarray(array)
        getattr(optimizer, table)[owner_ids[int(index)], name] = value
    for _ in range(step):
        optimizer.step_schedules()


def get_best_checkpoint(output: Path) -> Path:
    """Return the directory of an unfinished run's best-scoring pipeline."""
    return output / LAST_DIRECTORY / _RESUME / BEST_DIRECTORY


def finish_run(output: Path, best_pipeline: Language, state: TrainingState) -> None:
    """Replace `model-best` atomically, mark the run finished and delete `resume/`."""
    with _replace_pipeline(output / BEST_DIRECTORY) as directory:
        best_pipeline.to_disk(directory)
    state.finished = True
    state.to_disk(output / LAST_DIRECTORY)
    shutil.rmtree(output / LAST_DIRECTORY / _RESUME)


@contextmanager
def _replace_pipeline(path: Path) -> Iterator[Path]:
    # A file may have been added since the run started.
    validate_output_path(path, _OUTPUT_KINDS[path.name])
    try:
        with replace_directory(path) as directory:
            yield directory
    except OSError as error:
        raise UserError(
            f"{path}: cannot save: {error.strerror or error}. The previous checkpoint is intact. "
            "Free some disk space, and run the same command to resume"
        ) from error


def _index_parameter_owners(nlp: Language) -> dict[tuple[int, bool], int]:
    """Map (id, is_shim) of each layer and shim to an index that is stable across processes."""
    nodes = get_model_nodes(nlp)
    owners = [(node.id, False) for node in nodes]
    owners += [(shim.id, True) for node in nodes for shim in node.shims]
    return {owner: index for index, owner in enumerate(owners)}


def _link_file(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
