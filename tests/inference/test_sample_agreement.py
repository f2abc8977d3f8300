"""The specification test with several samples, selection and interventions."""

import numpy as np
import pytest

import ivpoly as iv
from support.oracles import to_frame
from support.simulate import get_seeds, sample_counts

CONFOUNDED = iv.Model("X -> Y; X <-> Y")
POPULATION = np.array([[600, 60], [300, 40]])  # [x, y]


def make_sample(counts, names="XY", **options):
    return iv.Sample(to_frame(np.asarray(counts), names), counts="count", **options)


def get_rejected_kinds(check):
    return check.to_frame().query("rejected")["kind"].tolist()


def test_shared_margin_is_compared():
    assert CONFOUNDED.check([make_sample(POPULATION), make_sample([890, 110], "Y")]).compatible
    check = CONFOUNDED.check([make_sample(POPULATION), make_sample([800, 200], "Y")])
    assert get_rejected_kinds(check) == ["agreement"]
    assert "agree on the distribution of Y" in repr(check)
    assert not check.compatible


def test_size_with_a_case_control_sample():
    rejections = []
    for seed in get_seeds(20):
        rng = np.random.default_rng(seed)
        case_control = np.transpose([sample_counts(rng, column, 200) for column in POPULATION.T])
        samples = [make_sample(sample_counts(rng, POPULATION, 500)), make_sample(case_control, given="Y")]
        rejections.append(CONFOUNDED.check(samples, alpha=0.3).rejected)
    assert np.mean(rejections) <= 0.3


def test_trial_is_compared_through_the_model():
    """A trial may differ from a survey, but P(Y(X=0) = 0) is at least the survey's P(X = 0, Y = 0) of 0.6."""
    assert CONFOUNDED.check([make_sample(POPULATION), make_sample([[700, 300], [500, 500]], do="X")]).compatible
    check = CONFOUNDED.check([make_sample(POPULATION), make_sample([[400, 600], [500, 500]], do="X")])
    assert get_rejected_kinds(check) == ["inequality"]


def test_instrument_shares_may_differ():
    arms = np.array([[[60, 20], [10, 10]], [[20, 10], [30, 40]]])
    samples = [make_sample(arms * np.reshape(sizes, (2, 1, 1)), "ZXY") for sizes in ([9, 1], [1, 9])]
    assert iv.Model("Z -> X -> Y; X <-> Y").check(samples).pvalue == 1


@pytest.mark.parametrize(("given", "is_tested"), [("Y", True), ("X", True), ("Z", True), (["Z", "Y"], False)])
def test_independence_under_selection(given, is_tested):
    counts = np.einsum("z,zx,xy->zxy", [1, 1], [[8, 2], [3, 7]], [[900, 100], [500, 500]])
    factors = np.einsum("z,x,y->zxy", *([1, 3] if name in given else [1, 1] for name in "ZXY"))
    check = iv.Model("Z -> X -> Y").check(make_sample(counts * factors, "ZXY", given=given))
    assert not check.rejected
    assert ("independence" in check.to_frame()["kind"].tolist()) == is_tested
    assert any("drawn by" in text for text in check.untested) != is_tested


def test_clusters_of_one_sample_widen_the_comparison():
    village_counts = [[80 - shift, 20 + shift] for shift in (-15, 15)] * 5
    villages = to_frame(np.array(village_counts), ["village", "Y"])
    survey, model = make_sample([7400, 2600], "Y"), iv.Model("Y")
    assert model.check([survey, iv.Sample(villages, counts="count")]).rejected
    assert not model.check([survey, iv.Sample(villages, counts="count", cluster="village")]).rejected
    distant_survey = make_sample([3000, 7000], "Y")
    assert model.check([distant_survey, iv.Sample(villages, counts="count", cluster="village")]).rejected


def test_conflict_with_a_validation_sample_is_attributed_to_the_data():
    model = iv.Model("X -> Y", assume="P(Y = 1 | X = 1) >= 0.9", levels={"X": [0, 1]})
    samples = [make_sample([700, 300], "Y"), make_sample([[450, 50], [250, 250]], given="X")]
    for check in (
        model.check(samples),
        iv.Model("X -> Y; X <-> Y", assume=[*model.assume, "E[X] >= 0.1"]).check(samples),
    ):
        assert check.rejected
        assert "no population" not in check.inequality


def test_assumption_on_an_instrument_that_one_sample_lacks():
    counts = np.array([[[60, 20], [10, 10]], [[20, 10], [30, 40]]])
    model = iv.Model("Z -> X -> Y; X <-> Y", assume="P(Z = 1, Y = 1) = 0.26")
    assert not model.check([make_sample(counts, "ZXY"), make_sample(counts.sum(axis=0) + 1)]).rejected
