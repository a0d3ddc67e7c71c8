"""The lattice against an enumeration of all paths, and against pytorch-crf."""

from collections import defaultdict
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torchcrf import CRF

from spacy_bert_crf.crf.posterior import Posterior, compute_kl_divergence, compute_marginal_loss
from spacy_bert_crf.crf.potentials import Potentials
from spacy_bert_crf.crf.spans import compute_span_probabilities, find_candidates
from spacy_bert_crf.crf.viterbi import Viterbi
from spacy_bert_crf.layers.decoders import MEMMDecoder
from spacy_bert_crf.schemes.entity import Entity
from spacy_bert_crf.schemes.scheme import Scheme

FIELDS = ("emissions", "start", "transitions", "end")
random_batches = given(
    kind=st.sampled_from(["BIO", "BMES"]),
    lengths=st.lists(st.integers(0, 4), min_size=1, max_size=4),
    seed=st.integers(0, 1000),
)
limit_examples = settings(max_examples=30)


def sample_potentials(kind, lengths, seed, scale=2.0):
    scheme, rng = Scheme(kind, ["A", "B"]), np.random.default_rng(seed)
    tag_count = len(scheme)
    shapes = [(sum(lengths), tag_count), tag_count, (tag_count, tag_count), tag_count]
    emissions, *transitions = (rng.normal(0, scale, shape).astype("f") for shape in shapes)
    return scheme, Potentials(emissions, np.array(lengths), *transitions), rng


def enumerate_paths(scheme, length):
    paths = np.array(list(product(range(len(scheme)), repeat=length)))
    legal = scheme.can_follow[paths[:, :-1], paths[:, 1:]].all(axis=1)
    return paths[legal & scheme.can_start[paths[:, 0]] & scheme.can_end[paths[:, -1]]]


def score_paths(scheme, potentials, tensors=None):
    """Yield, for each non-empty sequence, its index, its rows, its legal paths and their scores."""
    emissions, start, transitions, end = tensors or (
        torch.tensor(getattr(potentials, name)).double() for name in FIELDS
    )
    for i, length in enumerate(potentials.lengths):
        if length:
            rows, paths = potentials.offsets[i] + np.arange(length), enumerate_paths(scheme, length)
            inner = emissions[rows, paths].sum(1) + transitions[paths[:, :-1], paths[:, 1:]].sum(1)
            yield i, rows, paths, start[paths[:, 0]] + inner + end[paths[:, -1]]


@pytest.mark.parametrize("extra_fraction", [0.0, 0.4], ids=["full", "partial"])
@limit_examples
@random_batches
def test_loss_and_gradients(extra_fraction, kind, lengths, seed):
    scheme, potentials, rng = sample_potentials(kind, lengths, seed)
    tensors = [torch.tensor(getattr(potentials, p)).double().requires_grad_() for p in FIELDS]
    allowed = rng.random(potentials.emissions.shape) < extra_fraction
    expected = sum(tensor.sum() * 0 for tensor in tensors)
    for _, rows, paths, scores in score_paths(scheme, potentials, tensors):
        allowed[rows, rng.choice(paths)] = True
        inside = allowed[rows, paths].all(axis=1)
        expected = expected + scores.logsumexp(0) - scores[inside].logsumexp(0)
    expected.backward()
    legal = potentials.restrict_transitions(scheme)
    loss, gradient = compute_marginal_loss(legal, legal.restrict_tags(allowed))
    assert loss == pytest.approx(expected.item(), abs=1e-5)
    for name, tensor in zip(FIELDS, tensors):
        np.testing.assert_allclose(getattr(gradient, name), tensor.grad, atol=1e-5)


@limit_examples
@random_batches
def test_divergence_and_gradients(kind, lengths, seed):
    (scheme, student, _), (_, teacher, _) = (
        sample_potentials(kind, lengths, seed + i) for i in (0, 1)
    )
    tensors = [torch.tensor(getattr(student, p)).double().requires_grad_() for p in FIELDS]
    expected = sum(tensor.sum() * 0 for tensor in tensors)
    pairs = zip(score_paths(scheme, student, tensors), score_paths(scheme, teacher))
    for (*_, student_scores), (*_, teacher_scores) in pairs:
        student_scores, teacher_scores = (
            (student_scores / 2).log_softmax(0),
            (teacher_scores / 2).log_softmax(0),
        )
        expected = expected + 4 * (teacher_scores.exp() * (teacher_scores - student_scores)).sum()
    expected.backward()
    loss, gradient = compute_kl_divergence(
        student.restrict_transitions(scheme), teacher.restrict_transitions(scheme), 2.0
    )
    assert loss == pytest.approx(expected.item(), abs=1e-4)
    for name, tensor in zip(FIELDS, tensors):
        np.testing.assert_allclose(getattr(gradient, name), tensor.grad, atol=1e-5)


def join_random_rows(scheme, potentials, rng, fraction):
    """Return the constrained potentials, and `score_paths` of the paths that they allow."""
    joined = (rng.random(len(potentials.emissions)) < fraction) & ~potentials.is_first[:-1]
    sequences = []
    for index, rows, paths, scores in score_paths(scheme, potentials):
        boundaries = set(np.flatnonzero(joined[rows]))
        is_allowed = np.array(
            [not any(boundaries & {e.start, e.end} for e in scheme.decode(path)) for path in paths]
        )
        sequences.append((index, rows, paths[is_allowed], scores[is_allowed]))
    return potentials.restrict_transitions(scheme).join_rows(joined), sequences


@pytest.mark.parametrize("joined_fraction", [0, 0.4])
@pytest.mark.parametrize("emission_scale", [1, 8], ids=["dense", "pruned"])
@limit_examples
@random_batches
def test_best_and_n_best_paths(joined_fraction, emission_scale, kind, lengths, seed):
    scheme, potentials, rng = sample_potentials(kind, lengths, seed)
    potentials = replace(potentials, emissions=potentials.emissions * emission_scale)
    constrained, sequences = join_random_rows(scheme, potentials, rng, joined_fraction)
    viterbi, log_partitions = Viterbi(constrained), Posterior(constrained).compute_log_partitions()
    assert len(viterbi.best_path) == sum(lengths)
    for index, rows, paths, scores in sequences:
        order = scores.argsort(descending=True)[:6].numpy()
        assert viterbi.best_path[rows].tolist() == paths[order[0]].tolist()
        actual_scores, actual_paths = map(np.array, zip(*viterbi.find_n_best(index, 6)))
        assert actual_paths.tolist() == paths[order].tolist()
        probabilities = np.exp(actual_scores - log_partitions[index])
        np.testing.assert_allclose(probabilities, scores.softmax(0)[order], atol=1e-5)


@pytest.mark.parametrize(("temperature", "joined_fraction"), [(1.0, 0), (1.7, 0.4)])
@limit_examples
@random_batches
def test_confidences_and_candidates(temperature, joined_fraction, kind, lengths, seed):
    scheme, potentials, rng = sample_potentials(kind, lengths, seed)
    constrained, sequences = join_random_rows(scheme, potentials, rng, joined_fraction)
    expected = defaultdict(float)
    for _, rows, paths, scores in sequences:
        for path, probability in zip(paths, (scores / temperature).softmax(0).tolist()):
            for start, end, label in scheme.decode(path):
                expected[Entity(rows[0] + start, rows[0] + end, label)] += probability
    assert_span_probabilities(Posterior(constrained, temperature), scheme, expected)


@pytest.mark.parametrize("kind", ["BIO", "BMES"])
@pytest.mark.parametrize(("depth", "length"), [(2, 3), (3, 2)])
@pytest.mark.parametrize("seed", range(3))
def test_nested_confidence_sums_the_joint_paths_that_contain_the_span(kind, depth, length, seed):
    scheme, potentials, _ = sample_potentials(kind, [length] * depth, seed)
    sequences = [
        [(set(scheme.decode(path)), score) for path, score in zip(paths, scores.tolist())]
        for *_, paths, scores in score_paths(scheme, potentials)
    ]
    weights, partition = defaultdict(float), 0.0
    for joint_path in product(*sequences):
        entity_sets, scores = zip(*joint_path)
        partition += np.exp(sum(scores))
        for entity in set.union(*entity_sets):
            weights[entity] += np.exp(sum(scores))
    scheme = Scheme(kind, scheme.labels, depth)
    expected = {entity: weight / partition for entity, weight in weights.items()}
    assert_span_probabilities(Posterior(potentials.restrict_transitions(scheme)), scheme, expected)


def assert_span_probabilities(posterior, scheme, expected):
    actual = compute_span_probabilities(posterior, scheme, list(expected))
    np.testing.assert_allclose(actual, list(expected.values()), atol=1e-5)
    candidates = {span: value for span, value in expected.items() if value >= 0.02}
    assert dict(find_candidates(posterior, scheme, 0.02)) == pytest.approx(candidates, abs=1e-5)


@limit_examples
@random_batches
def test_loss_without_transition_constraints(kind, lengths, seed):
    scheme, potentials, rng = sample_potentials(kind, lengths, seed)
    potentials = replace(potentials.scale_scores(0), emissions=potentials.emissions)
    gold = rng.integers(len(scheme), size=sum(lengths))
    allowed = gold[:, None] == np.arange(len(scheme))
    loss, gradient = compute_marginal_loss(potentials, potentials.restrict_tags(allowed))
    probabilities = torch.tensor(potentials.emissions).double().softmax(1).numpy()
    assert loss == pytest.approx(-np.log(probabilities[allowed]).sum(), abs=1e-4)
    np.testing.assert_allclose(gradient.emissions, probabilities - allowed, atol=1e-5)


@limit_examples
@random_batches
def test_memm_is_a_product_of_local_softmaxes(kind, lengths, seed):
    scheme, raw, _ = sample_potentials(kind, lengths, seed)
    memm = MEMMDecoder(tags=len(scheme)).requires_grad_(False)
    memm.start_transitions[:] = torch.tensor(raw.start)
    memm.transitions[:] = torch.tensor(raw.transitions)
    outputs = memm(torch.tensor(raw.emissions), lengths, scheme)
    potentials = replace(raw, **{name: y.numpy() for name, y in zip(FIELDS, outputs)})
    legal = raw.restrict_transitions(scheme)
    for _, rows, paths, scores in score_paths(scheme, potentials):
        for path, score in zip(paths, scores):
            transitions = np.vstack([legal.start, legal.transitions[path[:-1]]])
            weights = np.exp(transitions + raw.emissions[rows])
            weights[-1] *= scheme.can_end
            steps = weights[np.arange(len(path)), path] / weights.sum(axis=1)
            assert score.exp().item() == pytest.approx(steps.prod(), abs=1e-4)
    partitions = Posterior(potentials.restrict_transitions(scheme)).compute_log_partitions()
    np.testing.assert_allclose(partitions, 0, atol=1e-5)


@pytest.mark.parametrize("kind", ["BIO", "BMES"])
@pytest.mark.parametrize("scale", [1.0, 15.0])
def test_matches_pytorch_crf(kind, scale):
    lengths = [40, 1, 2, 17, 300]
    scheme, potentials, _ = sample_potentials(kind, lengths, 0, scale)
    legal, crf = (
        potentials.restrict_transitions(scheme),
        CRF(len(scheme), batch_first=True).double(),
    )
    references = [crf.start_transitions, crf.transitions, crf.end_transitions]
    for parameter, name in zip(references, FIELDS[1:]):
        parameter.data[:] = torch.tensor(getattr(legal, name)).clamp(min=-1e4)
    gold = Viterbi(sample_potentials(kind, lengths, 1)[1].restrict_transitions(scheme)).best_path

    def pad_rows(rows):
        return torch.nn.utils.rnn.pad_sequence(rows.split(lengths), batch_first=True)

    emissions = torch.tensor(potentials.emissions).double().requires_grad_()
    mask = pad_rows(torch.ones(len(gold), dtype=torch.bool))
    expected = -crf(pad_rows(emissions), pad_rows(torch.tensor(gold)), mask)
    expected.backward()
    loss, gradient = compute_marginal_loss(
        legal, legal.restrict_tags(np.eye(len(scheme), dtype=bool)[gold])
    )
    assert loss == pytest.approx(expected.item(), abs=1e-4)
    for name, reference in zip(FIELDS, [emissions, *references]):
        np.testing.assert_allclose(getattr(gradient, name), reference.grad, atol=1e-5)
    assert Viterbi(legal).best_path.tolist() == sum(crf.decode(pad_rows(emissions), mask), [])
