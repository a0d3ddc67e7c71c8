import pytest

from spacy_bert_crf.importing.labels import parse_labels
from spacy_bert_crf.schemes.scheme import Scheme
from spacy_bert_crf.util.errors import UserError


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ("I-A B-A O", "O B-A I-A"),
        ("A-B A-I O", "O A-B A-I"),
        ("[PAD] O b_a i_a X [CLS] <pad>", "O b_a i_a"),
        ("O B I", "O B I"),
        ("O PER 地名", "O PER PER 地名 地名"),
        ("O B-A I-C", "O B-A - I-C I-C"),
        ("O B-A M-A E-A S-C", "O B-A M-A E-A - - - - S-C"),
        ("O B-A E-A U-A", "O B-A - E-A U-A"),
        ("O B-A I-A E-A", "O B-A I-A E-A B-A"),
        ("O B-work-of-art I-work-of-art", "O B-work-of-art I-work-of-art"),
    ],
)
def test_each_tag_takes_the_right_row(labels, expected):
    names = labels.split()
    tags = parse_labels(dict(enumerate(names)))
    sources = tags.map_tags(Scheme(tags.scheme_name, list(tags.rows)))
    assert " ".join(names[s.row] if s.is_trained else "-" for s in sources) == expected


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("LABEL_0 LABEL_1", "not entity tags"),
        ("O LABEL_1", "'LABEL_1' is not an entity tag"),
        ("NOUN VERB X", "not entity tags"),
        ("B M E S", "not entity tags"),
        ("O", "not entity tags"),
        ("O . , ?", "'.' is not an entity tag"),
        ("O B-PER DATE", "'DATE' is not an entity tag"),
        ("O I-PER M-PER", "'I-PER' and 'M-PER' are the same tag"),
    ],
)
def test_other_labels_are_refused(labels, message):
    with pytest.raises(UserError, match=message):
        parse_labels(dict(enumerate(labels.split())))
