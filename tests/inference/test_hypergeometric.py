"""Fisher and Mantel-Haenszel tails, against SciPy's hypergeometric distribution."""

from functools import reduce

import numpy as np
import pytest
from scipy import stats

from ivpoly.inference.hypergeometric import TwoByTwoTables, compute_fisher_pvalues, compute_mantel_haenszel_pvalue
from support.simulate import get_seeds


def generate_tables(rng, table_count, max_units):
    units = rng.integers(0, max_units + 1, (2, table_count))
    rate = rng.choice([0.01, 0.3, 0.9])
    first_rate = min(rate + rng.choice([0, 1]) / np.sqrt(table_count * max_units), 1)
    events = rng.binomial(units, [[first_rate], [rate]])
    return TwoByTwoTables(*np.array([events[0], units[0], events[1], units[1]], float))


@pytest.mark.parametrize("max_units", [3, 40, 100_000])
@pytest.mark.parametrize("seed", get_seeds(4))
def test_fisher_pvalues_match_scipy(seed, max_units):
    tables = generate_tables(np.random.default_rng(seed), 30, max_units)
    expected = stats.hypergeom.sf(tables.first_events - 1, tables.units, tables.events, tables.first_units)
    assert compute_fisher_pvalues(tables) == pytest.approx(np.where(tables.excess > 0, expected, 1), rel=1e-6)


@pytest.mark.parametrize(("table_count", "max_units"), [(1, 50), (5, 300), (150, 4), (40, 30)])
@pytest.mark.parametrize("seed", get_seeds(4))
def test_mantel_haenszel_pvalue_matches_direct_convolution(seed, table_count, max_units):
    tables = generate_tables(np.random.default_rng(seed), table_count, max_units)
    margins = zip(tables.units, tables.events, tables.first_units, strict=True)
    distribution = reduce(np.convolve, (stats.hypergeom.pmf(np.arange(max_units + 1), *each) for each in margins))
    expected = distribution[int(tables.first_events.sum()) :].sum() if tables.excess.sum() > 0 else 1
    assert compute_mantel_haenszel_pvalue(tables) == pytest.approx(expected, rel=1e-6, abs=1e-12)


def test_huge_tables_get_a_conservative_bound():
    units = 4e14
    tables = TwoByTwoTables(*np.array([[units / 2 + 3 * np.sqrt(units / 2)], [units], [units / 2], [units]]))
    for pvalue in (compute_fisher_pvalues(tables)[0], compute_mantel_haenszel_pvalue(tables)):
        assert stats.norm.sf(3) < pvalue < 0.012
