"""The content of `Bounds.summary`, and intervals in `Bounds.to_frame`."""

import numpy as np
import pandas as pd
import pytest

import ivpoly as iv
from support.oracles import to_frame
from support.trials import EFFECT, TRIAL

VITAMIN_A = iv.datasets.vitamin_a()


def bound_trial(model=None, data=VITAMIN_A, target=EFFECT, **options):
    return (model or iv.Model(TRIAL)).bounds(target, data, counts="count", **options)


def get_text(summary):
    return " ".join(str(summary).split())


def test_summary_reports_model_data_and_inference():
    model = iv.Model(TRIAL, assume=["P(Y(X=1) < Y(X=0)) <= harmed"])
    result = bound_trial(model, params={"harmed": 0.0123456789})
    summary = result.summary(alpha=0.1, seed=7)
    assert summary.interval == result.conf_int(0.1, seed=7)
    expected_texts = [TRIAL, *model.assume, "harmed = 0.0123456789", "23,682", "90% confidence interval", "seed=7"]
    for expected in [*expected_texts, "finite-sample", "The sample fits the model", f"ivpoly {iv.__version__}"]:
        assert expected in get_text(summary)


@pytest.mark.parametrize(("method", "authors"), [("kl", ["Finkelstein"]), ("betting", ["Finkelstein", "Waudby-Smith"])])
def test_references_are_those_of_the_methods_used(method, authors):
    summary = bound_trial().summary(method=method)
    assert [reference.split()[0] for reference in summary.references] == authors
    assert "[-0.1946, 0.0054], are sharp" in summary.methods


def test_methods_claim_neither_sharpness_nor_finite_sample_coverage_unless_proven():
    data = VITAMIN_A.assign(Y=VITAMIN_A.Y + 5)
    methods = bound_trial(iv.Model("Z -> X -> Y; Z -> Y"), data, method="linear").summary(method="exact").methods
    assert "were not proven sharp" in methods
    assert "holds in large samples" in methods


def test_summary_of_rejected_model_has_the_result_of_check():
    data = to_frame(np.array([[[1400, 500], [0, 100]], [[500, 1400], [0, 100]]]), "ZXY")
    model = iv.Model(TRIAL, assume="X = Z")
    summary = bound_trial(model, data).summary(method="exact")
    assert summary.check == model.check(data, counts="count")
    assert "there are no bounds" in summary.methods
    assert "rejected the model" in summary.methods


def test_projected_bounds_are_marked_in_summary_and_latex():
    result = bound_trial(data=to_frame(np.array([[[52, 38], [5, 5]], [[40, 50], [5, 5]]]), "ZXY"))
    summary = result.summary(method="exact")
    assert result.status == "projected"
    assert "(projected)" in get_text(summary)
    assert "maximum-likelihood" in summary.methods
    assert "not proven sharp" in summary.methods
    assert "(projected)" in iv.compare({"trial": result}, alpha=None).to_latex()


def test_methods_name_a_rejected_equality():
    data = to_frame(np.array([[[800, 200], [500, 500]], [[200, 800], [500, 500]]]), "ZXY")
    result = bound_trial(iv.Model("Z -> X -> Y"), data)
    methods = result.summary(method="exact").methods
    assert result.status == "rejected"
    assert result.rejected_equalities[0] in methods
    assert "not proven sharp" in methods


def test_methods_attribute_sharpness_to_the_relaxed_model():
    model = iv.Model("Z -> X -> Y; Z -> Y").relaxed()
    assert "under a relaxation of the stated causal graph" in bound_trial(model).summary(method="exact").methods


def test_model_test_uses_arm_probs():
    data, model = to_frame(np.array([[810, 90], [10, 90]]), "ZY"), iv.Model("Z -> Y", assume="E[Y] >= 0.45")
    summary = bound_trial(model, data, "E[Y(Z=1)]", arm_probs={"Z": {0: 0.5, 1: 0.5}}).summary(method="exact")
    assert summary.check.compatible


def test_summary_describes_a_sampling_design():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"X": rng.integers(2, size=400), "Y": rng.integers(2, size=400), "w": rng.uniform(1, 2, 400)})
    result = iv.Model("X -> Y; X <-> Y").bounds(
        EFFECT, frame.assign(ward=frame.index % 40), weights="w", cluster="ward"
    )
    methods = result.summary(covers="parameter").methods
    assert "weighted by w; 40 clusters by ward" in methods
    assert "interval for the true value, obtained by a normal approximation" in methods
    assert "holds in large samples" in methods
    with pytest.raises(iv.IvpolyError, match="not valid with weights"):
        result.summary(method="exact")


def test_summary_describes_each_sample():
    samples = [
        iv.Sample(to_frame(np.array([900, 100]), "T")),
        iv.Sample(to_frame(np.array([[395, 5], [20, 100]]), "DT"), given="D"),
    ]
    summary = bound_trial(iv.Model("D -> T"), samples, "P(D=1)").summary()
    assert "sample 2: T; given D; n = 520" in get_text(summary)
    assert "'sample 2' was drawn conditionally on D" in summary.methods


def test_summary_without_sample_size_gives_the_reason():
    summary = bound_trial(data=VITAMIN_A.assign(count=VITAMIN_A["count"] / 23_682)).summary()
    assert summary.interval is None
    assert "interval none: The counts are not whole numbers" in get_text(summary)
    assert "test" not in summary.methods


def test_summary_reports_missing_values_and_escapes_html():
    frame = pd.DataFrame({"arm <i>": ["<b>", "$a$"] * 4, "Y": [0, 1, 1, 1, 0, 0, None, 1]})
    summary = iv.Model("`arm <i>` -> Y").bounds('E[Y(`arm <i>`="<b>")]', frame, missing="bound").summary()
    assert "nothing is assumed about the missing values of Y" in get_text(summary)
    assert "&lt;b&gt;" in summary.to_html()
    assert "<b>" not in summary.to_html()
    assert "<i>" not in summary.to_html()


@pytest.mark.parametrize("arguments", [{"alpha": 5}, {"method": "wald"}, {"seed": -1}])
def test_invalid_summary_argument_raises(arguments):
    with pytest.raises(iv.IvpolyError, match=f"{next(iter(arguments))} must"):
        bound_trial().summary(**arguments)


def test_frame_has_the_interval_of_each_stratum_on_request():
    data = pd.concat([VITAMIN_A.assign(site="all"), iv.datasets.lipid_trial().assign(site="b")])
    result = bound_trial(data=data, strata="site")
    frame = result.to_frame(alpha=0.1, method="kl")
    expected = [list(each.conf_int(0.1, "kl")) for each in (result, *result.strata.values())]
    assert frame[["ci_lower", "ci_upper"]].to_numpy().tolist() == expected
    assert frame["stratum"].tolist() == ["(all strata)", "all", "b"]
    assert list(result.to_frame()) == ["stratum", "target", "lower", "upper", "sharp", "status", "n"]
    with pytest.raises(iv.IvpolyError, match="Pass alpha"):
        result.to_frame(method="kl")
