"""Compact formulations against enumeration, brute force and closed forms."""

import pickle

import numpy as np
import pytest

import ivpoly as iv
from ivpoly.compiler.assembly import BoxRegion
from ivpoly.core.context import create_context
from ivpoly.data.confidence_regions import Box
from ivpoly.identification.region_range import compute_region_range
from ivpoly.optimization.and_or_graph import decompose_flow
from ivpoly.optimization.cutset import plan_cutset
from ivpoly.optimization.junction_tree import find_shared_entries, plan_junction_tree
from support.options import FORMULATION_OPTIONS, replace_options
from support.oracles import BruteForceProgram, get_endpoints, is_contained, make_monotonicity_event, to_frame
from support.simulate import (
    generate_iv_counts,
    generate_query,
    generate_random_population,
    generate_true_assumptions,
    get_seeds,
)
from support.trials import EFFECT, TRIAL, generate_mixture

COMPACT_FORMULATIONS = ["graph", "marginal_flow", "completion", "local_completion"]


def generate_problem(seed):
    rng = np.random.default_rng([11, seed])
    population = generate_random_population(rng, max_variables=4)
    query, assume = generate_query(rng, population), generate_true_assumptions(rng, population)
    frame = population.to_frame()
    if seed % 3 == 0:  # A noisy sample is often incompatible.
        frame["count"] = rng.poisson(frame["count"] / frame["count"].mean() * 50) + 1
    return iv.Model(**population.get_model_arguments(), assume=assume), query.text, assume, frame


def get_space(result):
    return result._solution.linear_programs[0].instance.program.space


def build_trial_model(levels, assume=(), formulation=None):
    model = iv.Model(TRIAL, assume=list(assume), levels=dict(zip("ZXY", map(range, levels), strict=True)))
    return replace_options(model, **FORMULATION_OPTIONS[formulation]) if formulation else model


def assert_witness_attains_endpoint(result, side, counts):
    """Recompute the table and the average effect from the rows of the witness alone."""
    witness, (arm_count, treatment_count, _) = result.witness(side), counts.shape
    shares = witness["share"].to_numpy()
    outcomes = np.array([witness[f"Y(X={x})"].fillna(-1) for x in range(treatment_count)], dtype=int)
    table = np.zeros(counts.shape)
    for z in range(arm_count):
        treatments = witness[f"X(Z={z})"].to_numpy(dtype=int)
        observed = outcomes[treatments, np.arange(len(witness))]
        assert observed.min() >= 0
        np.add.at(table[z], (treatments, observed), shares)
    assert table == pytest.approx(counts / counts.sum(axis=(1, 2), keepdims=True), abs=1e-9)
    assert shares @ (outcomes[1] - outcomes[0]) == pytest.approx(getattr(result, side), abs=1e-7)


def assert_witness_types_have_no_conflict(result):
    for endpoint in result._solution.linear_programs[0].objective_range.endpoints.values():
        for component in get_space(result).generated_components if endpoint.witness else ():
            types = endpoint.witness.types.select_component(component)[0]
            for configurations in types.T:
                assert not np.take_along_axis(component.get_conflict_mask(configurations), types, axis=1).any()


@pytest.mark.parametrize("seed", get_seeds(25))
def test_formulations_match_enumeration_on_random_models(seed):
    model, target, assume, frame = generate_problem(seed)
    # The allowance for P(A) depends on ranges that merged blocks can tighten.
    compares_intervals = not any(map(model.depends_on_instruments, [target, *assume]))
    outcomes = {}
    for name, options in FORMULATION_OPTIONS.items():
        result = replace_options(model, **options).bounds(target, frame, counts="count", method="linear")
        assert result.verify()
        assert_witness_types_have_no_conflict(result)
        interval = get_endpoints(result.conf_int(method="exact")) if compares_intervals and seed % 2 else []
        outcomes[name] = (result.status, result.sharp), [*np.ravel(result.pieces), *(interval or [])]
    expected_flags, expected_values = outcomes["enumeration"]
    for flags, values in outcomes.values():
        assert flags == expected_flags
        assert values == pytest.approx(expected_values, rel=1e-6, abs=1e-6, nan_ok=True)


@pytest.mark.parametrize("seed", get_seeds(60))
def test_graphs_contain_exactly_the_enumerated_types(seed):
    model, target, _, frame = generate_problem(seed)
    rng = np.random.default_rng(seed)
    for component in get_space(model.bounds(target, frame, counts="count", method="linear")).components[:3]:
        if (types := component.enumerate_types(20_000)) is None or not len(types):
            continue
        plans = [plan_junction_tree(component, find_shared_entries(component), 1e5), plan_cutset(component, 1e5)]
        for graph in (plan.build_graph() for plan in plans if plan):
            for costs in rng.normal(size=(10, component.block_offsets[-1])):
                assert graph.find_minimum(costs)[1] == pytest.approx(costs[types].sum(axis=1).min())
            distribution = decompose_flow(graph, rng.random(len(graph.arc_parents)), component.block_offsets)
            assert {*map(tuple, distribution.types)} <= {*map(tuple, types)}
            assert distribution.probabilities.sum() == pytest.approx(1)


@pytest.mark.parametrize("monotone", ["", "ZX", "XY"])
@pytest.mark.parametrize("levels", [(5, 2, 2), (2, 2, 6), (3, 3, 3)])
def test_boundary_and_incompatible_tables_match_brute_force(levels, monotone):
    sizes, rng = dict(zip("ZXY", levels, strict=True)), np.random.default_rng(levels)
    assume = [f"increasing({', '.join(monotone)})"] if monotone else []
    events = [make_monotonicity_event(*monotone, sizes[monotone[0]])] if monotone else []
    oracle = BruteForceProgram({"X": ["Z"], "Y": ["X"]}, sizes, assume=events)
    models = {name: build_trial_model(levels, assume, name) for name in COMPACT_FORMULATIONS}
    statuses = {name: set() for name in models}
    for type_count in (1, 2, 3, 6):
        treatments, outcomes = (rng.integers(n, size=(type_count, m)) for m, n in (levels[:2], levels[1:]))
        if monotone:
            (treatments if monotone == "ZX" else outcomes).sort(axis=1)
        counts = np.zeros(levels, dtype=int)
        np.add.at(counts, (np.arange(levels[0]), treatments, np.take_along_axis(outcomes, treatments, axis=1)), 1000)
        perturbed = counts.copy()
        perturbed[0] += 1  # A few types leave no slack, so this usually leaves the model.
        for table in (counts, perturbed):
            expected = oracle.compute_bounds(lambda u: u("Y", X=1) - u("Y", X=0), to_frame(table, "ZXY"))
            for name, model in models.items():
                result = model.bounds(EFFECT, to_frame(table, "ZXY"), counts="count", method="linear")
                statuses[name].add(result.status)
                assert result.verify(), name
                assert (result.status != "ok") == (expected is None), name
                if expected is not None:
                    assert result.sharp, name
                    assert get_endpoints(result) == pytest.approx(expected, abs=1e-7), name
                    assert_witness_attains_endpoint(result, "lower", table)
    assert all(each - {"incompatible"} == {"ok", "projected"} for each in statuses.values()), statuses


@pytest.mark.parametrize("levels", [(300, 2, 2), (20, 3, 3), (2, 2, 300), (3, 3, 20), (7, 7, 7), (16, 16, 16)])
def test_large_models_have_certificates_and_witnesses(levels):
    counts = generate_iv_counts(np.random.default_rng(levels), levels, type_count=200)
    result = build_trial_model(levels).bounds(EFFECT, to_frame(counts, "ZXY"), counts="count")
    assert result.sharp
    assert result.verify()
    assert "P(" in result.explain()
    assert_witness_attains_endpoint(result, "lower", counts)
    assert_witness_attains_endpoint(pickle.loads(pickle.dumps(result)), "upper", counts)


@pytest.mark.parametrize("formulation", ["completion", "local_completion"])
@pytest.mark.parametrize("target", ["E[Y(X=1) - Y(X=0) | X=1]", "E[Y(X=1) - Y(X=0) | X(Z=0)=0, X(Z=1)=1]"])
def test_completion_preserves_targets_that_read_the_treatment(target, formulation):
    frame, _ = generate_mixture((3, 4, 3), 5, type_count=25)
    expected, result = (
        build_trial_model((3, 4, 3), ["P(X(Z=2) = X(Z=0)) >= 0.3"], name).bounds(target, frame, counts="count")
        for name in ("graph", formulation)
    )
    assert result.sharp
    assert get_endpoints(result) == pytest.approx(get_endpoints(expected), abs=1e-6)


@pytest.mark.parametrize("formulation", ["completion", "local_completion"])
@pytest.mark.parametrize("seed", get_seeds(4))
def test_completion_respects_monotone_response_that_is_read_indirectly(seed, formulation):
    rng, counts = np.random.default_rng(seed), np.zeros((3, 3, 3, 2), dtype=int)
    for treatments, mediators, outcomes in rng.integers([[3], [3], [2]], size=(12, 3, 3)):
        counts[np.arange(3), treatments, mediators[treatments], np.sort(outcomes)[mediators[treatments]]] += 1
    model = iv.Model("Z -> X -> M -> Y; U -> {X M Y}", latent=["U"], assume=["increasing(M, Y)"])
    expected, result = (
        replace_options(model, **FORMULATION_OPTIONS[name]).bounds(EFFECT, to_frame(counts, "ZXMY"), counts="count")
        for name in ("enumeration", formulation)
    )
    assert get_space(result).relaxation is not None
    assert_witness_types_have_no_conflict(result)
    assert get_endpoints(result) == pytest.approx(get_endpoints(expected), abs=1e-7)


@pytest.mark.parametrize("violation", [0, 1])
def test_presolve_detects_one_unit_in_a_billion_outside_the_model(violation):
    counts = np.full((300, 2, 2), 250_000_000)
    counts[0] = [[500_000_000 + violation, 0], [250_000_000, 250_000_000 - violation]]
    counts[1] = [[0, 500_000_000], [250_000_000, 250_000_000]]
    result = build_trial_model(counts.shape).bounds(EFFECT, to_frame(counts, "ZXY"), counts="count", method="linear")
    assert result.status == ("projected" if violation else "ok")
    assert result.verify()


def test_relaxation_does_not_accept_table_that_violates_omitted_treatment():
    counts = np.ones((3, 3, 3), dtype=int)
    counts[0, 2, 0] = counts[1, 2, 1] = 20  # Y(X=2) would be 0 for 71% of the units, and 1 for 71%.
    model = build_trial_model(counts.shape, formulation="completion")
    result = model.bounds(EFFECT, to_frame(counts, "ZXY"), counts="count", method="linear")
    assert result.status in ("projected", "incompatible")
    assert result.verify()


@pytest.mark.parametrize("target", [EFFECT, "E[Y(X=1)] / E[Y(X=0)]"])
def test_uncompleted_relaxation_gives_outer_bounds_that_are_not_sharp(target):
    frame, _ = generate_mixture((251, 3, 2), 1, type_count=8)
    expected = iv.Model(TRIAL).bounds(target, frame, counts="count")
    model = replace_options(iv.Model(TRIAL), max_graph_size=0, max_completion_work=0)
    result = model.bounds(target, frame, counts="count")
    assert result.status == "ok"
    assert not result.sharp
    assert np.isnan(result.attained).all()
    assert "too large to solve exactly" in " ".join(result.notes)
    assert result.verify()
    assert is_contained(get_endpoints(expected), result.pieces)
    with pytest.raises(iv.IvpolyError, match="No distribution"):
        result.witness("lower")


def test_monotone_response_and_selection_match_manski_pepper():
    level_count, rng = 300, np.random.default_rng(0)
    counts = np.array([rng.multinomial(5_000, rng.dirichlet(np.linspace(1, top, level_count))) for top in (1, 4)])
    assume = ["increasing(X, Y)", *(f"E[Y(X={x}) | X=1] >= E[Y(X={x}) | X=0]" for x in (0, 1))]
    model = iv.Model("X -> Y; X <-> Y", assume=assume, levels={"Y": range(level_count)})
    result = model.bounds(EFFECT, to_frame(counts, "XY"), counts="count")
    means = counts @ np.arange(level_count) / 5_000
    assert result.sharp
    assert result.lower == 0
    assert get_endpoints(result) == pytest.approx([0, means[1] - means[0]], abs=1e-6)


@pytest.mark.parametrize("formulation", COMPACT_FORMULATIONS)
@pytest.mark.parametrize("method", ["kl", "exact", "betting"])
def test_intervals_match_enumeration(method, formulation):
    frame, _ = generate_mixture((2, 3, 2), 2)
    expected, interval = (
        build_trial_model((2, 3, 2), formulation=name).bounds(EFFECT, frame, counts="count").conf_int(method=method)
        for name in ("enumeration", formulation)
    )
    assert interval.method == method
    # Betting depends on which optimal duals the solver returns, and on the number of splits.
    assert get_endpoints(interval) == pytest.approx(get_endpoints(expected), abs=0.03 if method == "betting" else 1e-7)


@pytest.mark.parametrize("formulation", COMPACT_FORMULATIONS)
def test_sweep_reuses_solver_and_matches_enumeration(formulation):
    frame, _ = generate_mixture((3, 3, 3), 4)
    grid = {"limit": [0.0, 0.5, 1.0, 2.0, 0.2]}
    expected, sweep = (
        build_trial_model((3, 3, 3), ["E[Y(X=1)] <= limit"], name).sweep(EFFECT, frame, counts="count", params=grid)
        for name in ("enumeration", formulation)
    )
    columns = ["lower", "upper"]
    np.testing.assert_allclose(sweep.to_frame()[columns], expected.to_frame()[columns], atol=1e-7)
    assert np.isfinite(sweep.to_frame()["lower"]).any()


@pytest.mark.parametrize(("arm_count", "message"), [(260, "no compact program"), (20, "must be fitted together")])
def test_model_with_no_formulation_is_rejected(arm_count, message):
    frame = to_frame(np.ones((arm_count, 15, 15), dtype=int), "ZXY")
    with pytest.raises(iv.TooLargeError, match=message):
        iv.Model(TRIAL, assume=["increasing(X, Y)"]).bounds(EFFECT, frame, counts="count")


@pytest.mark.parametrize("assume", [(), ("P(Y(X=2) = 0) <= 0.7",)])
@pytest.mark.parametrize("seed", get_seeds(4))
def test_compressed_enumeration_matches_enumeration(seed, assume):
    counts = generate_iv_counts(np.random.default_rng([12, seed]), (3, 3, 3))
    result, expected = (
        build_trial_model(counts.shape, assume, formulation).bounds(EFFECT, to_frame(counts, "ZXY"), counts="count")
        for formulation in (None, "enumeration")
    )
    assert get_space(result).compact_space.graph_components
    assert not get_space(expected).compact_space.graph_components
    assert np.allclose(result.pieces, expected.pieces, atol=1e-9)
    assert result.sharp
    assert result.verify()
    for side in ("lower", "upper"):
        assert_witness_attains_endpoint(result, side, counts)


def test_completed_witness_of_many_arms_reproduces_the_table():
    counts = generate_iv_counts(np.random.default_rng(4), (60, 5, 5), type_count=300)
    result = build_trial_model(counts.shape).bounds(EFFECT, to_frame(counts, "ZXY"), counts="count")
    assert result.sharp
    for side in ("lower", "upper"):
        assert_witness_attains_endpoint(result, side, counts)


def get_endpoint_results(result):
    return result._solution.linear_programs[0].objective_range.endpoints.values()


def compute_narrow_box(counts):
    probabilities = counts / counts.sum(axis=1, keepdims=True)
    return Box(0.9 * probabilities, 1.1 * probabilities + 0.005)


@pytest.mark.parametrize("levels", [(30, 2, 8), (100, 2, 5)])
def test_marginal_flow_proves_local_relaxation_sharp(levels):
    counts = generate_iv_counts(np.random.default_rng(3), levels, type_count=300)
    result, expected = (
        build_trial_model(levels, (), formulation).bounds(EFFECT, to_frame(counts, "ZXY"), counts="count")
        for formulation in (None, "graph")
    )
    assert all(endpoint.minimization.certificate.relaxed_space for endpoint in get_endpoint_results(result))
    assert not any(endpoint.minimization.certificate.relaxed_space for endpoint in get_endpoint_results(expected))
    assert np.allclose(result.pieces, expected.pieces, atol=1e-9)
    assert result.sharp
    assert result.verify()
    for side in ("lower", "upper"):
        assert_witness_attains_endpoint(result, side, counts)


@pytest.mark.parametrize("seed", get_seeds(2))
def test_marginal_flow_is_found_within_a_box(seed):
    counts = generate_iv_counts(np.random.default_rng([13, seed]), (30, 2, 8), type_count=300)
    region, ranges = BoxRegion(compute_narrow_box, None), []
    for formulation in (None, "graph"):
        result = build_trial_model(counts.shape, (), formulation).bounds(
            EFFECT, to_frame(counts, "ZXY"), counts="count"
        )
        problem, context = result._problem, create_context(result._problem.options)
        ranges.append(compute_region_range(problem, problem.build_instance({}), region, context))
    assert np.allclose(ranges[0].pieces, ranges[1].pieces, atol=1e-9)
    assert ranges[0].attains_endpoints
    program = ranges[0].range_problem.linear_program
    for endpoint in ranges[0].endpoints.values():
        assert endpoint.minimization.certificate.relaxed_space
        witness = endpoint.witness
        point = np.bincount(witness.types.configurations, witness.probabilities.repeat(witness.types.lengths))
        rows = program.matrix.evaluate_at(np.pad(point, (0, program.variable_count - len(point))))
        assert rows == pytest.approx(rows.clip(program.row_lower, program.row_upper), abs=1e-9)


def test_marginal_flow_is_not_found_where_the_local_relaxation_is_loose():
    # Balke and Pearl's lower bound exceeds the bound from each potential outcome's own limits on this table.
    counts = np.array([[[55, 0], [45, 0]], [[45, 0], [0, 55]]])
    shares = counts / 100
    separate_lower = shares[:, 1, 1].max() - (1 - shares[:, 0, 0].max())
    results = [
        build_trial_model((2, 2, 2), (), formulation).bounds(EFFECT, to_frame(counts, "ZXY"), counts="count")
        for formulation in ("marginal_flow", "enumeration")
    ]
    assert results[0].lower == pytest.approx(results[1].lower)
    assert results[0].lower > separate_lower + 0.1
    assert results[0].sharp
