"""The component factories. Every `spacy.blank` imports this module, so it imports little."""

from collections.abc import Callable
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc
from thinc.api import Model

from spacy_bert_crf.schemes import extensions

extensions.register_extensions()

DEFAULT_MODEL = {
    "@architectures": "spacy-bert-crf.Tagger.v1",
    "tok2vec": {"@architectures": "spacy-bert-crf.Tok2VecTransformer.v1"},
    "encoder": {"@architectures": "spacy-bert-crf.BiLSTM.v1"},
    "decoder": {"@architectures": "spacy-bert-crf.CRF.v1"},
}


@Language.factory(
    "ner_crf",
    assigns=["doc.ents", "token.ent_iob", "token.ent_type", "span._.confidence"],
    default_config={
        "model": DEFAULT_MODEL,
        "scheme": "BMES",
        "threshold": 0.01,
        "overwrite": False,
        "confidence": True,
        "candidates": None,
        "spans_key": "candidates",
        "n_best": 0,
        "marginals": False,
        "marked_share": 0.5,
        "scorer": {"@scorers": "spacy-bert-crf.Scorer.v1"},
    },
    default_score_weights={"ents_f": 1.0, "ents_p": 0.0, "ents_r": 0.0, "ents_per_type": None},
)
def make_ner_crf(
    nlp: Language,
    name: str,
    model: Model,
    scheme: str,
    threshold: float,
    overwrite: bool,
    confidence: bool,
    candidates: float | None,
    spans_key: str,
    n_best: int,
    marginals: bool,
    marked_share: float,
    scorer: Callable[..., dict[str, Any]] | None,
) -> Any:
    """Build an `EntityTagger`. `Settings` describes the options."""
    from spacy_bert_crf.pipeline.component import EntityTagger
    from spacy_bert_crf.pipeline.settings import Settings

    settings = Settings(
        threshold=threshold,
        overwrite=overwrite,
        confidence=confidence,
        candidates=candidates,
        spans_key=spans_key,
        n_best=n_best,
        marginals=marginals,
        marked_share=marked_share,
    )
    return EntityTagger(nlp.vocab, model, name, scheme=scheme, settings=settings, scorer=scorer)


@Language.component("trf_data_cleaner")
def clean_trf_data(doc: Doc) -> Doc:
    """Remove `doc._.trf_data`.

    spaCy's `doc_cleaner` also sets `doc.tensor` to None, which breaks `Span.as_doc`.
    """
    user_data: dict[Any, Any] = doc.user_data
    user_data.pop(extensions.TRF_DATA, None)
    return doc
