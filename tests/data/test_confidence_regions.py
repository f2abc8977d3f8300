from decimal import Decimal, localcontext

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ivpoly.core.errors import IvpolyError
from ivpoly.core.validation import validate_alpha
from ivpoly.data.confidence_regions import compute_cell_box, compute_kl_limits, compute_sidak_alpha, kl_polytope


def compute_divergence(proportion, p):
    """KL(proportion || p) in 80-digit arithmetic."""
    with localcontext(prec=80):
        q, p = Decimal(proportion), Decimal(p)
        return sum(a * (a / b).ln() if b else Decimal("inf") for a, b in [(q, p), (1 - q, 1 - p)] if a)


PROPORTIONS = [0, 1e-15, 1e-9, 1e-4, 0.01, 0.3, 0.5, 0.7, 0.999, 1 - 1e-9, 1]
RADII = [1e-18, 1e-14, 4e-9, 1e-6, 1e-3, 0.05, 1, 8, 40, 720]


def test_kl_limits_lie_outside_the_roots_by_less_than_1e_12():
    rng = np.random.default_rng(0)
    rare = 10 ** rng.uniform(-12, 0, 300)
    proportions = np.concatenate([np.repeat(PROPORTIONS, len(RADII)), rare, 1 - rare])
    radii = np.concatenate([np.tile(RADII, len(PROPORTIONS)), 10 ** rng.uniform(-13, 1.5, 600)])
    vectorized = compute_kl_limits(proportions, radii)
    for index, (proportion, radius) in enumerate(zip(proportions, radii, strict=True)):
        scalar = compute_kl_limits(np.array(proportion), radius)
        for lower, upper in [
            (float(scalar.lower), float(scalar.upper)),
            (vectorized.lower[index], vectorized.upper[index]),
        ]:
            assert 0 <= lower <= proportion <= upper <= 1
            assert lower == 0 or compute_divergence(proportion, lower) >= radius
            assert upper == 1 or compute_divergence(proportion, upper) >= radius
            assert compute_divergence(proportion, min(proportion, lower * (1 + 1e-12) + 1e-260)) <= radius
            assert compute_divergence(proportion, max(proportion, upper * (1 - 1e-12))) <= radius


def test_radius_zero_gives_a_point_and_infinity_gives_the_unit_interval():
    proportions = np.array(PROPORTIONS)
    box = compute_kl_limits(proportions[:, None], np.array([0, np.inf]))
    np.testing.assert_allclose([box.lower[:, 0], box.upper[:, 0]], [proportions, proportions], rtol=1e-12)
    assert (box.lower[:, 1] == 0).all()
    assert (box.upper[:, 1] == 1).all()


@pytest.mark.parametrize("counts", [[3, 0, 9, 1], [0, 5], [1, 10**9], [74, 11514, 0, 0]])
def test_exact_limits_have_the_stated_binomial_tails(counts):
    box = compute_cell_box(np.array(counts, float), 0.05, "exact")
    n, tail = sum(counts), 0.025 / len(counts)
    for count, lower, upper in zip(counts, box.lower, box.upper, strict=True):
        assert stats.binom.sf(count - 1, n, lower) == pytest.approx(tail, rel=1e-4) if count else lower == 0
        assert stats.binom.cdf(count, n, upper) == pytest.approx(tail, rel=1e-4) if count < n else upper == 1


def test_exact_box_is_inside_the_kl_box():
    counts = np.random.default_rng(1).poisson([0.3, 5, 400], size=(50, 4, 3)).astype(float)
    kl, exact = compute_cell_box(counts, 0.1, "kl"), compute_cell_box(counts, 0.1, "exact")
    assert (kl.lower <= exact.lower + 1e-14).all()
    assert (exact.upper <= kl.upper + 1e-14).all()


@pytest.mark.parametrize("method", ["kl", "exact"])
def test_arms_are_separate_and_an_empty_one_constrains_nothing(method):
    box = compute_cell_box(np.array([[0.0, 0, 0], [4, 1, 7]]), 0.05, method)
    assert box.lower[0].tolist() == [0, 0, 0]
    assert box.upper[0].tolist() == [1, 1, 1]
    np.testing.assert_allclose(box.upper[1], compute_cell_box(np.array([4.0, 1, 7]), 0.05, method).upper)


@pytest.mark.parametrize("method", ["kl", "exact"])
@pytest.mark.parametrize("n", [3, 40, 2000])
def test_box_has_nominal_coverage(method, n):
    truth = np.array([0.01, 0.09, 0.3, 0.6])
    box = compute_cell_box(np.random.default_rng(n).multinomial(n, truth, 4000).astype(float), 0.2, method)
    assert ((box.lower <= truth) & (truth <= box.upper)).all(axis=1).mean() >= 0.8


def test_kl_polytope_solves_equation_1_over_all_cells():
    counts = pd.DataFrame([[12, 30], [7, 51]])
    box = kl_polytope(counts, 0.05)
    assert box.lower.shape == (2, 2)
    for limits in (box.lower, box.upper):
        for count, limit in zip(counts.to_numpy().flat, limits.flat, strict=True):
            assert stats.entropy([count, 100 - count], [limit, 1 - limit]) == pytest.approx(np.log(8 / 0.05) / 100)


def test_sidak_alpha_matches_closed_form():
    assert compute_sidak_alpha(0.271, 3) == pytest.approx(0.1)
    assert compute_sidak_alpha(1e-20, 4) == pytest.approx(2.5e-21, rel=1e-12, abs=0)


@pytest.mark.parametrize("alpha", [0, 1, -0.1, 95, np.nan, "0.05", None, True, [0.05]])
def test_rejects_invalid_alpha(alpha):
    with pytest.raises(IvpolyError, match="alpha must be"):
        validate_alpha(alpha)


@pytest.mark.parametrize(
    ("counts", "cause"),
    [
        ([], "one or more"),
        (5, "one or more"),
        ([0, 0], "empty"),
        ([3, -1], "negative"),
        ([3, np.nan], "missing"),
        ([3, np.inf], "infinite"),
        ([0.3, 0.7], "whole"),
        (["a", "b"], "numbers"),
        ([[1, 2], [3]], "numbers"),
        (np.array([1j, 2]), "numbers"),
        ({"a": 1}, "numbers"),
    ],
)
def test_rejects_invalid_counts(counts, cause):
    with pytest.raises(IvpolyError, match=cause):
        kl_polytope(counts, 0.05)


def test_rejects_unknown_method():
    with pytest.raises(IvpolyError, match="'kl', 'exact'"):
        compute_cell_box(np.ones(2), 0.05, "wald")
