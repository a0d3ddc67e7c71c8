"""Building an installable wheel from a pipeline."""

import json
import re
import subprocess
import sys
import zipfile
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.version import InvalidVersion, Version
from spacy.cli.package import package
from spacy.util import get_package_version, load_meta, split_requirement

from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.files import replace_file
from spacy_bert_crf.util.loading import find_pipeline_directory
from spacy_bert_crf.util.outputs import OutputKind, claim_output

_DISTRIBUTION = "spacy-bert-crf"


def _is_pipeline_wheel(path: Path) -> bool:
    return zipfile.is_zipfile(path) and any(zipfile.Path(path).glob("*/*/config.cfg"))


WHEEL_OUTPUT = OutputKind("a pipeline's wheel", _is_pipeline_wheel)


def package_pipeline(
    model: Path, output: Path, *, name: str, version: str | None = None, code: Path | None = None
) -> Path:
    """Write `<output>/<lang>_<name>-<version>/dist/<wheel>`, and return its path.

    Args:
        model: A pipeline's directory.
        output: The directory for packages. Only the wheel's own file is ever replaced.
        name: The package's name, without the language.
        version: Default: the time at which `model` was saved, since pip skips an equal version.
        code: A Python file to include in the package.
    """
    meta_path = find_pipeline_directory(model) / "meta.json"
    saved_at = datetime.fromtimestamp(meta_path.stat().st_mtime, UTC)
    try:
        version = str(Version(version or f"0.1.{saved_at:%Y%m%d%H%M%S}"))
        meta = load_meta(meta_path)
    except InvalidVersion:
        raise UserError(f"version must have a form such as 1.2.0, got {version!r}") from None
    except ValueError as error:
        raise UserError(f"{meta_path}: damaged ({error}): copy the pipeline again") from error
    name = name.removeprefix(f"{meta['lang']}_")
    if not re.fullmatch(r"[A-Za-z](_*[A-Za-z0-9])*", name):
        raise UserError(f"name must be an ASCII identifier such as ner_crf, got {name!r}")
    if code and not (code.is_file() and code.suffix == ".py" and code.stem.isidentifier()):
        raise UserError(f"code must be a Python file with an importable name, got {code}")
    # spaCy would pin this package's minor version, and so exclude its later releases.
    requirements = [
        r for r in meta.get("requirements", []) if split_requirement(r)[0] != _DISTRIBUTION
    ]
    requirements.append(f"{_DISTRIBUTION}>={get_package_version(_DISTRIBUTION)}")
    meta |= {"name": name, "version": version, "requirements": requirements}

    package_name = f"{meta['lang']}_{name}"
    file_name = f"{re.sub('_+', '_', package_name).lower()}-{version}-py3-none-any.whl"
    wheel = output / f"{package_name}-{version}" / "dist" / file_name
    with (
        claim_output(wheel, WHEEL_OUTPUT, [model, code]),
        TemporaryDirectory(dir=wheel.resolve().parents[2], prefix=".") as build_directory,
        replace_file(wheel) as temporary_path,
    ):
        _build_wheel(model, meta, code, Path(build_directory)).move(temporary_path)
    return wheel


def _build_wheel(model: Path, meta: dict, code: Path | None, directory: Path) -> Path:
    meta_path = directory / "meta.json"
    meta_path.write_text(json.dumps(meta), encoding="utf-8")
    try:
        package(model, directory, meta_path, [code] if code else [], create_sdist=False)
    except (OSError, ValueError) as error:
        raise UserError(f"{model}: cannot package this pipeline: {error}") from error
    (setup_script,) = directory.glob("*/setup.py")
    # An isolated build, as in `spacy package`, would download setuptools.
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", str(setup_script.parent)]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if result.returncode:
        log = result.stdout.decode(errors="replace")[-2000:]
        raise UserError(f"{model}: building the wheel failed:\n{log}")
    return next(directory.glob("*/dist/*.whl"))
