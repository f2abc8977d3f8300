"""Column generation, early stops and certificates."""

import io
import itertools
import signal
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

import ivpoly as iv
from ivpoly.core.context import create_context
from ivpoly.core.options import SolverOptions
from ivpoly.core.progress import Progress
from ivpoly.optimization import pricing
from ivpoly.optimization.backends import glop
from ivpoly.optimization.blocks import ResponseFunction, enumerate_configurations
from ivpoly.optimization.component import Component
from support.options import FORMULATION_OPTIONS, replace_options
from support.oracles import is_contained
from support.simulate import get_seeds
from support.trials import EFFECT, TRIAL, generate_mixture


@pytest.mark.parametrize("seed", get_seeds(10))
@pytest.mark.parametrize("branch_steps", [60, -2], ids=["branching", "CP-SAT"])
def test_exact_pricing_matches_brute_force(seed, branch_steps):
    context = create_context(SolverOptions(initial_branch_steps=branch_steps))
    responses = {"X": ResponseFunction(("Z",), (3,), 3), "Y": ResponseFunction(("X",), (3,), 3)}
    blocks = [enumerate_configurations([("X", (z,)), ("Y", (("X", (z,)),))], responses) for z in range(3)]
    component = Component(tuple(blocks), 1, responses)
    costs = np.random.default_rng(seed).normal(size=(3, 3, 3))
    tables = list(itertools.product(range(3), repeat=3))
    expected = min(sum(costs[z, x, y[x]] for z, x in enumerate(treatments)) for treatments in tables for y in tables)
    assert pricing.solve_pricing_problem(component, costs.ravel(), np.inf, context=context)[1] == pytest.approx(
        expected
    )
    assert (
        pricing.solve_pricing_problem(component, costs.ravel(), np.inf, context=context.expire_deadline())[1]
        <= expected + 1e-12
    )


@pytest.mark.parametrize("assume", [[], ["increasing(X, Y)"], ["increasing(Z, X, 0.9)", "P(X != Y) <= 0.7"]])
@pytest.mark.parametrize("target", [EFFECT, "P(Y(X=1) > Y(X=0) | X=1)"])
def test_cpsat_and_local_relaxation_match_enumeration(assume, target, monkeypatch):
    frame, model = generate_mixture((3, 3, 2), 3, type_count=200)[0], iv.Model(TRIAL, assume=assume)
    enumerated = model.bounds(target, frame, counts="count")
    model = replace_options(model, **FORMULATION_OPTIONS["generation"])

    def stall_search(component, costs, cutoff):
        dual_bound = np.minimum.reduceat(costs, component.block_offsets[:-1]).sum()
        return itertools.repeat((pricing.PricingResult(np.zeros((0, len(component.blocks)), int), dual_bound), False))

    monkeypatch.setattr(pricing, "_run_branch_and_bound", stall_search)
    generated = model.bounds(target, frame, counts="count")
    assert enumerated.sharp
    assert generated.sharp
    assert generated.verify()
    assert np.allclose(generated.pieces, enumerated.pieces)


@pytest.mark.parametrize("levels", [(5, 5, 5), (2, 12, 12), (9, 3, 3)])
def test_generated_bounds_contain_true_effect(levels):
    frame, truth = generate_mixture(levels, 1)
    result = replace_options(iv.Model(TRIAL), **FORMULATION_OPTIONS["generation"]).bounds(EFFECT, frame, counts="count")
    assert result.sharp
    assert result.verify()
    assert is_contained((truth, truth), result.pieces)


@pytest.fixture
def step_clock():
    """A clock that moves by one second each time it is read, so that a stop falls on a repeatable step."""
    ticks = itertools.count()
    return lambda: float(next(ticks))


@pytest.mark.parametrize(
    "target", [EFFECT, "E[Y(X=1)] / E[Y(X=0)]", "E[Y(X=1) - Y(X=0) | X=1]", "1 / E[Y(X=1) - Y(X=0)]"]
)
@pytest.mark.parametrize("formulation", ["graph", "completion", "generation"])
def test_bounds_after_timeout_contain_complete_bounds(target, formulation, step_clock):
    frame, _ = generate_mixture((4, 4, 4), 2)
    model = replace_options(iv.Model(TRIAL), clock=step_clock, **FORMULATION_OPTIONS[formulation])
    complete, timeout_count = model.bounds(target, frame, counts="count"), 0
    for time_limit in (1, 10, 20, 30, 45, 60, 80, 130, 200, 450):
        result = model.bounds(target, frame, counts="count", time_limit=time_limit)
        assert all(is_contained(piece, result.pieces) for piece in complete.pieces)
        assert result.verify()
        if result.status != "time_limit":
            break  # A longer limit would repeat this solve.
        timeout_count += 1
        assert not result.sharp
        assert "time limit" in repr(result)
        for endpoint, final in [(result.lower, complete.lower), (result.upper, complete.upper)]:
            assert endpoint == final or abs(endpoint - final) <= result.gap + 1e-7
    assert timeout_count >= (3 if formulation == "generation" else 0)


def test_long_solves_show_progress_and_stop_on_an_interrupt(monkeypatch, capsys):
    solve, calls = glop.SimplexSolver.minimize, itertools.count()

    def raise_interrupt(*args):
        if next(calls) == 3:
            raise KeyboardInterrupt
        return solve(*args)

    frame, _ = generate_mixture((5, 5, 5), 3)
    iv.Model(TRIAL).bounds(EFFECT, iv.datasets.vitamin_a(), counts="count")
    assert capsys.readouterr().err == ""
    model = replace_options(iv.Model(TRIAL), progress_delay_seconds=0.0, **FORMULATION_OPTIONS["generation"])
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setattr(glop.SimplexSolver, "minimize", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.bounds(EFFECT, frame, counts="count")
    assert "Generating response types" in capsys.readouterr().err


def test_interrupt_stops_a_large_native_solve(monkeypatch):
    run_interruptibly, limits = glop._run_interruptibly, []

    def record_limit(solve):
        return run_interruptibly(lambda interrupter: limits.append(solve(interrupter)[1].termination.limit))

    monkeypatch.setattr(glop, "_run_interruptibly", record_limit)
    monkeypatch.setattr(glop, "POLL_SECONDS", 0.001)
    monkeypatch.setattr(Progress, "advance", lambda *_: signal.raise_signal(signal.SIGINT))
    model = replace_options(iv.Model(TRIAL), **FORMULATION_OPTIONS["graph"])
    with pytest.raises(KeyboardInterrupt):
        model.bounds(EFFECT, generate_mixture((30, 2, 14), 1, type_count=500)[0], counts="count")
    assert limits == [glop.result_pb2.LIMIT_INTERRUPTED]


@pytest.mark.parametrize(("stream_module", "is_shown"), [("io", False), ("ipykernel.iostream", True)])
def test_progress_bar_is_hidden_on_redirected_stderr(monkeypatch, stream_module, is_shown):
    stream = type("Stream", (io.StringIO,), {"__module__": stream_module})()
    monkeypatch.setattr("sys.stderr", stream)
    with Progress("Solving", delay_seconds=-1.0) as progress:
        progress.advance()
    assert bool(stream.getvalue()) == is_shown


@pytest.mark.parametrize("interrupted_method", ["solve", "update"])
def test_interrupt_survives_native_call_that_discards_exceptions(monkeypatch, interrupted_method):
    create_solver, handler = glop.solver.new, signal.getsignal(signal.SIGINT)

    class InterruptedSolver:
        def __init__(self, *arguments):
            self.solver = create_solver(*arguments)

        def __getattr__(self, name):
            def call_method(*arguments):
                if name == interrupted_method:
                    with suppress(KeyboardInterrupt):
                        signal.raise_signal(signal.SIGINT)
                return getattr(self.solver, name)(*arguments)

            return call_method

    monkeypatch.setattr(glop.solver, "new", InterruptedSolver)
    with pytest.raises(KeyboardInterrupt):
        iv.Model(TRIAL).bounds(EFFECT, iv.datasets.vitamin_a(), counts="count")
    assert signal.getsignal(signal.SIGINT) is handler


@pytest.mark.parametrize("levels", [(2, 2, 2), (4, 4, 4), (12, 2, 2), (5, 5, 5)])
@pytest.mark.parametrize("target", [EFFECT, "E[Y(X=1)] / E[Y(X=0)]"])
def test_verify_fails_on_a_tampered_certificate_or_bound(levels, target, monkeypatch):
    result = iv.Model(TRIAL).bounds(target, generate_mixture(levels, 4)[0], counts="count")
    monkeypatch.delattr(glop.SimplexSolver, "minimize")
    assert result.verify()
    narrower = result.lower + 1e-4
    assert not replace(result, lower=narrower, pieces=[(narrower, result.upper)]).verify()
    duals = result._solution.linear_programs[0].objective_range.endpoints[1, 1].minimization.certificate.duals
    duals[0] += 0.5
    assert not result.verify()


def test_verify_checks_farkas_certificate():
    model = iv.Model(TRIAL, assume=["X(Z=1) >= X(Z=0)"])
    frame = iv.datasets.flu_reminder()
    result = model.bounds(EFFECT, frame.assign(count=frame["count"] * 100_000), counts="count")
    assert result.status == "incompatible"
    assert result.verify()
    assert result.misfit == pytest.approx(2 * (30 / 1389 - 31 / 1472))  # What one cell gains, another must lose.
    result._solution.linear_programs[0].objective_range.farkas_certificate.certificate.duals[:] = 0
    assert not result.verify()


@pytest.mark.parametrize("failure_count", [1, glop.MAX_ATTEMPTS - 1, glop.MAX_ATTEMPTS])
def test_failed_solve_is_retried_then_raises(failure_count, monkeypatch):
    solve, calls = glop.SimplexSolver._run_solver, itertools.count()

    def inject_failure(*args):
        solver, result = solve(*args)
        if 1 <= next(calls) <= failure_count:
            result.termination.reason = glop.result_pb2.TERMINATION_REASON_NUMERICAL_ERROR
        return solver, result

    frame, model = (
        generate_mixture((4, 4, 4), 5)[0],
        replace_options(iv.Model(TRIAL), **FORMULATION_OPTIONS["generation"]),
    )
    expected = model.bounds(EFFECT, frame, counts="count").pieces
    monkeypatch.setattr(glop.SimplexSolver, "_run_solver", inject_failure)
    if failure_count == glop.MAX_ATTEMPTS:
        with pytest.raises(iv.SolverError, match="says nothing about the model"):
            model.bounds(EFFECT, frame, counts="count")
    else:
        assert np.allclose(model.bounds(EFFECT, frame, counts="count").pieces, expected)


@pytest.mark.parametrize("unit", [1e-6, 1e9])
def test_bounds_scale_with_outcome_unit(unit):
    frame, _ = generate_mixture((3, 3, 3), 6)
    model = iv.Model(TRIAL, assume=["E[Y(X=1)] <= max_value"])
    unscaled = model.bounds(EFFECT, frame, counts="count", params={"max_value": 1.2})
    scaled = model.bounds(EFFECT, frame.assign(Y=frame.Y * unit), counts="count", params={"max_value": 1.2 * unit})
    assert scaled.sharp
    assert np.allclose(np.divide(scaled.pieces, unit), unscaled.pieces)
