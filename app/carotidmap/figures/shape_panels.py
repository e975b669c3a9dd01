"""What the shape model shows: a shape coloured against the mean, and the scatter of scores."""

import numpy as np

from carotidmap.core.arrays import Floats, dot, known_mean
from carotidmap.core.motions import rigid_fit, transform
from carotidmap.correspondence.quality import ShapeModel
from carotidmap.figures.graphs import Graph, Level, Series
from carotidmap.figures.panels import Look, Panel
from carotidmap.findings.quantities import Quantity
from carotidmap.findings.shape_scores import study_model
from carotidmap.study.model import MappedStudy

SHOWN_SDS = 2
"""How far either way along a mode the figure and the film go, and the colours reach."""
HEIGHT = Quantity("Height above the mean shape", "mm", 2)


def mode_name(model: ShapeModel, mode: int) -> str:
    return f"Mode {mode + 1} ({100 * model.shares[mode]:.0f} %)"


def shape_panel(mapped: MappedStudy, shape: Floats, look: Look) -> Panel:
    """A shape (N, 3) in the model's frame. All of a study's are on one scale, which suits the first mode."""
    model = study_model(mapped)
    normals = mapped.template.normals(model.mean)
    height, farthest = (dot(each - model.mean, normals) for each in (shape, model.shape(0, SHOWN_SDS)))
    return Panel("", height, shape, look.signed("mode", farthest), HEIGHT)


def aligned_shape(mapped: MappedStudy, scan: int) -> Floats:
    """(N, 3) a scan's own landmarks as the model sees them: moved and scaled onto its mean."""
    mean = study_model(mapped).mean
    shape = mapped.maps.shapes[scan] + 0 * mean
    mean = mean + 0 * shape
    own, wanted = (np.nansum((each - known_mean(each)) ** 2) for each in (shape, mean))
    shape *= np.sqrt(wanted / own)
    return transform(rigid_fit(shape, mean), shape)


def score_graph(mapped: MappedStudy, modes: tuple[int, int]) -> Graph:
    """A dot for each artery's first visit in its arm's colour, with a line through its later visits."""
    model, study = study_model(mapped), mapped.study
    places = model.scores[:, list(modes)]
    by_arm: dict[str, list[tuple[int, ...]]] = {}
    for scans in study.arteries.values():
        by_arm.setdefault(study.records[mapped.keys[scans[0]]].group, []).append(scans)
    series = []
    for ink, (arm, arteries) in enumerate(sorted(by_arm.items())):
        people = len({mapped.keys[scans[0]].subject for scans in arteries})
        name = f"{arm or 'No arm'} (n = {people})" if arm or len(by_arm) > 1 else ""
        paths = np.concatenate([[*places[list(scans)], (np.nan, np.nan)] for scans in arteries])
        firsts = places[[scans[0] for scans in arteries]]
        series.append(Series(paths[:, 0], paths[:, 1], ink))
        series.append(Series(firsts[:, 0], firsts[:, 1], ink, name, line=False, dots=True))
    across, up = (f"{mode_name(model, mode)}, in SDs" for mode in modes)
    return Graph("Shape scores", across, up, tuple(series), (Level(0, "faint", dashed=False),))
