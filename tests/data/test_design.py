"""Weights, clusters and design strata are read correctly, and give the textbook variances."""

import numpy as np
import pandas as pd
import pytest

import ivpoly as iv
from ivpoly.data.design_effects import compute_design_box, tabulate_design
from ivpoly.data.design_reader import DesignColumns
from ivpoly.data.reader import read_source
from ivpoly.data.schema import TableSchema

MODEL = iv.Model("X -> Y")
EFFECT = "E[Y(X=1) - Y(X=0)]"
DESIGN = {"weights": "w", "cluster": "psu", "survey_strata": "region"}


def simulate_survey(row_count=600):
    rng = np.random.default_rng(0)
    sizes = {"region": 3, "psu": 6, "X": 2, "G": 2}
    survey = pd.DataFrame({name: rng.integers(size, size=row_count) for name, size in sizes.items()})
    survey["Y"] = rng.binomial(1, 0.1 + 0.1 * survey["psu"] + 0.2 * survey["X"])
    return survey.assign(w=rng.integers(1, 4, row_count) * (1.5 + survey["Y"]))


def tabulate_arms(survey, design, **options):
    source = read_source(survey, ["X", "Y"], {}, design_columns=DesignColumns(**design), **options)
    return tabulate_design(source, TableSchema(("X",), (), ("Y",)))


def compute_domain_variance(survey, in_domain, design):
    """The Taylor linearisation variance of the mean of Y in a subpopulation, by group-by."""
    weights = (survey["w"] if "weights" in design else 1.0) * in_domain
    outcomes = survey["Y"].fillna(0)
    residuals = weights * (outcomes - np.average(outcomes, weights=weights)) / weights.sum()
    strata = survey["region"] * ("survey_strata" in design)
    totals = residuals.groupby([strata, survey["psu"] if "cluster" in design else survey.index]).sum()
    return totals.groupby(level=0).agg(lambda values: len(values) * values.var()).sum()


@pytest.mark.parametrize(
    "arguments", [["weights"], ["cluster"], ["survey_strata"], ["weights", "survey_strata"], DESIGN]
)
@pytest.mark.parametrize("is_aggregated", [False, True])
def test_variances_match_a_group_by(arguments, is_aggregated):
    survey, design = simulate_survey(), {argument: DESIGN[argument] for argument in arguments}
    frame = survey.value_counts().reset_index() if is_aggregated else survey
    arms = tabulate_arms(frame, design, counts="count" if is_aggregated else None)
    expected = [compute_domain_variance(survey, survey["X"] == arm, design) for arm in (0, 1)]
    assert arms.variances[:, 1] == pytest.approx(expected)


def test_dropped_and_zero_weight_rows_keep_their_clusters():
    survey = simulate_survey()
    is_kept = (survey["psu"] > 0) | (survey["region"] > 0)
    expected = compute_domain_variance(survey, is_kept & (survey["X"] == 1), DESIGN)
    incomplete = survey.assign(Y=survey["Y"].where(is_kept))
    assert tabulate_arms(incomplete, DESIGN, missing="drop").variances[1, 1] == pytest.approx(expected)
    assert tabulate_arms(incomplete.assign(w=survey["w"] * is_kept), DESIGN).variances[1, 1] == pytest.approx(expected)
    result = MODEL.bounds(EFFECT, incomplete, missing="drop", **DESIGN)
    assert (result.n, result.dropped, result.clusters) == (is_kept.sum(), (~is_kept).sum(), 17)


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_bounds_use_the_weights_at_any_scale(scale):
    survey = simulate_survey()
    means = [np.average(arm["Y"], weights=arm["w"]) for _, arm in survey.groupby("X")]
    result = MODEL.bounds(EFFECT, survey.assign(w=survey["w"] * scale), **DESIGN)
    assert (result.lower, result.upper) == pytest.approx([means[1] - means[0]] * 2)
    assert (result.n, result.clusters) == (600, 18)
    assert "18 clusters by psu; 3 design strata by region; design effect" in str(result)


def test_strata_report_their_own_units():
    survey = simulate_survey()
    strata = MODEL.bounds(EFFECT, survey, strata="G", **DESIGN).strata
    assert {label: result.n for label, result in strata.items()} == survey["G"].value_counts().to_dict()


def test_design_effect_of_duplicated_units_is_the_cluster_size():
    units = simulate_survey().assign(psu=range(600), count=7)[["X", "Y", "psu", "count"]]
    assert MODEL.bounds(EFFECT, units, counts="count", cluster="psu").design_effect == pytest.approx(7 * 600 / 599)


def test_design_box_has_nominal_coverage():
    rng, covered = np.random.default_rng(1), []
    for _ in range(150):
        events = rng.binomial(50, rng.beta(1, 4, 30))
        cells = pd.DataFrame(
            {"psu": [*range(30)] * 2, "X": 0, "Y": np.repeat([1, 0], 30), "n": [*events, *50 - events]}
        )
        box = compute_design_box(tabulate_arms(cells, {"cluster": "psu"}, counts="n"), 0.1)
        covered.append(box.lower[0, 1] <= 0.2 <= box.upper[0, 1])
    assert 0.85 <= np.mean(covered) <= 0.98


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [
        ("w", -1, "row 3, is -1"),
        ("w", np.nan, "row 3, is missing"),
        ("w", np.inf, "row 3, is inf"),
        ("w", "heavy", "row 3, is 'heavy'"),
        ("psu", None, "'psu' has no value in row 3"),
        ("region", " ", "'region' has no value in row 3"),
        ("region", "island", "'island'.*only one cluster"),
    ],
)
def test_rejects_invalid_design_values(column, value, cause):
    survey = simulate_survey().astype({column: object})
    survey.loc[3, column] = value
    with pytest.raises(iv.IvpolyError, match=cause):
        MODEL.bounds(EFFECT, survey, **DESIGN)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"weights": [1, 2]}, "name of one column"),
        ({"weights": "w", "cluster": "w"}, "different columns"),
        ({"weights": "w", "counts": "w"}, "Pass it once"),
        ({"cluster": "psu", "counts": "w"}, "whole numbers"),
        ({"weights": "zero"}, "Every weight"),
        ({"cluster": "zero"}, "only one cluster"),
        ({"cluster": "village"}, "no column 'village'"),
    ],
)
def test_rejects_invalid_design_options(options, cause):
    with pytest.raises(iv.IvpolyError, match=cause):
        MODEL.bounds(EFFECT, simulate_survey().assign(zero=0), **options)


def test_rejects_cluster_table_without_counts():
    cells = simulate_survey().groupby(["psu", "X", "Y"]).size().reset_index(name="patients")
    with pytest.raises(iv.IvpolyError, match="Pass counts='patients'"):
        MODEL.bounds(EFFECT, cells, cluster="psu")
