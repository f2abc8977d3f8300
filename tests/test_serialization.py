"""Saving and loading results: round trips, the format 1 fixtures, and invalid files."""

import json
import os
from dataclasses import dataclass, replace
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import ivpoly as iv
from ivpoly.data.source import DataSource
from ivpoly.reporting.json_file import compute_checksum
from support.oracles import is_contained, to_frame
from support.trials import EFFECT, TRIAL

FIXTURE_DIRECTORY = Path(__file__).parent / "fixtures" / "format_1"
VITAMIN_A = iv.datasets.vitamin_a()
DEPENDENT_CELLS = to_frame(np.array([[[800, 200], [500, 500]], [[200, 800], [500, 500]]]), "ZXY")
RNG = np.random.default_rng(0)
UNITS = pd.DataFrame({name: RNG.integers(2, size=400) for name in "ZXY"}).assign(
    site=RNG.choice(["north", 'süd "1"'], 400),
    village=[f"village {index % 50}" for index in range(400)],
    w=RNG.uniform(1, 3, 400),
    name="confidential",
)


def bound_trial(target=EFFECT, model=None, data=VITAMIN_A, **options):
    return (model or iv.Model(TRIAL)).bounds(target, data, counts="count", **options)


def bound_units(**options):
    return iv.Model(TRIAL).bounds(EFFECT, UNITS, **options)


def bound_prevalence(**options):
    survey = pd.DataFrame({"T": [0, 1, 0, 1], "site": list("aabb"), "count": [900, 100, 700, 300]})
    validation = pd.DataFrame({"D": [0, 0, 1, 1], "T": [0, 1, 0, 1], "site": "a", "count": [395, 5, 20, 100]})
    samples = [iv.Sample(survey), iv.Sample(validation, given="D", name="validation")]
    return bound_trial("P(D=1)", iv.Model("D -> T"), samples, **options)


CASES = {
    "samples": bound_prevalence,
    "empty_sample": lambda: bound_prevalence(strata="site").strata["b"],
    "experiment": lambda: iv.Model("X -> Y; X <-> Y").bounds(
        "P(Y(X=1) > Y(X=0))", [iv.Sample(UNITS[:200]), iv.Sample(UNITS[200:], do="X", cluster="village")]
    ),
    "selection": lambda: bound_trial("E[Y(X=1)]", iv.Model("X -> Y; X -> S; S [selected]")),
    "rejected": lambda: bound_trial("E[Y(X=1)]", iv.Model("Z -> X -> Y"), DEPENDENT_CELLS),
    "front_door": lambda: iv.Model("Z -> X -> Y; Z <-> Y").bounds("E[Y(Z=1)]", UNITS),
    "trial": bound_trial,
    "parameters": lambda: bound_trial(
        model=iv.Model(TRIAL, assume="P(Y(X=1) < Y(X=0)) <= eps"), params={"eps": 0.01}, time_limit=np.inf
    ),
    "networkx": lambda: bound_trial(model=iv.Model(nx.DiGraph(["UY", "UX", "XY", "ZX"]), latent=["U"])),
    "relaxed": lambda: bound_trial(model=iv.Model("Z <-> X; X -> Y; X <-> Y").relaxed(), method="linear"),
    "arm_probs": lambda: bound_trial("E[Y]", arm_probs={"Z": {0: 0.1, 1: 0.9}}),
    "infinite": lambda: bound_trial("P(Y(X=1)=0) / P(Y(X=1)=0 and Y(X=0)=0)"),
    "union": lambda: bound_trial(f"1 / {EFFECT}"),
    "incompatible": lambda: bound_trial(model=iv.Model(TRIAL, assume="X = Z")),
    "projected": lambda: bound_trial(data=to_frame(np.array([[[52, 38], [5, 5]], [[40, 50], [5, 5]]]), "ZXY")),
    "probabilities": lambda: bound_trial(data=VITAMIN_A.assign(count=VITAMIN_A["count"] / 23_682)),
    "scores": lambda: iv.examples.varied_measurement({"néver": 0, "a'b": 4}, ["Y >= X"]).bounds(
        "E[X]", UNITS.assign(A=UNITS.Z, Y=UNITS.Y.map({0: "néver", 1: "a'b"}))
    ),
    "continuous": lambda: iv.Model(TRIAL, continuous={"Y": (0, 3)}).bounds(EFFECT, UNITS.assign(Y=UNITS.w.round(1))),
    "bins": lambda: iv.Model(TRIAL).bounds(EFFECT, UNITS.assign(Y=pd.cut(UNITS.w, [0, 2, 3]))),
    "missing_bound": lambda: iv.Model(TRIAL).bounds(EFFECT, UNITS.assign(Y=UNITS.Y[5:]), missing="bound"),
    "missing_drop": lambda: iv.Model(TRIAL).bounds(EFFECT, UNITS.assign(Y=UNITS.Y[5:]), missing="drop"),
    "strata": lambda: bound_units(strata="site"),
    "one_stratum": lambda: bound_units(strata="site").strata["north"],
    "design": lambda: bound_units(weights="w", cluster="village", survey_strata="site"),
    "weights": lambda: bound_units(weights="w"),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "result.json"


def edit_content(path, edit):
    """Apply `edit` to the content of the file, and update its checksum."""
    document = json.loads(path.read_text())
    edit(document["content"])
    path.write_text(json.dumps(document | {"sha256": compute_checksum(document["content"])}))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", CASES)
def test_round_trip_preserves_the_result_and_its_summary(name, path):
    result = CASES[name]()
    result.save(path, unit_level=name in ("weights", "continuous"))
    json.loads(path.read_text(), parse_constant=pytest.fail)
    loaded = iv.load(str(path))
    assert loaded.pieces == result.pieces
    assert loaded.verify() == result.verify()
    method = "normal" if any(source.design for source in result._problem.sources) else "exact"
    assert repr(loaded.summary(method=method)) == repr(result.summary(method=method))


def test_loaded_result_gives_the_same_seeded_interval(path):
    result = bound_trial()
    result.save(path)
    assert iv.load(path).conf_int(method="betting", seed=3) == result.conf_int(method="betting", seed=3)


def test_global_method_is_restored(path):
    data = to_frame(np.array([65, 17, 9, 9, 30, 12, 14, 44]).reshape(2, 2, 2), "AYW")
    model = iv.Model("A -> X -> {Y W}", hidden={"X": [0, 1]}, assume=["P(Y=1 | X=1) >= 0.5"])
    bound_trial("P(X=1)", model, data, method="global").save(path)
    assert np.allclose(iv.load(path).pieces, 0.35, atol=1e-4)


# Never regenerate these files: every release must open them.
@pytest.mark.filterwarnings("ignore:The saved result was not reproduced")
@pytest.mark.parametrize("fixture", sorted(FIXTURE_DIRECTORY.glob("*.json")), ids=lambda path: path.stem)
def test_format_1_fixture_is_reproduced(fixture):
    stored = json.loads(fixture.read_text())["content"]["result"]
    result = iv.load(fixture)
    stored_pieces, pieces = np.array(stored["pieces"], dtype=float), result.pieces
    assert pieces
    if fixture.stem == "covariates":  # The stored value is an estimate, which depends on the learner and the folds.
        interval = result.conf_int()
        assert np.allclose(pieces, stored_pieces, atol=(interval.upper - interval.lower) / 8)
        return
    assert all(is_contained(piece, stored_pieces) for piece in pieces)  # A later release may tighten outer bounds.
    assert not stored["sharp"] or np.allclose(pieces, stored_pieces)


def test_format_1_trial_gives_the_published_bounds():
    result = iv.load(FIXTURE_DIRECTORY / "trial.json")
    assert result.verify()
    assert (result.lower, result.upper) == pytest.approx((-0.1946, 0.0054), abs=5e-5)
    assert tuple(result.conf_int(method="kl")) == pytest.approx((-0.2094, 0.0089), abs=5e-5)


def test_file_omits_unused_columns_and_cluster_labels(path):
    bound_units(cluster="village").save(path)
    assert not any(text in path.read_text() for text in ("confidential", "north", "village 1"))


def test_unit_level_weights_require_consent(path):
    result = bound_units(weights="w")
    with pytest.warns(UserWarning, match=r"each unit's value of 'w'.*unit_level=True"):
        result.save(path)
    assert "samples" not in json.loads(path.read_text())["content"]
    stored = iv.load(path)
    assert (stored.lower, stored.upper, stored.omitted_columns) == (result.lower, result.upper, ("w",))
    assert "not verified" in repr(stored)


def test_problem_that_the_format_cannot_hold_raises(path):
    @dataclass(frozen=True)
    class ExtendedSource(DataSource):
        offset: float = 1.0

    result = bound_trial()
    problem = replace(result._problem, sources=(ExtendedSource(result._problem.table),))
    with pytest.raises(iv.IvpolyError, match="would lose its `sources`"):
        replace(result, _problem=problem).save(path)
    assert not path.exists()


def test_failed_save_keeps_the_existing_file(path, monkeypatch):
    def fail_to_sync(descriptor):
        raise OSError("No space left on device")

    path.write_text("previous")
    monkeypatch.setattr(os, "fsync", fail_to_sync)
    with pytest.raises(OSError, match="No space"):
        bound_trial().save(path)
    assert path.read_text() == "previous"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="requires POSIX permissions")
def test_save_keeps_the_permissions_of_an_existing_file(path):
    path.touch(0o600)
    bound_trial().save(path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_invalid_destination_raises(tmp_path):
    for destination, message in [(tmp_path, "not a regular file"), (tmp_path / "a/b", "not exist"), (3, "path must")]:
        with pytest.raises(iv.IvpolyError, match=message):
            bound_trial().save(destination)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text[:200], "not valid JSON"),
        (lambda text: "", "not valid JSON"),
        (lambda text: "[" * 200_000, "not valid JSON"),
        (lambda text: "[1]", '"format" is not'),
        (lambda text: text.replace("11514.0", "11515.0"), "checksum"),
        (lambda text: text.replace("11514.0", "NaN"), "non-finite"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 2'), "version 2.*Upgrade"),
        (lambda text: text.replace('"format_version": 1', '"format_version": "1"'), "positive integer"),
    ],
)
def test_damaged_file_raises(edit, message, path):
    path.write_text(edit((FIXTURE_DIRECTORY / "trial.json").read_text()))
    with pytest.raises(iv.IvpolyError, match=message):
        iv.load(path)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda content: content.pop("target"), "lacks the key 'target'"),
        (lambda content: content["options"].update(trim=0.1), "'trim'.*later release"),
        (lambda content: content["options"].update(method="fast"), "method must be"),
        (lambda content: content["options"].update(relaxed="no"), "has the type str"),
        (lambda content: content["samples"][0].update(counts=[-1.0]), "negative"),
        (lambda content: content["samples"][0]["columns"][0].update(levels=[0]), "integers from -1 to 0"),
        (lambda content: content["samples"][0]["columns"].pop(), r"lack the columns \['Y'\]"),
        (lambda content: content.update(target="print('run')"), "came from the file"),
    ],
)
def test_invalid_content_raises(edit, message, path):
    bound_trial().save(path)
    edit_content(path, edit)
    with pytest.raises(iv.IvpolyError, match=message):
        iv.load(path)


def test_stored_result_that_is_not_reproduced_warns(path):
    result = bound_trial()
    result.save(path)
    edit_content(path, lambda content: content["result"].update(pieces=[[0.001, 0.005]]))
    with pytest.warns(UserWarning, match=r"not reproduced.*0\.001.*-0\.1946"):
        loaded = iv.load(path)
    assert loaded.pieces == result.pieces
    assert "not reproduced" in repr(loaded)
