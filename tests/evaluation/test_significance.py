from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spacy_bert_crf.evaluation.significance import compute_bootstrap_interval, paired_test


def compute_f1(counts):
    correct, predicted, gold = np.sum(counts, axis=0)
    return 2 * correct / max(predicted + gold, 1)


def simulate_counts(rng, gold, recall):
    correct = rng.binomial(gold, recall)
    return np.stack([correct, correct + rng.poisson(0.2, len(gold)), gold], axis=1)


def test_intervals_match_naive_bootstrap():
    rng = np.random.default_rng(1)
    gold = rng.poisson(2, 200)
    first, second = simulate_counts(rng, gold, 0.7), simulate_counts(rng, gold, 0.8)
    draws = rng.integers(200, size=(4000, 200))
    scores = np.array([(compute_f1(first[draw]), compute_f1(second[draw])) for draw in draws])
    quantiles = [0.025, 0.975]
    assert compute_bootstrap_interval(first) == pytest.approx(
        np.quantile(scores[:, 0], quantiles), abs=0.004
    )
    difference = paired_test(first, second)
    assert (difference.low, difference.high) == pytest.approx(
        np.quantile(np.diff(scores), quantiles), abs=0.004
    )
    assert difference.f == pytest.approx(compute_f1(second) - compute_f1(first))


@settings(max_examples=20)
@given(st.integers(1, 7), st.integers(0, 1000))
def test_the_p_value_matches_exact_permutation_test(size, seed):
    rng = np.random.default_rng(seed)
    gold = rng.poisson(2, size)
    first, second = simulate_counts(rng, gold, 0.4), simulate_counts(rng, gold, 0.9)
    swaps = (np.array(swap)[:, None] for swap in product([False, True], repeat=size))
    deltas = np.abs(
        [
            compute_f1(np.where(s, first, second)) - compute_f1(np.where(s, second, first))
            for s in swaps
        ]
    )
    exact = np.mean(deltas >= deltas[0] - 1e-9)
    assert paired_test(first, second).p_value == pytest.approx(exact, abs=0.02)


def test_results_are_independent_of_sentence_order():
    rng = np.random.default_rng(2)
    counts = simulate_counts(rng, rng.poisson(2, 50), 0.8)
    assert compute_bootstrap_interval(counts) == compute_bootstrap_interval(counts[::-1])
    assert compute_bootstrap_interval(counts) != compute_bootstrap_interval(counts, seed=1)
    assert paired_test(counts, counts) == (0, 0, 0, 1)
