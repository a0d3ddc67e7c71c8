"""Metadata is in pyproject.toml. This adds the project files that `init` writes."""

import shutil
import sys
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).parent
sys.path.insert(0, str(ROOT))


class BuildWithTemplate(build_py):
    def run(self) -> None:
        from spacy_bert_crf.training.project_files import list_template_files

        super().run()
        for name in list_template_files(ROOT):
            target = Path(self.build_lib, "spacy_bert_crf", "template", name)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(ROOT / name, target)


setup(cmdclass={"build_py": BuildWithTemplate})
