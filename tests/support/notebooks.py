"""The paths of the notebooks, relative to the repository."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
NOTEBOOKS = sorted(
    str(path.relative_to(ROOT))
    for path in (ROOT / "nbs").rglob("*.ipynb")
    if not any(part.startswith((".", "_")) for part in path.parent.relative_to(ROOT).parts)
)
