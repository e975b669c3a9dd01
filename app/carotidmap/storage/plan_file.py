"""The analysis plan as a small TOML file, which people can read, edit and apply to another study."""

import os
import tomllib
from dataclasses import asdict
from pathlib import Path
from typing import Any

from carotidmap.core.errors import InputError
from carotidmap.core.files import replacing
from carotidmap.findings.plan import Plan
from carotidmap.findings.regions import Region

HEADING = "# An analysis plan for CarotidMap. Apply it with: carotidmap run STUDY -o DIR --plan FILE\n"
MOST_BYTES = 2_000_000
_TEXT = ("primary", "outcome", "covariate")
_LISTS = ("secondary", "visits", "arms", "adjust")


def plan_to_data(plan: Plan) -> dict[str, Any]:
    """Text, numbers, lists and dictionaries alone. What the plan leaves to the study is left out."""
    data: dict[str, Any] = {}
    for name, value in vars(plan).items():
        if value == getattr(Plan, name):
            continue
        if name == "regions":
            data[name] = [asdict(region) for region in value]
        else:
            data[name] = str(value) if name in _TEXT else list(map(str, value))
    return data


def plan_from_data(data: dict[str, Any]) -> Plan:
    """The reverse of `plan_to_data`. Raises `InputError` for whatever is not part of a plan."""
    parts: dict[str, Any] = {}
    for key, value in data.items():
        name, items = key.lower(), value if isinstance(value, list) else [value]
        if name == "regions":
            parts[name] = tuple(map(_region, items))
        elif name not in _TEXT + _LISTS:
            raise InputError(f"a plan has no entry {key!r}; it has {', '.join(_TEXT + _LISTS)} and regions")
        elif not all(isinstance(item, str | int) for item in items) or (name in _TEXT and len(items) != 1):
            raise InputError(f"{key} must be {'one name' if name in _TEXT else 'a list of names'} in quotes")
        else:
            parts[name] = str(items[0]) if name in _TEXT else tuple(map(str, items))
    return Plan(**parts)


def _region(entries: Any) -> Region:
    try:
        return Region(**entries)
    except TypeError:
        raise InputError(
            "each of [[regions]] has a name and outlines, and may have a template and widths; "
            "the plan's other entries go above the first region"
        ) from None


def write_plan(plan: Plan, path: str | os.PathLike[str]) -> None:
    """Write a plan as a text file.

    Args:
        plan: Such as an analysis's `plan`.
        path: The file, by convention ending in `.toml`.

    Example:
        >>> import carotidmap as cm
        >>> cm.write_plan(cm.Plan(primary="wall_volume", adjust=["age"]), "plan.toml")
    """
    import tomlkit

    with replacing(Path(path)) as draft:
        draft.write_text(HEADING + tomlkit.dumps(plan_to_data(plan)), encoding="utf-8")


def read_plan(path: str | os.PathLike[str]) -> Plan:
    """The plan in a text file.

    Args:
        path: A file that `write_plan` wrote, or one typed in the same form.

    Example:
        >>> import carotidmap as cm
        >>> cm.write_plan(cm.Plan(primary="wall_volume"), "plan.toml")
        >>> print(cm.read_plan("plan.toml").primary)
        wall_volume
    """
    try:
        if Path(path).stat().st_size > MOST_BYTES:
            raise InputError(f"it is too large for a plan, which is under {MOST_BYTES // 10**6} MB of text")
        return plan_from_data(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
    except InputError as error:
        raise InputError(error.problems, file=path) from None
    except OSError as error:
        raise InputError(f"the plan cannot be read: {error.strerror}", file=path) from None
    except (UnicodeError, tomllib.TOMLDecodeError) as error:
        cause = f'it is not a plan, which is UTF-8 text with lines such as primary = "wall_volume" ({error})'
        raise InputError(cause, file=path) from None
