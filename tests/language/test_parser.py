import itertools
import pickle
import random

import pytest

from ivpoly.core.errors import IvpolyError, TooLargeError
from ivpoly.language.parser import parse_assumption, parse_target
from ivpoly.language.syntax import (
    AbsoluteValue,
    AlmostSureConstraint,
    Arithmetic,
    Conjunction,
    Disjunction,
    Label,
    Mean,
    MomentConstraint,
    NamedAssumption,
    Negation,
    Number,
    Parameter,
    PotentialOutcome,
    RelationalExpression,
    walk_tree,
)

VARIABLES = ["Z", "X", "M", "Y", "treatment", "blood pressure"]
X, Y = PotentialOutcome("X"), PotentialOutcome("Y")


def read_target(text, variables=VARIABLES):
    return parse_target(text, variables, ["U"])


def read_assumption(text, variables=VARIABLES):
    return parse_assumption(text, variables, ["U"])


def build_outcome(variable, **levels):
    return PotentialOutcome(variable, tuple((name, Number(value)) for name, value in levels.items()))


def build_equality(outcome, value):
    return RelationalExpression("=", outcome, Number(value))


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ("E[Y(X=1) - Y(X=0)]", Mean(Arithmetic("-", build_outcome("Y", X=1), build_outcome("Y", X=0)))),
        ("E(Y | X == True)", Mean(Y, build_equality(X, 1))),
        ("P[Y=-1.5e0]", Mean(build_equality(Y, -1.5))),
        ("E[Y(X=1, M=M(X=False))]", Mean(PotentialOutcome("Y", (("M", build_outcome("M", X=0)), ("X", Number(1)))))),
        ("E[`blood pressure`(X='it''s')]", Mean(PotentialOutcome("blood pressure", (("X", Label("it's")),)))),
        (
            "P(X=1 or X=2, Y=1)",
            Mean(Conjunction(Disjunction(build_equality(X, 1), build_equality(X, 2)), build_equality(Y, 1))),
        ),
        ("E[Y * (X=1)]", Mean(Arithmetic("*", Y, build_equality(X, 1)))),
        ("E[Y(X=dose/2)]", Mean(PotentialOutcome("Y", (("X", Arithmetic("/", Parameter("dose"), Number(2))),)))),
        ("-E[Y]", Arithmetic("-", Number(0), Mean(Y))),
        ("\n 1 /\n E[Y] ", Arithmetic("/", Number(1), Mean(Y))),
        ("0.5", Number(0.5)),
    ],
)
def test_targets(text, tree):
    assert read_target(text) == tree


@pytest.mark.parametrize(
    ("text", "trees"),
    [
        (
            "X(Z=1) >= X(Z=0)",
            [AlmostSureConstraint(RelationalExpression(">=", build_outcome("X", Z=1), build_outcome("X", Z=0)))],
        ),
        (
            "0 < X <= Y",
            [
                AlmostSureConstraint(
                    Conjunction(RelationalExpression("<", Number(0), X), RelationalExpression("<=", X, Y))
                )
            ],
        ),
        (
            "abs(X - Y) <= k",
            [AlmostSureConstraint(RelationalExpression("<=", AbsoluteValue(Arithmetic("-", X, Y)), Parameter("k")))],
        ),
        (
            "0.1 < E[Y] <= b",
            [MomentConstraint("<=", Number(0.1), Mean(Y)), MomentConstraint("<=", Mean(Y), Parameter("b"))],
        ),
        (
            "E[X] > 0 and E[Y] == 1",
            [MomentConstraint(">=", Mean(X), Number(0)), MomentConstraint("=", Mean(Y), Number(1))],
        ),
        ("X=1, E[Y] = 1", [AlmostSureConstraint(build_equality(X, 1)), MomentConstraint("=", Mean(Y), Number(1))]),
        ("increasing(X, Y)", [NamedAssumption("increasing", X, Y, None)]),
        (
            "tapering_errors(X(Z=1), Y, eps)",
            [NamedAssumption("tapering_errors", build_outcome("X", Z=1), Y, Parameter("eps"))],
        ),
        (
            "2 >= abs(E[Y])",
            [
                MomentConstraint("<=", Mean(Y), Number(2)),
                MomentConstraint(">=", Mean(Y), Arithmetic("-", Number(0), Number(2))),
            ],
        ),
    ],
)
def test_assumptions(text, trees):
    assert read_assumption(text) == tuple(trees)
    assert [*read_assumption(str(tree)) for tree in trees] == trees


def test_special_names_are_legal_variables():
    names = ["E", "P", "abs", "increasing", "X", "android", "größe", "bmi.2"]
    assert read_target("P(P(E=1) = 1)", names) == Mean(build_equality(build_outcome("P", E=1), 1))
    assert read_target("E[E(P=1)]", names) == Mean(build_outcome("E", P=1))
    assert read_target("P(X=1)", names) == Mean(build_equality(X, 1))
    assert read_target("E[abs(abs(X=1))]", names) == Mean(AbsoluteValue(build_outcome("abs", X=1)))
    assert read_target("P(android=1 and größe=bmi.2)", names).value.right.right == PotentialOutcome("bmi.2")
    for name in ["E", "abs", "increasing"]:
        assert read_assumption(f"{name}(X=1) = 1", names) == (
            AlmostSureConstraint(build_equality(build_outcome(name, X=1), 1)),
        )
    assert read_assumption("P(X=1) = E", names) == (
        AlmostSureConstraint(RelationalExpression("=", build_outcome("P", X=1), PotentialOutcome("E"))),
    )
    assert read_assumption("`P`(X=1) = 1", names) == (AlmostSureConstraint(build_equality(build_outcome("P", X=1), 1)),)
    for text in ["P[X=1] <= 1", "P(P=1) <= 1", "P(X=1) <= E[E]", "P(X != E) <= 1"]:
        assert isinstance(read_assumption(text, names)[0], MomentConstraint)
    with pytest.raises(IvpolyError, match="two ways"):
        read_assumption("P(X=1) >= P(X=0)", names)


UNUSUAL_NAMES = ["X", "E", "P", "abs", "not", "True", "a b", "a`b", "1st", "é", "increasing", "a\nb", "x'"]


def generate_outcome(rng, depth):
    def generate_level():
        constants = [
            Number(rng.choice([0, -1, 0.25, 1e-9, 1e20])),
            Label(rng.choice(["", 'a"b', "\\", "'"])),
            Parameter("k k"),
        ]
        return rng.choice([*constants, generate_outcome(rng, depth - 1)])

    causes = rng.sample(UNUSUAL_NAMES, rng.randrange(3) if depth > 0 else 0)
    return PotentialOutcome(rng.choice(UNUSUAL_NAMES), tuple((cause, generate_level()) for cause in causes))


def generate_value(rng, depth):
    match rng.randrange(5) if depth else 0:
        case 0:
            return generate_outcome(rng, 2)
        case 1:
            return AbsoluteValue(generate_value(rng, depth - 1))
        case 2:
            return generate_event(rng, depth - 1)
    operands = [generate_value(rng, depth - 1), rng.choice([Number(-2), generate_value(rng, depth - 1)])]
    return Arithmetic(rng.choice("+-*/"), *rng.sample(operands, 2))


def generate_event(rng, depth):
    match rng.randrange(4) if depth else 0:
        case 0:
            return RelationalExpression(
                rng.choice(["=", "!=", "<", "<=", ">", ">="]),
                generate_value(rng, max(0, depth - 1)),
                rng.choice([Label("a"), X]),
            )
        case 1:
            return Negation(generate_event(rng, depth - 1))
    return rng.choice([Conjunction, Disjunction])(generate_event(rng, depth - 1), generate_event(rng, depth - 1))


def test_tree_text_round_trip():
    rng = random.Random(0)
    for _ in range(400):
        mean = Mean(generate_value(rng, 3), rng.choice([None, generate_event(rng, 2)]))
        assert parse_target(str(mean), UNUSUAL_NAMES) == mean
        assert hash(pickle.loads(pickle.dumps(mean))) == hash(mean)
        constraint = AlmostSureConstraint(generate_event(rng, 3))
        assert parse_assumption(str(constraint), UNUSUAL_NAMES) == (constraint,)


def evaluate_node(node, unit):
    match node:
        case Number(value):
            return value
        case PotentialOutcome(variable):
            return unit[variable]
        case Negation(operand):
            return not evaluate_node(operand, unit)
    left, right = evaluate_node(node.left, unit), evaluate_node(node.right, unit)
    match node:
        case Conjunction():
            return left and right
        case Disjunction():
            return left or right
    return {"+": left + right, "-": left - right, "*": left * right, "<": left < right, "=": left == right}[
        node.operator
    ]


@pytest.mark.parametrize("term_count", [2, 5, 31, 32, 33, 63, 64, 65, 600])
def test_precedence_matches_python(term_count):
    rng = random.Random(term_count)

    def generate_chain(operands, operators):
        return " ".join(f"{rng.choice(operators)} {rng.choice(operands)}" for _ in range(term_count - 1))

    texts = [
        "X " + generate_chain(["X", "-Y", "2 * Y", "3", "(X - Y)", "- - X"], "+-"),
        "X < Y " + generate_chain(["X < 1 < Y", "not X == Y", "(X < 2 or Y < 1)"], ["and", "or"]),
        "X < 9 " + generate_chain(["X < 9"], ["and"]) + " and X < Y",
    ]
    for text in texts:
        tree = read_target(f"E[{text}]")
        assert read_target(str(tree)) == tree
        for x, y in itertools.product(range(3), repeat=2):
            assert evaluate_node(tree.value, {"X": x, "Y": y}) == eval(text, {"X": x, "Y": y})


def test_walk_visits_interventions_and_conditions():
    nodes = walk_tree(read_target("E[Y(M=M(X=a)) | Z=b]"))
    assert [str(node) for node in nodes if isinstance(node, PotentialOutcome | Parameter)] == [
        "Y(M=M(X=a))",
        "M(X=a)",
        "a",
        "Z",
        "b",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "must be text"),
        (" ", "empty"),
        ("E[Y", "ends too soon"),
        ("P(X=1 && Y=1)", "and, or, not"),
        ("P(X='a)", "unclosed quote"),
        ("E[2X]", "'X' does not belong"),
        ("__import__('os')", "not a variable"),
        ("E[treatmnt]", "Did you mean 'treatment'"),
        ("E[y]", "Did you mean 'Y'"),
        ("E[y | X=1]", "Did you mean 'Y'"),
        ("P(Y=1, treatmnt=1)", "Did you mean 'treatment'"),
        ("E[Y | treatmnt=1]", "Did you mean 'treatment'"),
        ("E[Y(treatmnt=1)]", "Did you mean 'treatment'"),
        ("E[treatmnt(Z=1)]", "Did you mean 'treatment'"),
        ("p(Y=1)", "Did you mean 'P'"),
        ("P('Y' = 1)", "back-ticks"),
        ("E[Y + 'a']", "label"),
        ("E[U]", "latent"),
        ("E[Y(U=1)]", "latent"),
        ("E[U(X=1)]", "latent"),
        ("E[Y(X=1, X=1)]", "set twice"),
        ("E[Y(1)]", "interventions"),
        ("E[Y[X=1]]", "parentheses"),
        ("E[Y(X=1 | Z=1)]", "interventions"),
        ("E[Y(X=1-X)]", "can be set to"),
        ("P(Y)", "not an event"),
        ("P(Y=1 | X)", "not an event"),
        ("P(Y=1 and X)", "not an event"),
        ("Y", r"Write E\[Y\]"),
        ("Y(X=1) - Y(X=0)", r"Write E\[Y\(X=1\)\]"),
        ("Y=1", "P\\(event\\)"),
        ("E[Y] <= 1", "assume="),
        ("E[Y - E[Y]]", "inside a mean"),
        ("abs(E[Y])", "not linear"),
        ("E[abs(X, Y)]", "one value"),
        ("E[increasing(X, Y)]", "whole assumption"),
        ("1e999 * E[Y]", "too large"),
        ("P(Y=9007199254740993)", "too large"),
    ],
)
def test_invalid_target_raises(text, message):
    with pytest.raises(IvpolyError, match=message):
        read_target(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (3, "must be text"),
        ("E[Y] != 1", "<=, >= or ="),
        ("E[Y] <= 0 or E[Y] >= 1", "<=, >= or ="),
        ("not E[Y] <= 0", "<=, >= or ="),
        ("E[Y]", "assumes nothing"),
        ("Y", "not an event"),
        ("Y <= E[Y]", "unit to unit"),
        ("treatmnt >= 1", "Did you mean 'treatment'"),
        ("0 <= 1", "no variable"),
        ("U = 1", "latent"),
        ("abs(E[Y]) >= 1", "not linear"),
        ("increasng(X, Y)", "Did you mean 'increasing'"),
        ("increasing(treatmnt, Y)", "Did you mean 'treatment'"),
        ("increasing(X)", "two different variables"),
        ("increasing(X, X)", "two different variables"),
        ("increasing(X, Y, Z)", "two different variables"),
        ("increasing(X, Y | Z=1)", "two different variables"),
        ("not increasing(X, Y)", "whole assumption"),
    ],
)
def test_invalid_assumption_raises(text, message):
    with pytest.raises(IvpolyError, match=message):
        read_assumption(text)


def test_caret_marks_error_position():
    with pytest.raises(IvpolyError, match="does not belong") as caught:
        read_target("E[Y] +\n" + "E[X] + " * 30 + "E[Y ? X]")
    _, line, caret, _ = str(caught.value).split("\n")
    assert line[caret.index("^")] == "?"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("E[" + "-" * 5000 + "Y]", "nested"),
        ("P(" + "not " * 5000 + "Y=1)", "nested"),
        ("E[" + "Y(X=" * 2000 + "1" + ")" * 2000 + "]", "nested"),
        ("E[" + "Y * " * 5000 + "Y]", "2,000 terms"),
        ("E[" + "Y+" * 2000 + "Y]", "2,000 terms"),
        ("P(" + "0<(" * 40 + "Y" + ")<1" * 40 + ")", "100,000 parts"),
        ("E[Y]" + " " * 50_000, "characters"),
        ("P(" + "Y * " * 1500 + "Y)", "nested"),
        ("E[" + "2 * " * 1500 + "2]", "nested"),
        ("E[Y(X=" + "Y * " * 1500 + "Y)]", "nested"),
        ("Y(X=" + "2 * " * 1500 + "2) + E[Y]", "nested"),
        ("P(1 + (" + "0<(" * 40 + "Y" + ")<1" * 40 + "))", "100,000 parts"),
    ],
    ids=range(12),
)
def test_size_limits(text, message):
    with pytest.raises(TooLargeError, match=message):
        read_target(text)
    with pytest.raises(TooLargeError, match=message):
        read_assumption(text + " <= 1")


def test_random_text_raises_only_ivpoly_error():
    rng = random.Random(1)
    tokens = [
        *"XYPEU()()[]|,=<-*1",
        "abs",
        "not",
        "and",
        "or",
        "'a'",
        "k",
        "increasing",
        "Y(X=1)",
        "P(X=1)",
        "E[Y]",
        "!=",
    ]
    accepted_count = 0
    for _ in range(6000):
        text = " ".join(rng.choices(tokens, k=rng.randint(1, 5)))
        text = rng.choice(["{}", "P({})", "E[{}]", "E[Y({})]", "increasing({})", "abs({}) <= 1"]).format(text)
        for parse in (read_target, read_assumption):
            try:
                accepted_count += bool(parse(text))
            except IvpolyError:
                continue
    assert accepted_count > 100
