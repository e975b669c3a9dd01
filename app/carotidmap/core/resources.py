"""Where the icon, style, report template and manual are."""

from pathlib import Path


def _top() -> Path:
    """A checkout keeps `resources/` and `docs/` at its top, and a wheel or bundle inside the package."""
    package = Path(__file__).resolve().parents[1]
    checkout = package.parents[1]
    return checkout if (checkout / "pyproject.toml").is_file() and package.parent.name == "app" else package


def resource(name: str) -> Path:
    return _top() / "resources" / name


def manual_folder() -> Path:
    return _top() / "docs"
