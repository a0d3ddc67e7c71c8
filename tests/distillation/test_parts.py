"""The student's initial weights, the loss on hidden states, and its training data."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier

import numpy as np
import pytest
import spacy
import torch
from hypothesis import given
from hypothesis import strategies as st
from thinc.api import Ragged, chain

from spacy_bert_crf.distillation import states
from spacy_bert_crf.distillation.augmented_corpus import EPOCHS, MAX_TOKENS, AugmentedCorpus
from spacy_bert_crf.distillation.head import shrink_head
from spacy_bert_crf.distillation.shrink import shrink_bert
from spacy_bert_crf.evaluation.dev_metrics import sample_texts
from spacy_bert_crf.layers.bert import Bert
from spacy_bert_crf.layers.encoder import Encoder
from spacy_bert_crf.models.parts import build_bilstm, build_output
from spacy_bert_crf.models.serialization import to_arguments
from spacy_bert_crf.schemes.entity import Entity
from spacy_bert_crf.schemes.record import Record

SPEC = {"pieces": 50, "positions": 12, "embedding": 32, "width": 32, "hidden": 64}
SPEC |= {"heads": 4, "layers": 2, "eps": 1e-12}
IDS, GROUPS = torch.arange(400) * 7 % 50, [(40, 10)]


def build_bert(spec, weights=None):
    if weights is None:
        weights = (
            {"network.embedding_projection.weight": None}
            if spec["embedding"] != spec["width"]
            else {}
        )
    return Bert(
        **to_arguments(Encoder, {"bert": spec}, weights)["bert_config"], precision="float32"
    )


def collect_block_outputs(bert, ids=IDS, groups=GROUPS):
    states_by_block = []
    hooks = [
        block.register_forward_hook(lambda *a: states_by_block.append(a[2]))
        for block in bert.blocks
    ]
    bert(ids, groups)
    for hook in hooks:
        hook.remove()
    return states_by_block


def build_teacher_and_student(layers, width):
    torch.manual_seed(0)
    teacher = build_bert(SPEC)
    for name, parameter in teacher.named_parameters():
        if "norm" not in name:
            torch.nn.init.normal_(parameter, std=0.1)
    run_forward = partial(teacher.eval(), IDS, GROUPS)
    spec, weights, targets = shrink_bert(teacher, SPEC, run_forward, layers=layers, width=width)
    student = build_bert(spec)
    student.load_state_dict(weights)
    return teacher, student.eval(), targets


@torch.no_grad()
def test_a_student_of_full_width_is_the_teachers_lowest_blocks():
    teacher, student, targets = build_teacher_and_student(1, 32)
    torch.testing.assert_close(student(IDS, GROUPS), collect_block_outputs(teacher)[0])
    assert [target.block_index for target in targets] == [1]


@torch.no_grad()
def test_a_narrow_student_is_initialized_near_its_targets():
    teacher, student, targets = build_teacher_and_student(2, 24)
    for actual, teacher_states, target in zip(
        collect_block_outputs(student), collect_block_outputs(teacher), targets
    ):
        assert (actual - target(teacher_states)).square().mean() < 0.3 * target.variance


def test_hidden_gradient_matches_autograd_for_any_row_order_and_thread():
    teacher, student, targets = build_teacher_and_student(2, 16)
    for layer in student.train().modules():
        layer.p = 0.0
    ids, groups = IDS[:12], [(1, 4), (1, 8)]
    with torch.no_grad():
        teacher_states = collect_block_outputs(teacher, ids, groups)
    errors = [
        (actual - target(rows)).square().mean() / target.variance
        for actual, rows, target in zip(
            collect_block_outputs(student, ids, groups), teacher_states, targets
        )
    ]
    (expected,) = torch.autograd.grad(
        states.LOSS_WEIGHT * sum(errors) / 2, student.position_embeddings
    )
    with states.add_hidden_state_loss(student, teacher, targets):
        output = student(ids, groups)
        # Both of the teacher's passes start before either one records its states.
        barrier = Barrier(2, timeout=30)
        teacher.blocks[0].register_forward_pre_hook(lambda *arguments: (barrier.wait(), None)[1])
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(torch.no_grad()(teacher), [ids[4:], ids[:4]], [[(1, 8)], [(1, 4)]]))
        output.backward(torch.zeros_like(output))
    torch.testing.assert_close(student.position_embeddings.grad, expected)


@pytest.fixture(scope="module", params=["zh", "en"])
def blank_nlp(request):
    return spacy.blank(request.param)


@given(name=st.text("ab 张\n", max_size=5), context=st.text("c. 在\t", max_size=5))
def test_only_unchanged_texts_have_gold_labels(blank_nlp, name, context):
    name = f"A{name}B"
    gold = Record(context + name + context, (Entity(len(context), len(context + name), "X"),))
    corpus = AugmentedCorpus(blank_nlp, [gold] * 6, [])
    for example in corpus(blank_nlp):
        if example.y.has_annotation("ENT_IOB"):
            assert (example.text, [ent.text for ent in example.y.ents]) == (gold.text, [name])
        assert example.text


def test_all_raw_text_is_read_in_short_chunks(blank_nlp):
    raw = [f"{i} " for i in range(95)] + ["word. " * 400]
    corpus = AugmentedCorpus(blank_nlp, [Record("a", (Entity(0, 1, "X"),))], raw)
    examples = [example for _ in range(EPOCHS) for example in corpus(blank_nlp)]
    assert {example.text for example in examples} >= set(raw[:-1])
    assert max(map(len, examples)) <= MAX_TOKENS


def test_augmented_english_keeps_its_spaces():
    nlp, text = spacy.blank("en"), "Ann Lee met Bob in town"
    corpus = AugmentedCorpus(
        nlp, [Record(text, (Entity(0, 7, "X"), Entity(12, 15, "X")))] * 200, []
    )
    texts = {example.text for example in corpus(nlp)}
    assert len(texts) > 50
    assert {word for variation in texts for word in variation.split()} == set(text.split())


def test_a_student_as_wide_as_the_embeddings():
    spec = SPEC | {"embedding": 16}
    teacher = build_bert(spec).eval()
    for parameter in teacher.parameters():
        torch.nn.init.normal_(parameter)
    actual, weights, _ = shrink_bert(
        teacher, spec, partial(teacher, IDS, GROUPS), layers=1, width=16
    )
    assert build_bert(actual).state_dict().keys() == weights.keys()


@pytest.mark.parametrize("width", [16, 32])
def test_student_has_whitespace_embeddings_and_no_exit_heads(width):
    spec = SPEC | {"num_whitespace_embeddings": 3, "exit_layers": [1]}
    teacher = build_bert(spec).eval()
    for parameter in teacher.parameters():
        torch.nn.init.normal_(parameter)
    teacher.whitespace_embeddings.weight.data[:] = teacher.word_embeddings.weight[:3]
    run_forward = partial(teacher, IDS, GROUPS)
    student_spec, weights, _ = shrink_bert(teacher, spec, run_forward, layers=1, width=width)
    student = build_bert(student_spec).eval()
    student.load_state_dict(weights)
    assert student.exits is None
    ids = torch.arange(3)
    torch.testing.assert_close(student(ids + SPEC["pieces"], [(1, 3)]), student(ids, [(1, 3)]))


def test_head_without_an_encoder_keeps_the_scores_of_every_sequence():
    torch.manual_seed(0)
    axes, mean, inputs = torch.linalg.qr(torch.randn(32, 16)).Q, torch.randn(32), torch.randn(9, 16)
    head, lengths = build_output(), np.array([9], "i")
    head.shims[0].build({"inputs": 32, "tags": 5, "depth": 2})
    expected = head.predict(Ragged((inputs @ axes.T + mean).numpy(), lengths)).data
    shrink_head(head, states.Target(0, 1.0, mean, axes))
    actual = head.predict(Ragged(inputs.numpy(), lengths)).data
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_long_texts_fill_the_sample():
    texts = sample_texts(["a", "b" * 50_000], 6000)
    assert 5000 <= sum(map(len, texts)) <= 6000


def test_a_narrow_bilstm_keeps_the_units_that_the_scores_read():
    torch.manual_seed(0)
    axes, mean = torch.linalg.qr(torch.randn(32, 16)).Q, torch.randn(32)
    student_inputs = torch.randn(9, 16)
    lengths = np.array([4, 5], "i")
    teacher_inputs = Ragged((student_inputs @ axes.T + mean).numpy(), lengths)
    head = chain(build_bilstm(32, "float32"), build_output())
    head.layers[1].initialize(head.layers[0].initialize(teacher_inputs).predict(teacher_inputs))
    lstm, output = (layer.shims[0] for layer in head.layers)
    output.reshape(tags=5)
    with torch.no_grad():
        for direction in range(2):
            unused = torch.randperm(32)[:16]
            lstm.module.recurrent[direction, unused] = 0
            output.module.linear.weight[:, unused + 32 * direction] = 0
    bias = output.module.linear.bias.detach().numpy()
    expected = head.predict(teacher_inputs).data - bias
    shrink_head(head, states.Target(0, 1.0, mean, axes))
    assert lstm.spec["width"] == 16
    actual = head.predict(Ragged(student_inputs.numpy(), lengths)).data - bias
    np.testing.assert_allclose(actual, 2 * expected, atol=1e-5)


@torch.no_grad()
def test_a_saved_student_with_an_embedding_projection_still_builds():
    teacher, _, _ = build_teacher_and_student(1, 32)
    weights = {
        "embedding_projection.weight": torch.eye(32),
        "embedding_projection.bias": torch.zeros(32),
    }
    student = build_bert(SPEC | {"project": True}, {"network.embedding_projection.weight": None})
    student.load_state_dict(teacher.state_dict() | weights)
    torch.testing.assert_close(student.eval()(IDS, GROUPS), teacher(IDS, GROUPS))
