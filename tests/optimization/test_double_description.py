"""The double description method against Qhull."""

import numpy as np
import pytest
from scipy.spatial import ConvexHull

from ivpoly import TooLargeError
from ivpoly.optimization.double_description import enumerate_generators
from support.simulate import get_seeds


def normalize_rays(rays):
    return {tuple(row) for row in (rays / np.linalg.norm(rays, axis=1, keepdims=True)).round(7) + 0.0}


@pytest.mark.parametrize("seed", get_seeds(20))
def test_rays_are_the_facets_of_a_degenerate_convex_hull(seed):
    points = np.random.default_rng(seed).integers(-1, 2, (25, 3 + seed % 3))
    cone = enumerate_generators(np.column_stack([points, np.ones(len(points), dtype=int)]))
    assert len(cone.lines) == 0
    assert len(cone.rays) == len(normalize_rays(cone.rays))
    assert normalize_rays(cone.rays) == normalize_rays(-ConvexHull(points).equations)


def test_a_half_space_has_one_ray_and_lines_along_its_boundary():
    cone = enumerate_generators(np.array([[1, 2, 3]]))
    assert (cone.lines @ [1, 2, 3]).tolist() == [0, 0]
    assert (cone.rays @ [1, 2, 3] > 0).tolist() == [True]


def test_overflow_is_refused():
    with pytest.raises(TooLargeError, match="64 bits"):
        enumerate_generators(np.random.default_rng(0).integers(-(10**9), 10**9, (6, 5)))
