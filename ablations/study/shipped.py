"""The studies and presets that come with the package."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
# In a checkout they lie beside the package, in a wheel inside it.
FOLDER = _PACKAGE / "studies" if (_PACKAGE / "studies").is_dir() else _PACKAGE.parent / "studies"
TEMPLATE = FOLDER / "templates" / "new.yaml"
SCALES = ("demo", "quick", "laptop", "converged", "full", "paper")


def shipped_studies() -> dict[str, Path]:
    return {path.stem: path for path in sorted(FOLDER.glob("*.yaml"))}


def scale_file(name: str) -> Path:
    return FOLDER / "scales" / f"{name}.yaml"
