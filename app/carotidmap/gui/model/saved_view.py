"""What is on screen, as the JSON values that a project keeps. New fields of `ViewState` are kept too."""

from contextlib import suppress
from dataclasses import asdict, fields, replace
from typing import Any

from carotidmap.core.errors import InputError
from carotidmap.core.manifest import Artery
from carotidmap.figures.panels import Look
from carotidmap.gui.model.view_state import ViewState
from carotidmap.study.model import MappedStudy

NOT_KEPT = ("group", "scan", "region")
"""Results, and a place in Review's worklist."""
KEPT = tuple(field.name for field in fields(ViewState) if field.name not in NOT_KEPT)


def view_to_data(view: ViewState) -> dict[str, Any]:
    data = {name: getattr(view, name) for name in KEPT}
    data["landmark"] = None if view.landmark is None else int(view.landmark)
    data["look"] = view.look and asdict(view.look)
    return data


def _with_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _with_tuples(each) for name, each in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value


def view_from_data(data: dict[str, Any], mapped: MappedStudy) -> ViewState:
    """Less any choice that the study, or this version, cannot meet."""
    values = {name: _with_tuples(value) for name, value in data.items() if name in KEPT}
    look, artery = values.pop("look", None), values.pop("artery", None)
    view = ViewState(**values, artery=mapped.keys[0].artery)
    if artery in mapped.study.arteries:
        view = replace(view, artery=Artery(*artery))
    if view.landmark not in range(len(mapped.template.points)):
        view = replace(view, landmark=None)
    with suppress(TypeError, InputError):
        view = replace(view, look=look and Look(**look))
    return view
