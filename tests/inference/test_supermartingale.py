"""Each step of the betting test: the batches, the wealth, the average over splits and the search."""

from itertools import permutations, product

import numpy as np
import pytest
from scipy import stats

from ivpoly.inference import supermartingale
from ivpoly.inference.sample_splitting import split_sample
from ivpoly.inference.shrinkage import predict_probabilities
from ivpoly.inference.supermartingale import build_bets, compute_max_running_mean, find_largest_rejected
from support.simulate import get_seeds


def build_single_pool_bets(batches, scores, constants):
    is_cell, pool_indices = np.ones(batches.shape[2:], bool), np.zeros(batches.shape[2], int)
    prediction = predict_probabilities(batches.cumsum(axis=1)[:, :-1], is_cell, pool_indices)
    return build_bets(batches, prediction.probabilities, scores, constants, 1.0)


def test_batches_are_hypergeometric():
    table = np.array([[7.0, 2, 3], [0, 0, 0], [1, 4, 4]])
    batches = split_sample(table, 3, 4000, np.ones(2, int), 1 / 3, np.random.default_rng(0)).batches
    assert (batches.sum(axis=1) == table[[0, 2]]).all()
    assert (batches.sum(axis=3) == [4, 3]).all()
    for batch, cell in product(range(3), repeat=2):
        frequencies = np.bincount(batches[:, batch, 0, cell].astype(int), minlength=5) / 4000
        assert frequencies == pytest.approx(stats.hypergeom.pmf(range(5), 12, table[0, cell], 4), abs=0.03)


@pytest.mark.parametrize("rates", [(0.5, 0.5), (0.02, 0.9), (0.0, 0.3)])
def test_expected_wealth_is_at_most_one(rates):
    events = np.array(list(product(range(3), repeat=8)), float).reshape(-1, 4, 2)
    probabilities = stats.binom.pmf(events, 2, rates).prod(axis=(1, 2))
    scores = np.tile([[0.0, 1.0], [0.0, -2.0]], (len(events), 3, 1, 1))
    bets = build_single_pool_bets(np.stack([2 - events, events], axis=-1), scores, np.full((len(events), 3), 0.25))
    truth = 0.25 + rates[0] - 2 * rates[1]
    at_truth, below = bets.compute_wealth(np.array([truth, truth - 0.5])[:, None, None], 0.2) @ probabilities
    assert 0.4 < at_truth <= 1 < below


@pytest.mark.parametrize("seed", get_seeds(5))
def test_wealth_decreases_in_null_bounds(seed):
    rng = np.random.default_rng(seed)
    batches = split_sample(rng.integers(3, 40, (2, 3)).astype(float), 3, 50, np.ones(7, int), 0.1, rng).batches
    bets = build_single_pool_bets(batches, rng.normal(size=(50, 7, 2, 3)), np.zeros((50, 7)))
    wealth = bets.compute_wealth(bets.predicted_means - 2 + rng.exponential(0.02, (200, 50, 7)).cumsum(axis=0), 0.05)
    assert (np.diff(wealth, axis=0) <= 1e-12).all()
    assert wealth[0].mean() > 20 > 1 > wealth[-1].mean()


@pytest.mark.parametrize("wealths", [(6, 0, 0, 0, 0, 0), (3, 2, 1, 0, 0, 0), (2, 2, 1, 1, 0, 0)])
def test_max_running_mean_satisfies_markov_inequality(wealths):
    orders = np.array(list(permutations(wealths)), float)
    best = compute_max_running_mean(orders, 6)
    assert best.max() > 1
    assert all((best >= level).mean() <= 1 / level + 1e-12 for level in np.unique(best))
    for completed_count in range(1, 6):
        assert compute_max_running_mean(orders[:, :completed_count], 6) == pytest.approx(
            compute_max_running_mean(orders * (np.arange(6) < completed_count), 6)
        )


def test_every_tested_batch_has_a_unit_from_every_tested_arm():
    table = np.array([[size - size // 2, size // 2] for size in range(1, 30)], float)
    batches = split_sample(table, 2, 3, np.array([2, 2, 1]), 0.4, np.random.default_rng(0)).batches
    assert (batches.sum(axis=1) == table[4:]).all()
    assert batches[:, 1:].sum(axis=3).min(axis=(0, 2)).tolist() == [2, 2, 1]
    assert batches[0, :, 20].sum(axis=1).tolist() == [10, 6, 6, 3]


def test_compression_lowers_the_wealth_slightly(monkeypatch):
    rng = np.random.default_rng(0)
    batches = split_sample(rng.integers(3, 40, (60, 3)).astype(float), 3, 20, np.ones(7, int), 0.1, rng).batches
    arguments = batches, rng.normal(size=(60, 3)) * rng.exponential(size=(60, 1)), np.zeros((20, 7))
    compressed = build_single_pool_bets(*arguments)
    monkeypatch.setattr(supermartingale, "_compress_bets", lambda bets: bets)
    exact = build_single_pool_bets(*arguments)
    assert compressed.gains.shape[2] < exact.gains.shape[2]
    for stake in exact.max_stakes[..., None] * np.array([0.01, 0.3, 1])[:, None, None, None]:
        lower, upper = (np.vecdot(np.log1p(stake * bets.gains), bets.counts) for bets in (compressed, exact))
        variance = np.vecdot((stake * exact.gains) ** 2, exact.counts)
        assert (lower <= upper + 1e-12).all()
        assert (upper - lower <= 0.1 * variance).all()


@pytest.mark.parametrize("case_count", [1, 3, 50])
def test_search_returns_the_smallest_limit_of_all_cases(case_count):
    limits = np.random.default_rng(case_count).uniform(0.2, 0.9, case_count)
    limit = find_largest_rejected(lambda values, cases: values[:, None] <= limits[cases], case_count, 0.0, 1.0)
    assert 0 <= limits.min() - limit < 1e-5
