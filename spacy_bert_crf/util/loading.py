"""Loading a saved pipeline, and locating its files and models."""

import json
from pathlib import Path

import spacy
from spacy.language import Language
from thinc.api import Model
from thinc.compat import has_cupy_gpu

from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.outputs import OutputKind

_MODEL_REMEDY = "Pass a complete directory such as model-best, or an installed pipeline's name"
_PIPELINE_FILES = {"config.cfg", "meta.json", "tokenizer", "vocab"}


def is_pipeline_entry(path: Path) -> bool:
    """Return whether `Language.to_disk` wrote `path`, an entry of a pipeline's directory."""
    meta = json.loads((path.parent / "meta.json").read_bytes())
    components = meta.get("components") if isinstance(meta, dict) else None
    if not isinstance(components, list):
        return False
    # A component such as `sentencizer` writes one file with a suffix, in place of a directory.
    is_component_file = path.stem in components and not path.with_suffix("").exists()
    return path.name in _PIPELINE_FILES or path.name in components or is_component_file


PIPELINE_OUTPUT = OutputKind("a pipeline", is_pipeline_entry, is_directory=True)


def select_device(gpu_id: int) -> None:
    """Allocate subsequently created models on GPU `gpu_id`. A negative value keeps the CPU."""
    if gpu_id < 0:
        return
    try:
        # Without CuPy, Thinc would accept a torch device and keep its own arrays on the CPU.
        if not has_cupy_gpu:
            raise ValueError("CuPy finds no CUDA device")
        spacy.require_gpu(gpu_id)
    except (ValueError, RuntimeError) as error:
        raise UserError(
            f"cannot use gpu_id {gpu_id}: {error}. For an NVIDIA GPU, install the `cuda` extra. "
            "Apple's MPS is not supported. Pass -1 for the CPU"
        ) from error


def import_code(code: Path) -> None:
    """Import the Python file `code`, which registers the user's functions."""
    if not code.is_file() or code.suffix != ".py":
        raise UserError(f"--code {code}: no such Python file")
    spacy.util.import_file("python_code", code)


def find_pipeline_directory(model: str | Path) -> Path:
    """Return the directory of a saved or installed pipeline, searched in `spacy.load`'s order."""
    if isinstance(model, str) and model and spacy.util.is_package(model):
        configs = spacy.util.get_package_path(model).glob("*/config.cfg")
    else:
        configs = Path(model).glob("config.cfg")
    if (config := next(configs, None)) is None or not config.with_name("meta.json").is_file():
        raise UserError(f"{model}: no pipeline here. {_MODEL_REMEDY}")
    return config.parent


def get_pipeline_size(model: str | Path) -> int:
    """Return the size in bytes of a saved or installed pipeline."""
    paths = find_pipeline_directory(model).rglob("*")
    return sum(path.stat().st_size for path in paths if path.is_file())


def load_pipeline(model: str | Path, *, gpu_id: int = -1) -> Language:
    """Call `spacy.load` on device `gpu_id`, and raise `UserError` if it fails."""
    select_device(gpu_id)
    try:
        return spacy.load(model)
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise UserError(f"{model}: cannot load this pipeline: {error}\n{_MODEL_REMEDY}") from error


def get_model_nodes(nlp: Language) -> list[Model]:
    """Return every Thinc layer of every enabled component, in a fixed order."""
    models = [getattr(pipe, "model", None) for _, pipe in nlp.pipeline]
    return [node for model in models if isinstance(model, Model) for node in model.walk()]
