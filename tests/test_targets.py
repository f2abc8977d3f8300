"""The text that each function of `iv.targets` writes."""

import numpy as np
import pytest

from ivpoly import targets
from ivpoly.core.errors import IvpolyError
from ivpoly.language.parser import parse_target
from ivpoly.language.syntax import Label, PotentialOutcome, walk_tree


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (targets.average_effect("X", "Y"), "E[Y(X=1) - Y(X=0)]"),
        (targets.average_effect("X", "Y", treated=np.int64(2), control=-0.5), "E[Y(X=2) - Y(X=-0.5)]"),
        (targets.average_effect("X", "Y", treated=np.False_, control=True), "E[Y(X=0) - Y(X=1)]"),
        (targets.average_effect("X", "Y", event=0), "P(Y(X=1)=0) - P(Y(X=0)=0)"),
        (targets.risk_ratio("X", "Y"), "P(Y(X=1)=1) / P(Y(X=0)=1)"),
        (targets.odds_ratio("X", "Y"), "(P(Y(X=1)=1) / (1 - P(Y(X=1)=1))) / (P(Y(X=0)=1) / (1 - P(Y(X=0)=1)))"),
        (targets.effect_on_treated("X", "Y", treated="a"), "E[Y(X='a') - Y(X=0) | X='a']"),
        (targets.effect_on_treated("X", "Y", event="1"), "P(Y(X=1)='1' | X=1) - P(Y(X=0)='1' | X=1)"),
        (targets.complier_effect("X", "Y", "Z", encouraged=2), "E[Y(X=1) - Y(X=0) | X(Z=2)=1, X(Z=0)=0]"),
        (targets.probability_of_necessity("X", "Y"), "P(Y(X=0) != 1 | X=1, Y=1)"),
        (targets.probability_of_sufficiency("X", "Y"), "P(Y(X=1)=1 | X=0, Y != 1)"),
        (targets.natural_direct_effect("X", "Y", "M"), "E[Y(X=1, M=M(X=0)) - Y(X=0)]"),
        (targets.natural_indirect_effect("X", "Y", "M"), "E[Y(X=1) - Y(X=1, M=M(X=0))]"),
    ],
)
def test_targets_match_their_definitions(actual, expected):
    assert parse_target(actual, [*"ZXMY"]) == parse_target(expected, [*"ZXMY"])


@pytest.mark.parametrize("names", [("P", "E", "abs"), ("E", "P", "not"), ("a b", "x`y", "self-report")])
@pytest.mark.parametrize("write_target", [targets.complier_effect, targets.natural_direct_effect])
def test_special_names_and_labels_round_trip(write_target, names):
    nodes = list(walk_tree(parse_target(write_target(*names, treated="5'11\"", control="a\\", event=""), names)))
    assert {node.text for node in nodes if isinstance(node, Label)} == {"5'11\"", "a\\", ""}
    outcomes = [node for node in nodes if isinstance(node, PotentialOutcome)]
    assert {node.variable for node in outcomes} | {*dict(node.interventions) for node in outcomes} == set(names)


@pytest.mark.parametrize(
    ("names", "levels", "message"),
    [
        (("X", "X", "Z"), {}, "different variable"),
        (("X", "Y", "Y"), {}, "different variable"),
        (("X", 1, "Z"), {}, "as text"),
        (("X", "Y", "Z"), {"control": True}, "different levels"),
        (("X", "Y", "Z"), {"encouraged": 0}, "different levels"),
        (("X", "Y", "Z"), {"treated": float("nan")}, "finite"),
        (("X", "Y", "Z"), {"treated": None}, "A level must be"),
    ],
)
def test_invalid_arguments_raise(names, levels, message):
    with pytest.raises(IvpolyError, match=message):
        targets.complier_effect(*names, **levels)
