"""LaTeX tables: their source, and compilation where an engine is installed."""

import shutil
import string
import subprocess

import pytest

import ivpoly as iv
from ivpoly.reporting.latex import escape_latex, escape_numeric_text
from support.trials import EFFECT, TRIAL

LABELS = [
    "50% of dose_1 & more",
    "[0, 18)",
    "*starred",
    r"\undefinedcommand{x} \\ $a^2$ #1 ~",
    string.punctuation,
    "first\n\nsecond\x00\x7f\u200b\ufffd\ud800",
    "âge ≥ 65, Δμ ± 5 µg, Łódź, İı, ệ",
    "対照群 Контроль 🙂",
    "".join(map(chr, range(0xA0, 0x250))),
]


def bound_trial(target=EFFECT, assume=()):
    return iv.Model(TRIAL, assume=assume).bounds(target, iv.datasets.vitamin_a(), counts="count")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("50% a_b", r"50\% a\_b"),
        (r"\input{x}", r"\textbackslash{}input\{x\}"),
        ("a---b", "a-{}-{}-b"),
        ("e\u0301 < 2", r"\'{e} \textless{} 2"),
        ("[1]", "{[}1]"),
    ],
)
def test_text_is_escaped(text, expected):
    assert escape_latex(text) == expected


def test_numbers_are_in_math_mode():
    assert escape_numeric_text("[-inf, 1.5e+13] or 1,000") == r"{[}$-\infty$, $1.5 \times 10^{13}$] or $1{,}000$"


def test_table_has_rounded_bounds_and_intervals():
    lines = iv.compare({"no_harm": bound_trial()}, method="kl").to_latex().splitlines()
    assert lines[2] == r" & bounds & width & 95\% interval & guarantee & sharp & n \\"
    assert lines[4].startswith(r"no\_harm & {[}$-0.1946$, $0.0054$] & $0.2000$ & {[}$-0.2094$, $0.0089$] & ")


@pytest.mark.parametrize("engine", ["pdflatex", "lualatex", "xelatex"])
def test_table_compiles(engine, tmp_path):
    if shutil.which(engine) is None:
        pytest.skip(f"{engine} is not installed")
    results = dict.fromkeys(LABELS, bound_trial("P(Y(X=1) > Y(X=0) | X=1)"))
    results |= {"union": bound_trial(f"1 / {EFFECT}"), ("a", 1): bound_trial(assume="X = Z")}
    table = iv.compare(results, method="kl").to_latex()
    source = "\\documentclass{article}\n\\begin{document}\n" + table + "\\end{document}\n"
    (tmp_path / "table.tex").write_text(source, encoding="utf-8")
    command = [engine, "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "table.tex"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=120, check=False)
    assert process.returncode == 0, process.stdout.decode(errors="replace")[-2000:]
    assert (tmp_path / "table.pdf").stat().st_size > 0
