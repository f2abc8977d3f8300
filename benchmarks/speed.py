"""Measure ivpoly against its speed and memory targets, each a ratio of two timings from this run."""

import argparse
import importlib
import pkgutil
from types import ModuleType

import numpy as np
import sections
from measurement import describe_hardware


def load_sections() -> dict[str, ModuleType]:
    """Import every module in the directory `sections`."""
    names = [module.name for module in pkgutil.iter_modules(sections.__path__)]
    return {name: importlib.import_module(f"sections.{name}") for name in names}


def main() -> None:
    modules = load_sections()
    summaries = "\n".join(f"  {name:<14} {module.__doc__}" for name, module in modules.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"sections:\n{summaries}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", choices=modules, metavar="section", help="default: all")
    parser.add_argument("--seed", type=int, default=0, help="seed of the random tables")
    arguments = parser.parse_args()
    print(f"{describe_hardware()}. Seed {arguments.seed}.")
    for name in arguments.sections or modules:
        print(f"\n## {name.replace('_', ' ').capitalize()}\n\n{modules[name].__doc__}\n")
        print("| what | measured | result | at most | |\n| -------- | ------ | --- | --- | -- |")
        for row in modules[name].measure_section(np.random.default_rng(arguments.seed)):
            print(row, flush=True)


if __name__ == "__main__":
    main()
