import numpy as np
import pytest
from scipy import stats

from ivpoly.core.errors import IvpolyError
from ivpoly.identification.binary_chain import chain_bounds, compute_chain_interval


def contains_union(outer, inner):
    return all(any(a - 1e-12 <= lower and upper <= b + 1e-12 for a, b in outer) for lower, upper in inner)


def enumerate_prevalences(rates, arm_probabilities):
    """Return P(X=1) in every chain on a grid of P(Y=1 | X) that reproduces the rates."""
    grid = np.linspace(0, 1, 401)
    q0, q1 = (q[~np.eye(len(grid), dtype=bool)][:, None] for q in np.meshgrid(grid, grid))
    x_given_a = (rates - q0) / (q1 - q0)
    return x_given_a[(np.abs(x_given_a - 0.5) <= 0.5 + 1e-12).all(axis=1)] @ arm_probabilities


@pytest.mark.parametrize("seed", range(25))
def test_bounds_match_grid_search(seed):
    rng = np.random.default_rng(seed)
    rates = rng.choice(11, rng.integers(2, 5), replace=False) / 10
    arm_probabilities = rng.dirichlet(np.ones(len(rates)))
    prevalences = enumerate_prevalences(rates, arm_probabilities)
    pieces = chain_bounds(rates, arm_probabilities)
    assert np.any(
        [(lower - 1e-9 <= prevalences) & (prevalences <= upper + 1e-9) for lower, upper in pieces], axis=0
    ).all()
    for lower, upper in pieces:
        assert np.abs(prevalences - lower).min() < 1e-9
        assert np.abs(prevalences - upper).min() < 1e-9
        assert max(np.abs(prevalences - point).min() for point in np.linspace(lower, upper, 9)) < 0.02


@pytest.mark.parametrize(
    ("rates", "arm_probabilities", "pieces"),
    [
        ([0.04, 0.15, 0.85], [0.5, 0.3, 0.2], [(13 / 64, 47 / 170), (123 / 170, 51 / 64)]),
        ([0.4, 0.6], [0.5, 0.5], [(1 / 6, 5 / 6)]),
        ([0, 1], [0.7, 0.3], [(0.3, 0.3), (0.7, 0.7)]),
        ([0, 1], [0.5, 0.5], [(0.5, 0.5)]),
        ([0.3, 0.3, 0.3], [0.1, 0.2, 0.7], [(0, 1)]),
        ([0, 0], [0.5, 0.5], [(0, 1)]),
        ([1, 1], [0.5, 0.5], [(0, 1)]),
        ([0.2], [1], [(0, 1)]),
        ([0.4, 0.6, 1], [0.5, 0.5, 0], [(1 / 6, 5 / 6)]),
    ],
)
def test_bounds_match_hand_calculation(rates, arm_probabilities, pieces):
    np.testing.assert_allclose(chain_bounds(rates, arm_probabilities), pieces, atol=1e-12)


@pytest.mark.parametrize(
    ("rates", "arm_probabilities", "message"),
    [
        ([0.2, 1.2], [0.5, 0.5], "between 0 and 1"),
        ([[0.2, 0.8], [0.3, 0.7]], [0.5, 0.5], "one rate"),
        ([0.2, np.nan], [0.5, 0.5], "missing"),
        ([0.2, 0.4], [1.5, -0.5], "negative"),
        ([0.2, 0.4], [0.5, 0.4], "sum to 1"),
        ([0.2, 0.4], [1], "each of the 2 arms"),
        ([], [], "one or more"),
    ],
)
def test_invalid_probabilities_raise(rates, arm_probabilities, message):
    with pytest.raises(IvpolyError, match=message):
        chain_bounds(rates, arm_probabilities)


@pytest.mark.parametrize("method", ["kl", "exact"])
@pytest.mark.parametrize("has_known_arm_probabilities", [False, True])
@pytest.mark.parametrize(
    ("rates", "arm_probabilities", "n"),
    [
        ([0.04, 0.15, 0.85], [0.5, 0.3, 0.2], 500),
        ([0, 1], [0.8, 0.2], 400),
        ([0.1, 0.9, 1], [0.7, 0.28, 0.02], 30),
        ([0.3] * 6, [1 / 6] * 6, 300),
    ],
)
def test_interval_covers_the_identified_set(rates, arm_probabilities, n, has_known_arm_probabilities, method):
    rng = np.random.default_rng(0)
    rates, arm_probabilities = np.array(rates), np.array(arm_probabilities)
    cells = (arm_probabilities[:, None] * np.column_stack([1 - rates, rates])).ravel()
    truth = chain_bounds(rates, arm_probabilities)
    samples = rng.multinomial(n, cells, 300).reshape(300, -1, 2)
    is_covered = [
        contains_union(
            compute_chain_interval(counts, 0.2, method, arm_probabilities if has_known_arm_probabilities else None),
            truth,
        )
        for counts in samples
    ]
    assert np.mean(is_covered) >= 0.8


def test_interval_allocates_alpha_as_in_proof():
    counts = np.array([[720, 80], [40, 160]])
    for arm_probabilities, confidence in [(None, 0.975**0.5), (np.array([0.8, 0.2]), 0.95**0.5)]:
        low, high = (stats.binomtest(row[1], row.sum()).proportion_ci(confidence) for row in counts)
        p = (
            stats.binomtest(240, 1000).proportion_ci(0.975)
            if arm_probabilities is None
            else arm_probabilities @ np.array([low, high])
        )
        lower, upper = (p[0] - low.high) / (1 - low.high), p[1] / high.low
        np.testing.assert_allclose(
            compute_chain_interval(counts, 0.05, "exact", arm_probabilities), [(lower, upper), (1 - upper, 1 - lower)]
        )


@pytest.mark.parametrize("method", ["kl", "exact"])
@pytest.mark.parametrize("arm_probabilities", [None, np.array([0.8, 0.2])])
def test_interval_converges_to_bounds(method, arm_probabilities):
    interval = compute_chain_interval(np.array([[72, 8], [4, 16]]) * 1e8, 0.05, method, arm_probabilities)
    np.testing.assert_allclose(interval, chain_bounds([0.1, 0.8], [0.8, 0.2]), atol=1e-4)


def test_empty_arm_with_known_probability_allows_any_rate():
    arm_probabilities = np.array([0.75, 0.2, 0.05])
    interval = compute_chain_interval(np.array([[9e6, 1e6], [2e6, 8e6], [0, 0]]), 0.05, "exact", arm_probabilities)
    assert len(interval) == 2
    assert all(
        contains_union(interval, chain_bounds([0.1, 0.8, rate], arm_probabilities)) for rate in np.linspace(0, 1, 21)
    )


@pytest.mark.parametrize(
    ("counts", "arm_probabilities", "message"),
    [([[1, 2, 3]], None, "row for each arm"), ([[1.5, 2]], None, "whole"), ([[1, 2], [3, 4]], [1, 0], "probability 0")],
)
def test_invalid_counts_raise(counts, arm_probabilities, message):
    with pytest.raises(IvpolyError, match=message):
        compute_chain_interval(counts, 0.05, "kl", arm_probabilities)
