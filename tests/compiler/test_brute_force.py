"""Bounds and box intervals equal those of the brute-force program on general IV models."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pytest

import ivpoly as iv
from support.options import replace_options
from support.oracles import (
    BruteForceProgram,
    MeanConstraint,
    compute_clopper_pearson_limits,
    compute_kl_limits,
    get_endpoints,
    get_unprojected_endpoints,
    is_contained,
    limit_probability,
    make_error_constraint,
    make_monotonicity_event,
    to_frame,
)
from support.simulate import get_seeds, sample_counts


@dataclass(frozen=True)
class Case:
    """A target and assumptions, each in the language and as functions of a unit."""

    parents: dict
    levels: dict
    text: str
    target: Callable
    denominator: Callable | None = None
    assume: dict = field(default_factory=dict)
    hidden: str = ""
    depends_on_arm_probabilities: bool = False

    def build_oracle(self):
        return BruteForceProgram(self.parents, self.levels, list(self.hidden), list(self.assume.values()))

    def build_model(self):
        edges = [f"{cause} -> {name}" for name, causes in self.parents.items() for cause in causes]
        values = {name: list(range(size)) for name, size in self.levels.items()}
        return iv.Model(
            "; ".join([*edges, f"U -> {{{' '.join(self.parents)}}}"]),
            latent=["U"],
            hidden={name: values[name] for name in self.hidden},
            levels={name: values[name] for name in values if name not in self.hidden},
            assume=list(self.assume),
        )


def compute_effect(u):
    return u("Y", X=1) - u("Y", X=0)


def is_complier(u):
    return u("X", Z=1) > u("X", Z=0)


def build_trial_case(levels, text="E[Y(X=1) - Y(X=0)]", target=compute_effect, **options):
    return Case({"X": ["Z"], "Y": ["X"]}, dict(zip("ZXY", levels, strict=True)), text, target, **options)


def build_survey_case(levels, assume):
    return Case({"X": [], "Y": ["X"]}, {"X": levels, "Y": levels}, "E[X]", lambda u: u("X"), assume=assume, hidden="X")


def limit_error_rate(max_rate, proxy="Y"):
    return {f"P(X != {proxy}) <= {max_rate}": limit_probability(lambda u: u("X") != u(proxy), max_rate)}


CASES = {
    "binary": build_trial_case((2, 2, 2)),
    "three levels each": build_trial_case((3, 3, 3)),
    "four outcomes": build_trial_case((2, 3, 4)),
    "probability of benefit": build_trial_case((3, 2, 3), "P(Y(X=1) > Y(X=0))", lambda u: compute_effect(u) > 0),
    "product of worlds": build_trial_case((2, 2, 3), "E[Y(X=1) * Y(X=0)]", lambda u: u("Y", X=1) * u("Y", X=0)),
    "effect of assignment": build_trial_case(
        (2, 2, 3), "E[Y(Z=1)] - 0.5 * E[Y(X=0)]", lambda u: u("Y", Z=1) - u("Y", X=0) / 2
    ),
    "risk ratio": build_trial_case(
        (2, 2, 2), "P(Y(X=1)=1) / P(Y(X=0)=1)", lambda u: u("Y", X=1), denominator=lambda u: u("Y", X=0)
    ),
    "compliers": build_trial_case(
        (2, 2, 3),
        "E[Y(X=1) - Y(X=0) | X(Z=1) > X(Z=0)]",
        lambda u: compute_effect(u) * is_complier(u),
        denominator=is_complier,
        assume={"X(Z=1) >= X(Z=0)": make_monotonicity_event("Z", "X", 2)},
    ),
    "treated": build_trial_case(
        (2, 2, 2),
        "E[Y(X=1) - Y(X=0) | X=1]",
        lambda u: compute_effect(u) * u("X"),
        denominator=lambda u: u("X"),
        depends_on_arm_probabilities=True,
    ),
    "increasing": build_trial_case((2, 3, 3), assume={"increasing(X, Y)": make_monotonicity_event("X", "Y", 3)}),
    "decreasing uptake": build_trial_case(
        (3, 3, 2), assume={"decreasing(Z, X)": make_monotonicity_event("Z", "X", 3, -1)}
    ),
    "increasing through a mediator": build_trial_case(
        (2, 2, 3), assume={"increasing(Z, Y)": make_monotonicity_event("Z", "Y", 2)}
    ),
    "increasing with slack": build_trial_case(
        (2, 3, 3),
        assume={"increasing(X, Y, 0.1)": limit_probability(lambda u: ~make_monotonicity_event("X", "Y", 3)(u), 0.1)},
    ),
    "decreasing with slack": build_trial_case(
        (2, 2, 3),
        assume={
            "decreasing(X, Y, 0.15)": limit_probability(lambda u: ~make_monotonicity_event("X", "Y", 2, -1)(u), 0.15)
        },
    ),
    "factual event in every arm": build_trial_case((2, 2, 3), assume={"Y >= X": lambda u: u("Y") >= u("X")}),
    "counterfactual conditional": build_trial_case(
        (2, 2, 2),
        assume={
            "P(Y(X=1)=0 | Y(X=0)=1) <= 0.2": limit_probability(lambda u: u("Y", X=1) == 0, 0.2, lambda u: u("Y", X=0))
        },
    ),
    "ordered means": build_trial_case(
        (2, 3, 2), assume={"E[Y(X=1)] <= E[Y(X=2)] - 0.1": MeanConstraint([lambda u: u("Y", X=1) - u("Y", X=2) + 0.1])}
    ),
    "natural direct effect": Case(
        {"M": ["X"], "Y": ["X", "M"]},
        {"X": 2, "M": 3, "Y": 2},
        "E[Y(X=1, M=M(X=0)) - Y(X=0)]",
        lambda u: u("Y", X=1, M=u("M", X=0)) - u("Y", X=0),
    ),
    "two instruments": Case(
        {"X": ["A", "B"], "Y": ["X"]}, dict.fromkeys("ABXY", 2), "E[Y(X=1) - Y(X=0)]", compute_effect
    ),
    "over-reporting": build_survey_case(3, {"Y >= X": lambda u: u("Y") >= u("X")} | limit_error_rate(0.15)),
    "near misses": build_survey_case(
        4, {"abs(X - Y) <= 1": lambda u: abs(u("X") - u("Y")) <= 1} | limit_error_rate(0.3)
    ),
    "imperfect test": build_survey_case(
        2,
        {
            "P(Y=1 | X=1) >= 0.8": limit_probability(lambda u: u("Y") == 0, 0.2, lambda u: u("X") == 1),
            "P(Y=0 | X=0) >= 0.9": limit_probability(lambda u: u("Y") == 1, 0.1, lambda u: u("X") == 0),
        },
    ),
    "symmetric": build_survey_case(
        4, {"symmetric_errors(X, Y)": make_error_constraint("X", "Y", 4, operator.eq)} | limit_error_rate(0.6)
    ),
    "symmetric with slack": build_survey_case(
        4,
        {"symmetric_errors(X, Y, 0.05)": make_error_constraint("X", "Y", 4, operator.eq, 0.05)} | limit_error_rate(0.6),
    ),
    "tapering": build_survey_case(4, {"tapering_errors(X, Y)": make_error_constraint("X", "Y", 4, operator.lt)}),
    "tapering with slack": build_survey_case(
        4, {"tapering_errors(X, Y, 0.1)": make_error_constraint("X", "Y", 4, operator.lt, 0.1)}
    ),
    "randomised measurement": Case(
        {"X": [], "Y": ["A", "X"]},
        dict.fromkeys("AXY", 2),
        "E[X]",
        lambda u: u("X"),
        assume={
            "Y(A=0) <= X": lambda u: u("Y", A=0) <= u("X"),
            "P(Y(A=1) != X) <= 0.1": limit_probability(lambda u: u("Y", A=1) != u("X"), 0.1),
        },
        hidden="X",
    ),
    "mismeasured outcome": Case(
        {"T": ["Z"], "X": ["T"], "Y": ["X"]},
        {"Z": 2, "T": 2, "X": 3, "Y": 3},
        "E[X(T=1) - X(T=0)]",
        lambda u: u("X", T=1) - u("X", T=0),
        assume={"increasing(X, Y)": make_monotonicity_event("X", "Y", 3)} | limit_error_rate(0.1),
        hidden="X",
        depends_on_arm_probabilities=True,
    ),
    "mismeasured treatment": Case(
        {"X": ["Z"], "W": ["X"], "Y": ["X"]},
        dict.fromkeys("ZXWY", 2),
        "E[Y(X=1) - Y(X=0)]",
        compute_effect,
        assume=limit_error_rate(0.05, "W"),
        hidden="X",
        depends_on_arm_probabilities=True,
    ),
}


def draw_sample(rng, oracle, size):
    """Sample from a population that satisfies the almost-sure events, but may violate other assumptions."""
    weights = rng.dirichlet(np.full(oracle.type_count, 12 / oracle.type_count))
    population = oracle.compute_joint_distribution(weights, rng.dirichlet(np.full(len(oracle.arms), 8)))
    return to_frame(sample_counts(rng, population, size), oracle.columns)


def approximate_bounds(expected):
    return expected and pytest.approx(expected, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("name", CASES)
def test_bounds_and_boxes_match_brute_force(name):
    case, compatible_count = CASES[name], 0
    model, oracle = case.build_model(), case.build_oracle()
    for seed in get_seeds(3):
        frame = draw_sample(np.random.default_rng(seed), oracle, size=[2000, 150][seed % 2])
        result = model.bounds(case.text, frame, counts="count")
        if oracle.compute_bounds(lambda u: 0, frame) is None:
            assert get_unprojected_endpoints(result) is None, f"seed {seed}"
        elif expected := oracle.compute_bounds(case.target, frame, denominator=case.denominator):
            compatible_count += 1
            assert get_endpoints(result) == approximate_bounds(expected), f"seed {seed}"
            assert result.sharp, f"seed {seed}"
        for method, box in [("kl", compute_kl_limits), ("exact", compute_clopper_pearson_limits)]:
            alpha = [0.05, 0.3][seed % 3 == 2]
            interval = get_endpoints(result.conf_int(alpha=alpha, method=method))
            expected = oracle.compute_bounds(
                case.target, frame, denominator=case.denominator, compute_limits=box, alpha=alpha
            )
            if not case.depends_on_arm_probabilities:
                assert interval == approximate_bounds(expected), f"seed {seed}, {method}"
            elif expected:
                # Uncertainty about the arm probabilities can only widen the interval that takes them as known.
                assert interval, f"seed {seed}, {method}"
                assert is_contained(expected, [interval]), f"seed {seed}, {method}"
    assert compatible_count, "no draw had bounds to compare"


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.depends_on_arm_probabilities])
@pytest.mark.parametrize("seed", get_seeds(3))
def test_known_arm_probabilities_give_the_brute_force_interval(name, seed):
    case = CASES[name]
    oracle = case.build_oracle()
    frame = draw_sample(np.random.default_rng(seed), oracle, size=500)
    result = case.build_model().bounds(case.text, frame, counts="count", arm_probs={0: 0.4, 1: 0.6})
    for method, box in [("kl", compute_kl_limits), ("exact", compute_clopper_pearson_limits)]:
        expected = oracle.compute_bounds(
            case.target, frame, denominator=case.denominator, compute_limits=box, arm_probabilities=[0.4, 0.6]
        )
        assert get_endpoints(result.conf_int(method=method)) == approximate_bounds(expected), method


@pytest.mark.parametrize("seed", get_seeds(5))
def test_empty_arm_adds_no_constraint(seed):
    case = CASES["three levels each"]
    oracle = case.build_oracle()
    frame = draw_sample(np.random.default_rng(seed), oracle, size=5000).query("Z != 1")
    assert get_unprojected_endpoints(case.build_model().bounds(case.text, frame, counts="count")) == approximate_bounds(
        oracle.compute_bounds(case.target, frame)
    )


@pytest.mark.parametrize("seed", get_seeds(4))
def test_bounds_are_invariant_to_labels_and_row_order(seed):
    rng = np.random.default_rng(seed)
    cells = draw_sample(rng, CASES["three levels each"].build_oracle(), size=900).assign(
        count=lambda frame: frame["count"] + 5
    )
    labels = {name: dict(enumerate(rng.permutation(["low", "mid", "high"]).tolist())) for name in "ZXY"}
    units = cells.loc[cells.index.repeat(cells["count"]), ["Y", "Z", "X"]].sample(frac=1, random_state=seed)
    units = units.assign(**{name: units[name].map(labels[name]) for name in labels})
    model = replace_options(iv.Model("Z -> X -> Y; X <-> Y"), betting_split_count=2)
    x, y = labels["X"], labels["Y"]
    original = model.bounds("P(Y(X=2)=1) - P(Y(X=0)=1)", cells, counts="count")
    renamed = model.bounds(f'P(Y(X="{x[2]}")="{y[1]}") - P(Y(X="{x[0]}")="{y[1]}")', units)
    assert original.status == "ok"
    assert get_endpoints(renamed) == approximate_bounds(get_endpoints(original))
    for method in ("kl", "exact", "auto"):
        assert get_endpoints(renamed.conf_int(method=method)) == approximate_bounds(
            get_endpoints(original.conf_int(method=method))
        ), method
