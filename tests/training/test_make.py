"""The Makefile's choice of interpreter and its repair of .venv, with stub interpreters."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
STUB_INTERPRETER = """#!/bin/sh
{precondition}
case "$1 $2" in
    -c*) echo "{path}" ;;
    "-m venv") rm -rf .venv; mkdir -p .venv/bin; ln -s "{path}" .venv/bin/python ;;
    "-m pip") [ ! -e .venv/no-pip ] && echo "pip $3" ;;
    "-m spacy") echo "ran with {path}" ;;
esac
"""

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")


@pytest.fixture
def checkout(tmp_path):
    directory = tmp_path / "my checkout"
    shutil.copytree(ROOT / "scripts", directory / "scripts")
    for name in ("Makefile", "pyproject.toml", "constraints.txt", ".python-version"):
        shutil.copy(ROOT / name, directory)
    (tmp_path / "tools").mkdir()
    for name in ("make", "sh", "cat", "rm", "mkdir", "ln", "touch"):
        (tmp_path / "tools" / name).symlink_to(shutil.which(name))
    return directory


def add_interpreter(path, precondition=""):
    path.parent.mkdir(exist_ok=True)
    path.write_text(STUB_INTERPRETER.format(path=path, precondition=precondition))
    path.chmod(0o755)
    return path


def run_make(checkout, *arguments):
    search_path = ":".join(str(checkout.parent / name) for name in ("tools", "shims", "bin"))
    return subprocess.run(
        ["make", "run", *arguments],
        cwd=checkout,
        env={"PATH": search_path},
        capture_output=True,
        text=True,
    )


def test_prefers_a_working_3_14_behind_a_failing_shim(checkout, tmp_path):
    add_interpreter(tmp_path / "shims/python3.14", "exit 127")
    other = add_interpreter(tmp_path / "shims/python3")
    expected = add_interpreter(tmp_path / "bin/python3.14")
    assert f"ran with {expected}\n" in run_make(checkout).stdout
    assert "pip install" not in run_make(checkout).stdout
    assert f"ran with {other}\n" in run_make(checkout, f"PYTHON={other}").stdout


@pytest.mark.parametrize("name", ["python3", "python3.15"])
def test_accepts_a_later_release_that_python_version_hides(checkout, tmp_path, name):
    expected = add_interpreter(tmp_path / "shims" / name, "[ $1$PWD != -c/ -a $1 = -c ] && exit 1")
    assert f"ran with {expected}\n" in run_make(checkout).stdout


@pytest.mark.parametrize("arguments", [[], ["PYTHON=python3"]])
def test_reports_a_missing_interpreter(checkout, tmp_path, arguments):
    add_interpreter(tmp_path / "bin/python3", "exit 1")
    result = run_make(checkout, *arguments)
    assert result.returncode != 0
    assert "Python 3.14 or later" in result.stderr


@pytest.mark.parametrize("damage", ["no interpreter", "no pip", "moved"])
def test_rebuilds_an_unusable_venv(checkout, tmp_path, damage):
    add_interpreter(tmp_path / "bin/python3.14")
    run_make(checkout)
    match damage:
        case "no interpreter":
            (checkout / ".venv/bin/python").unlink()
        case "no pip":
            (checkout / ".venv/no-pip").touch()
        case "moved":
            checkout = checkout.rename(tmp_path / "moved")
    output = run_make(checkout).stdout
    assert "pip install" in output
    assert "ran with" in output
