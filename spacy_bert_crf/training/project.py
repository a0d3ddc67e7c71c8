"""Creating the spaCy project in a user's directory."""

from contextlib import ExitStack
from pathlib import Path

from spacy_bert_crf.training.project_files import list_template_files
from spacy_bert_crf.util.errors import UserError
from spacy_bert_crf.util.files import replace_file
from spacy_bert_crf.util.outputs import OutputKind, claim_output, validate_output_path

# Identical files are skipped, so any other existing file is the user's.
_PROJECT_FILE = OutputKind("this release's version of that file", lambda path: False)


def init_project(directory: Path) -> None:
    """Write the workflow, the configs and the sample, or nothing if an existing file differs."""
    if directory.exists() and not directory.is_dir():
        raise UserError(f"output {directory} exists and is not a directory: choose another path")
    package = Path(__file__).parents[1]
    # An editable install has no copy of the files, and is inside the checkout.
    root = package / "template" if (package / "template").is_dir() else package.parent
    contents = {directory / name: (root / name).read_bytes() for name in list_template_files(root)}
    paths = [path for path in contents if not path.is_file() or path.read_bytes() != contents[path]]
    for path in paths:
        validate_output_path(path, _PROJECT_FILE)
    with ExitStack() as stack:
        for path in paths:
            stack.enter_context(claim_output(path, _PROJECT_FILE))
        for path in paths:
            with replace_file(path) as temporary_path:
                temporary_path.write_bytes(contents[path])
