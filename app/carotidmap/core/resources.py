"""Where the icon, style and report template are."""

from pathlib import Path


def resource(name: str) -> Path:
    """A file of `resources/`, which a checkout keeps at its top and a wheel inside the package."""
    package = Path(__file__).resolve().parents[1]
    checkout = package.parents[1]
    return (
        (checkout if (checkout / "pyproject.toml").is_file() and package.parent.name == "app" else package)
        / "resources"
        / name
    )
