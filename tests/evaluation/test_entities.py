import pytest
import spacy
from spacy.scorer import get_ner_prf
from spacy.tokens import Doc
from spacy.training import Example

from spacy_bert_crf.evaluation.scorer import build_scorer
from spacy_bert_crf.schemes.record import COMPLETE_LABELS

nlp = spacy.blank("zh")
score_examples = build_scorer()


def make_example(text, predicted, words, tags, spaces=None):
    doc = nlp.make_doc(text)
    doc.ents = [doc.char_span(*entity) for entity in predicted]
    return Example(doc, Doc(nlp.vocab, words, spaces or [False] * len(words), ents=tags))


def test_a_part_of_a_gold_word_is_wrong():
    words, tags = ["张三", "在", "北京市"], ["B-PER", "O", "B-LOC"]
    assert (
        score_examples([make_example("张三在北京市", [(0, 1, "PER"), (3, 5, "LOC")], words, tags)])[
            "ents_f"
        ]
        == 0
    )
    assert (
        score_examples([make_example("张三在北京市", [(0, 2, "PER"), (3, 6, "LOC")], words, tags)])[
            "ents_f"
        ]
        == 1
    )


def test_keys_and_values_match_spacy():
    predicted = [(0, 1, "PER"), (1, 2, "ORG"), (2, 3, "PER")]
    examples = [make_example("甲乙丙", predicted, list("甲乙丙"), ["B-PER", "B-LOC", "O"])]
    actual, expected = score_examples(examples, batch_size=8), get_ner_prf(examples)
    for label, row in expected.pop("ents_per_type").items():
        assert actual["ents_per_type"][label] == pytest.approx(row)
    assert {key: actual[key] for key in expected} == pytest.approx(expected)
    assert actual["ents_macro_f"] == pytest.approx(2 / 3 / 3)
    assert score_examples([]).items() >= get_ner_prf([]).items()


@pytest.mark.parametrize(
    ("extra", "complete", "precision"),
    [
        ((2, 4, "LOC"), (), 1.0),
        ((2, 4, "LOC"), ("PER",), 1.0),
        ((2, 4, "LOC"), ("LOC",), 0.5),
        ((3, 5, "LOC"), (), 0.5),
        ((1, 3, "LOC"), (), 0.5),
    ],
)
def test_partial_gold_excludes_only_unannotated_predictions(extra, complete, precision):
    tags = ["B-PER", "B-PER", None, None, "O"]
    case = make_example("甲乙丙丁戊", [(0, 1, "PER"), extra], list("甲乙丙丁戊"), tags)
    case.reference.user_data[COMPLETE_LABELS] = complete
    assert score_examples([case])["ents_p"] == precision


def test_gold_may_differ_in_whitespace():
    words, tags = ["张三", "在", "北京"], ["B-PER", "O", "B-LOC"]
    case = make_example("张三在北京", [(0, 2, "PER"), (3, 5, "LOC")], words, tags, [True] * 3)
    assert score_examples([case])["ents_f"] == 1
