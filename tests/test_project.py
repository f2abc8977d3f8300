"""The package is the export of the notebooks, and its modules depend on each other in one direction."""

import ast
import graphlib
import importlib.util
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from support.notebooks import NOTEBOOKS, ROOT

SOLVE_SCRIPT = """
import ivpoly as iv
result = iv.Model("Z -> X -> Y; X <-> Y").bounds("E[Y(X=1) - Y(X=0)]", iv.datasets.vitamin_a(), counts="count")
assert (round(result.lower, 4), round(result.upper, 4)) == (-0.1946, 0.0054), result
"""
OR_TOOLS_IMPORTS = {
    "pywraplp": "from ortools.linear_solver.python import pywraplp",
    "model_builder": "from ortools.linear_solver.python import model_builder",
    "math_opt": "from ortools.math_opt.python import mathopt",
    "cp_model": "from ortools.sat.python import cp_model",
}


def run_python(code, directory=ROOT):
    process = subprocess.run([sys.executable, "-c", code], cwd=directory, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stderr
    return process.stdout


def read_sources(directory):
    return {str(path.relative_to(directory)): path.read_text() for path in (directory / "ivpoly").rglob("*.py")}


@cache
def collect_imports():
    """Return, for each module of the package, the modules that it imports anywhere, lazily or not."""
    files = {path.removesuffix(".py").replace("/", "."): text for path, text in read_sources(ROOT).items()}
    modules = {name.removesuffix(".__init__") for name in files}
    imports_by_module = {}
    for name, text in files.items():
        imported = imports_by_module[name.removesuffix(".__init__")] = set()
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import):
                imported.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), name.rpartition(".")[0])
                imported.update(
                    full_name if (full_name := f"{base}.{alias.name}") in modules else base for alias in node.names
                )
    return imports_by_module


def test_package_matches_notebook_export(tmp_path):
    for path in [*NOTEBOOKS, "pyproject.toml", "ivpoly/__init__.py"]:
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / path, tmp_path / path)
    subprocess.run([Path(sys.executable).with_name("nbdev-export")], cwd=tmp_path, check=True)
    exported, committed = read_sources(tmp_path), read_sources(ROOT)
    assert not committed.keys() - exported.keys(), "no notebook exports these modules: delete them"
    assert not [path for path in exported if exported[path] != committed.get(path)], "stale export: run `make export`"


def test_linear_solve_imports_neither_matplotlib_nor_scip():
    modules = run_python(f"{SOLVE_SCRIPT}import sys; print(*sys.modules)").split()
    assert {"matplotlib", "pyscipopt"}.isdisjoint(modules)


@pytest.mark.parametrize("order", ["before", "after"])
@pytest.mark.parametrize("module", ["pywraplp", "model_builder"])  # These two cannot share a process.
def test_solve_coexists_with_or_tools_modules(module, order):
    imports = [OR_TOOLS_IMPORTS[name] for name in (module, "math_opt", "cp_model")]
    steps = [*imports, SOLVE_SCRIPT] if order == "before" else [SOLVE_SCRIPT, *imports, SOLVE_SCRIPT]
    assert run_python("\n".join([*steps, "print(result.status)"])).strip() == "ok"


def test_no_import_cycle():
    """The import-linter contract orders the subpackages; this also covers the modules within each."""
    graphlib.TopologicalSorter(collect_imports()).prepare()  # raises CycleError, which names the modules


def test_only_backends_import_solvers():
    importers = {
        name
        for name, imported in collect_imports().items()
        if {n.split(".")[0] for n in imported} & {"ortools", "pyscipopt"}
    }
    assert importers
    assert {name for name in importers if not name.startswith("ivpoly.optimization.backends.")} == set()
