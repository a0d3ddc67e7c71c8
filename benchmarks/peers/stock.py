"""Stock spaCy: `transformer` + `ner`, as its quickstart configures them."""

from pathlib import Path
from typing import Any

import spacy
from spacy.training import Example

from benchmarks.peers import LABELS, STOCK_CONFIG, batch_by_length
from benchmarks.pipeline_system import PipelineSystem, get_spans
from benchmarks.system import Span


def export_model(transformer: str, directory: Path) -> None:
    overrides = {
        "vars.transformer": transformer,
        "components.ner.scorer.@scorers": "spacy.ner_scorer.v1",
    }
    config = spacy.util.load_config(STOCK_CONFIG, overrides=overrides)
    nlp = spacy.util.load_model_from_config(config, auto_fill=True)
    doc = nlp.make_doc(" ".join("x" for _ in LABELS))
    example = Example.from_dict(doc, {"entities": [f"U-{label}" for label in LABELS]})
    nlp.initialize(lambda: [example])
    # The parser scores every transition at every token whatever its weights. Untrained, it could
    # make each token an entity, or the whole text one, so it is biased to "outside".
    ner: Any = nlp.get_pipe("ner")
    transitions = [ner.moves.get_class_name(index) for index in range(ner.moves.n_moves)]
    ner.model.get_ref("lower").get_param("b")[transitions.index("O")] = 1000.0
    nlp.to_disk(directory)


class Tagger(PipelineSystem):
    def __init__(self, directory: Path, variant: str) -> None:
        super().__init__(directory)

    def tag_texts(self, texts: list[str], batch_tokens: int) -> list[list[Span]]:
        spans: list[list[Span]] = [[] for _ in texts]
        for batch in batch_by_length([len(text) + 2 for text in texts], batch_tokens):
            docs = self.nlp.pipe((texts[i] for i in batch), batch_size=len(batch))
            for index, doc in zip(batch, docs):
                spans[index] = get_spans(doc)
        return spans
