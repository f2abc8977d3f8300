"""Symbolic bounds against published formulas, the numerical solver and SciPy's linear programs."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sympy
from scipy.optimize import linprog

import ivpoly as iv
from support.oracles import compute_balke_pearl_bounds
from support.simulate import get_seeds
from support.trials import EFFECT, TRIAL, generate_mixture

SURVEY = {"graph": "X -> Y; X <-> Y", "hidden": {"X": [0, 1]}}


def make_frame(counts, names):
    cells = pd.DataFrame(np.ndindex(counts.shape), columns=list(names))
    return cells.assign(count=counts.ravel())


def substitute_table(formulas, expressions, probabilities):
    cells = [symbol for name, symbol in formulas.symbols.items() if name.startswith("P(")]
    values = dict(zip(cells, probabilities.ravel(), strict=True))
    return [float(expression.xreplace(values)) for expression in expressions]


def test_binary_instrument_gives_balke_and_pearls_formulas():
    formulas = iv.Model(TRIAL).formulas(EFFECT)
    assert (len(formulas.lower), len(formulas.upper)) == (8, 8)
    for seed in range(20):
        counts = generate_mixture((2, 2, 2), seed, 5)[0]["count"].to_numpy().reshape(2, 2, 2)
        table = counts / counts.sum(axis=(1, 2), keepdims=True)
        lower, upper = (substitute_table(formulas, side, table) for side in (formulas.lower, formulas.upper))
        assert (max(lower), min(upper)) == pytest.approx(compute_balke_pearl_bounds(counts))


@pytest.mark.parametrize("target", [None, EFFECT])
def test_binary_instrument_gives_pearls_inequalities(target):
    formulas = iv.Model(TRIAL).formulas(target)
    cells = formulas.symbols
    expected = {cells[f"P(X={x}, Y={y} | Z=0)"] + cells[f"P(X={x}, Y={1 - y} | Z=1)"] <= 1 for x, y in np.ndindex(2, 2)}
    assert len(formulas.constraints) == 4
    assert set(formulas.constraints) == expected


MODELS = {
    "instrument": ({"graph": TRIAL}, EFFECT, "ZXY", (2, 2, 2)),
    "three arms": ({"graph": TRIAL, "levels": {"Z": range(3), "X": range(3)}}, EFFECT, "ZXY", (3, 3, 2)),
    "scores": ({"graph": TRIAL, "levels": {"Y": [-1.5, 0.1, 7]}}, EFFECT, "ZXY", (2, 2, 3)),
    "no defiers": ({"graph": TRIAL, "assume": ["increasing(Z, X)"]}, EFFECT, "ZXY", (2, 2, 2)),
    "few defiers": ({"graph": TRIAL, "assume": ["increasing(Z, X, eps)"]}, EFFECT, "ZXY", (2, 2, 2)),
    "fixed slack": ({"graph": TRIAL, "assume": ["increasing(X, Y, 0.15)"]}, "E[Y(X=1)]", "ZXY", (2, 2, 2)),
    "compliers": (
        {"graph": TRIAL, "assume": ["increasing(Z, X)"]},
        "E[Y(X=1) - Y(X=0) | X(Z=1) > X(Z=0)]",
        "ZXY",
        (2, 2, 2),
    ),
    "treated": ({"graph": "X -> Y; X <-> Y"}, "E[Y(X=1) - Y(X=0) | X=1]", "XY", (2, 2)),
    "randomized": ({"graph": "X -> Y"}, "P(Y(X=1) > Y(X=0))", "XY", (2, 2)),
    "identified": ({"graph": "X -> Y"}, "E[Y(X=1)] / E[Y(X=0)]", "XY", (2, 2)),
    "survey": (SURVEY | {"assume": ["P(X != Y) <= eps"]}, "10 * P(X=1) + eps", "Y", (2,)),
    "sensitivity": (SURVEY | {"assume": ["P(Y=1 | X=1) >= 0.8", "P(X < Y) <= eps"]}, "P(X=1)", "Y", (2,)),
    "symmetric errors": (
        {"graph": "X -> Y; X <-> Y", "hidden": {"X": range(3)}, "levels": {"Y": range(3)}}
        | {"assume": ["symmetric_errors(X, Y, eps)", "P(X != Y) <= 0.3"]},
        "E[X]",
        "Y",
        (3,),
    ),
}


@pytest.mark.filterwarnings("ignore:The table violates")
@pytest.mark.parametrize("name", MODELS)
def test_evaluate_agrees_with_bounds_inside_and_outside_the_model(name):
    arguments, target, names, shape = MODELS[name]
    model, feasible_count = iv.Model(**arguments), 0
    formulas = model.formulas(target)
    for seed in get_seeds(12):
        rng = np.random.default_rng(seed)
        counts = rng.dirichlet(np.full(np.prod(shape), 2.0 if seed % 2 else 0.5)).reshape(shape)
        if len(shape) == 3 and seed % 3:  # a strong instrument, so that many tables are monotone
            counts = counts.mean(axis=0) * (0.1 + np.eye(*shape[:2]))[..., None] * rng.uniform(1, 1.5, shape)
        frame, params = make_frame(counts, names), {"eps": rng.uniform(0, 0.4)}
        frame = frame.replace({name: dict(enumerate(values)) for name, values in arguments.get("levels", {}).items()})
        result = model.bounds(target, frame, counts="count", params=params)
        actual = formulas.evaluate(frame, "count", params=params)
        assert actual == pytest.approx((result.lower, result.upper), rel=1e-7, abs=1e-7, nan_ok=True)
        feasible_count += result.status == "ok"
    assert feasible_count >= 2


def get_coefficients(expression, symbols):
    return np.array(
        [float(expression.coeff(symbol)) for symbol in symbols] + [float(expression.subs(dict.fromkeys(symbols, 0)))]
    )


@pytest.mark.parametrize("name", ["instrument", "no defiers", "few defiers", "fixed slack", "symmetric errors"])
def test_no_formula_or_constraint_is_redundant(name):
    arguments, target, _, shape = MODELS[name]
    formulas = iv.Model(**arguments).formulas(target)
    symbols = list(formulas.symbols.values())
    parameter_count, arm_count = len(symbols) - np.prod(shape), shape[0] if len(shape) > 1 else 1
    totals = np.pad(np.kron(np.eye(arm_count), np.ones(np.prod(shape) // arm_count)), ((0, 0), (parameter_count, 0)))
    limits = [(-5, 5)] * parameter_count + [(0, 1)] * np.prod(shape)
    constraints = [np.append(get_coefficients(each.lhs - each.rhs, symbols), 0) for each in formulas.constraints]
    for sign, side in ((1, formulas.lower), (-1, formulas.upper)):
        # Each row is nonpositive on the epigraph, over the symbols, the constant 1 and the target.
        rows = np.array(constraints + [np.append(sign * get_coefficients(each, symbols), -1) for each in side])
        for index, row in enumerate(rows):
            others = np.delete(rows, index, axis=0)
            equalities = np.pad(totals, ((0, 0), (0, 2)))
            bounds = [*limits, (1, 1), (-99, 99)]
            solution = linprog(-row, others, np.zeros(len(others)), equalities, np.ones(arm_count), bounds)
            assert -solution.fun > 1e-6


def test_a_parameter_that_shifts_a_limit_stays_symbolic():
    formulas = iv.Model(**SURVEY, assume=["P(X != Y) <= eps"]).formulas("P(X=1)")
    eps, no, yes = sympy.Symbol("eps"), formulas.symbols["P(Y=0)"], formulas.symbols["P(Y=1)"]
    assert {each.subs(no, 1 - yes) for each in formulas.lower} == {0, yes - eps}
    assert {each.subs(no, 1 - yes) for each in formulas.upper} == {1, yes + eps}
    assert [each.rhs - each.lhs for each in formulas.constraints] == [eps]


def test_equalities_are_listed():
    one_sided = iv.Model(TRIAL, assume=["X(Z=0) = 0"]).formulas()
    impossible = {each.lhs for each in one_sided.constraints if each.rel_op == "==" and each.rhs == 0}
    assert impossible == {one_sided.symbols[f"P(X=1, Y={y} | Z=0)"] for y in (0, 1)}
    no_effect = iv.Model("X -> Y", assume=["E[Y(X=1)] = E[Y(X=0)]"]).formulas()
    (equality,) = no_effect.constraints
    assert equality.rel_op == "=="
    for rates, is_satisfied in (([0.3, 0.3], True), ([0.3, 0.4], False)):
        table = np.column_stack([np.subtract(1, rates), rates])
        (residual,) = substitute_table(no_effect, [equality.lhs - equality.rhs], table)
        assert (abs(residual) < 1e-12) == is_satisfied


def test_known_arm_probabilities_make_the_target_linear():
    model, options = iv.Model(TRIAL), {"arm_probs": {"Z": {0: 0.25, 1: 0.75}}}
    frame = generate_mixture((2, 2, 2), 0)[0]
    result = model.bounds("E[Y - Y(X=0)]", frame, counts="count", **options)
    actual = model.formulas("E[Y - Y(X=0)]", **options).evaluate(frame, "count")
    assert actual == pytest.approx((result.lower, result.upper))


@pytest.mark.parametrize(
    ("arguments", "target", "message"),
    [
        ({"graph": TRIAL}, "E[Y]", "distribution of 'Z'"),
        ({"graph": TRIAL}, "E[Y(X=1)] / E[Y(X=0)]", "denominator"),
        ({"graph": "A -> X -> Y", "hidden": {"X": [0, 1]}}, "E[X(A=1)]", "independences"),
        ({"graph": "X -> M -> Y; X <-> Y"}, "E[Y(X=1)]", "several tables"),
        ({"graph": TRIAL, "assume": "bounded_confounding(X, Y, g)"}, EFFECT, r"Y, g\) compares conditional means"),
        ({"graph": TRIAL, "assume": "monotone_selection(X, Y)"}, EFFECT, r"selection\(X, Y\) compares"),
        ({"graph": TRIAL}, "P(Y(X=1) > t)", "'t' does more"),
        (SURVEY | {"assume": ["P(Y=1 | X=1) >= s"]}, "E[X]", "'s' does more"),
        (SURVEY | {"assume": ["P(X != Y) <= s * s"]}, "E[X]", "'s' does more"),
        (SURVEY | {"assume": ["P(X != Y) / s <= 1"]}, "E[X]", "'s'|params"),
        (SURVEY | {"assume": ["P(X != Y) <= 0.1", "P(X != Y) >= 0.2"]}, "E[X]", "No population"),
        ({"graph": TRIAL, "levels": dict.fromkeys("ZXY", range(5))}, EFFECT, "2,000 response types"),
        ({"graph": TRIAL, "levels": dict.fromkeys("ZXY", range(50))}, EFFECT, "1,000 cells"),
    ],
)
def test_nonlinear_and_large_problems_are_refused(arguments, target, message):
    with pytest.raises(iv.IvpolyError, match=message):
        iv.Model(**arguments).formulas(target)


def test_the_time_limit_stops_the_derivation():
    with pytest.raises(iv.TooLargeError, match="time_limit"):
        iv.Model(TRIAL, levels=dict.fromkeys("ZXY", range(3))).formulas(EFFECT, time_limit=1e-6)


def test_evaluate_explains_what_it_cannot_compute():
    formulas, children = iv.Model(TRIAL, assume=["increasing(Z, X)"]).formulas(EFFECT), iv.datasets.vitamin_a()
    with pytest.warns(UserWarning, match="violates"):
        assert np.isnan(formulas.evaluate(iv.datasets.flu_reminder(), "count")).all()
    with pytest.raises(iv.IvpolyError, match="no units"):
        formulas.evaluate(children[children["Z"] == 1], "count")
    with pytest.raises(iv.IvpolyError, match="no target"):
        iv.Model(TRIAL).formulas().evaluate(children, "count")
    fixed = iv.Model(TRIAL, assume=["increasing(Z, X, eps)"]).formulas(EFFECT, params={"eps": 0.1})
    with pytest.raises(iv.IvpolyError, match=r"derived with eps = 0\.1"):
        fixed.evaluate(children, "count", params={"eps": 0.2})


def test_labels_stay_text_in_latex():
    formulas = iv.Model("dose_mg -> Y", levels={"dose_mg": ["5%", r"\input{x}$"]}).formulas("E[Y(dose_mg='5%')]")
    assert r"dose\_mg" in formulas.to_latex()
    assert r"5\%" in formulas.to_latex()
    assert r"\input" not in "".join(map(sympy.latex, formulas.symbols.values()))


def test_formulas_can_be_pickled():
    formulas = iv.Model(TRIAL).formulas(EFFECT)
    expected = formulas.lower
    assert pickle.loads(pickle.dumps(formulas)).lower == expected
