from math import inf, isnan

from ivpoly.core.interval_union import get_convex_hull, intersect_unions, merge_intervals


def test_merge_intervals_joins_overlapping_and_adjacent_intervals():
    pieces = [(5, inf), (1, 2), (-inf, -3), (0, 1), (0.2, 0.4), (4, 4), (6, 7)]
    assert merge_intervals(pieces) == [(-inf, -3), (0, 2), (4, 4), (5, inf)]
    assert merge_intervals([]) == []


def test_intersect_unions_tolerates_only_roundoff():
    assert intersect_unions(((0, 1),), ((1 + 1e-12, 2),)) == ((1, 1 + 1e-12),)
    assert intersect_unions(((0, 1),), ((1 + 1e-6, 2),)) == ()


def test_convex_hull_of_empty_union_is_nan():
    assert all(map(isnan, get_convex_hull(())))
