"""Write every `configs/*.cfg` from `template.jinja`. Run it with `make configs`."""

import re
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

DIRECTORY = Path(__file__).parent

DEFAULTS = {
    # "transformer", "taglm", "hmm", or "sourced" for the components of a trained pipeline.
    "pipeline": "transformer",
    "encoder": "BiLSTM",
    "decoder": "CRF",
    "transformer_settings": {"frozen": 0.17},
    "epochs": "auto",
    "min_steps": 150,
    "dropout": 0.1,
    "augmentation": 0.3,
    "transformer_rate": "0.0001",
    "head_rate": "0.002",
    "output_rate": "0.02",
    "crf_rate": "0.02",
    "adversarial_epsilon": None,
}

SYSTEMS = {
    "bert_bilstm_crf": {
        "description": "The default: a fine-tuned transformer, a BiLSTM and a CRF.",
    },
    "accurate": {
        "description": "The default model, trained adversarially for six epochs.",
        "epochs": 6,
        "min_steps": 300,
        "adversarial_epsilon": 0.03,
    },
    "bert_cnn_crf": {
        "description": "A CNN instead of the BiLSTM. kernels = [1,3,5] applies three in parallel.",
        "encoder": "CNN",
    },
    "bert_crf": {
        "description": "A CRF directly on the transformer's output.",
        "encoder": "NoEncoder",
    },
    "bert_memm": {
        "description": "A maximum-entropy Markov model: locally normalized transitions.",
        "encoder": "NoEncoder",
        "decoder": "MEMM",
    },
    "bert_softmax": {
        "description": "Per-token cross-entropy and argmax. constrained = true decodes by Viterbi.",
        "encoder": "NoEncoder",
        "decoder": "Softmax",
    },
    "bilstm_crf": {
        "description": "A BiLSTM and a CRF on BERT's input embeddings, with no transformer layers.",
        "transformer_settings": {"layers": 0},
        "epochs": 10,
        "min_steps": 1000,
        "dropout": 0.3,
        "transformer_rate": "0.0005",
    },
    "taglm": {
        "description": "TagLM: a BiLSTM concatenated with a frozen BERT, then a BiLSTM and a CRF.",
        "pipeline": "taglm",
        "epochs": 5,
        "min_steps": 300,
        "transformer_rate": "0.0005",
    },
    "hmm": {
        "description": "A hidden Markov model, estimated from counts at initialization.",
        "pipeline": "hmm",
    },
    "continue": {
        "description": "Fine-tunes the pipeline in --paths.model on data that may add labels.",
        "pipeline": "sourced",
        "transformer_rate": "0.00003",
        "head_rate": "0.001",
        "crf_rate": "0.01",
    },
}


def render_configs() -> dict[str, str]:
    """Return the text of each config, by file name."""
    environment = Environment(
        loader=FileSystemLoader(DIRECTORY),
        undefined=StrictUndefined,
        line_statement_prefix="%",
        keep_trailing_newline=True,
    )
    template = environment.get_template("template.jinja")
    # A line statement consumes the blank lines after it, so restore one before each section.
    return {
        f"{name}.cfg": re.sub(r"\n+\[", "\n\n[", template.render(DEFAULTS | values))
        for name, values in SYSTEMS.items()
    }


if __name__ == "__main__":
    for file_name, text in render_configs().items():
        (DIRECTORY / file_name).write_text(text, encoding="utf-8", newline="\n")
