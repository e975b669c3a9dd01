"""What the shape model shows: a shape coloured against the mean, and the scatter of scores."""

import numpy as np

from carotidmap.core.arrays import Floats, dot, nanmean
from carotidmap.core.motions import rigid_fit, transform
from carotidmap.core.text import sentence
from carotidmap.correspondence.quality import ShapeModel
from carotidmap.figures.geometry.surfaces import without_ragged_ends
from carotidmap.figures.graphs import Graph, Series
from carotidmap.figures.panels import Look, Panel
from carotidmap.findings.contrasts import arm_of, arms
from carotidmap.findings.quantities import Quantity
from carotidmap.findings.shape_scores import study_model
from carotidmap.study.model import MappedStudy

SHOWN_SDS = 2
"""How far either way along a mode the figure and the film go, and the colours reach."""
DOTS = "Each dot is one subject and side, averaged over their visits."
HEIGHT = Quantity("Height above the mean shape", "mm", 2)


def mode_name(model: ShapeModel, mode: int) -> str:
    return f"Mode {mode + 1} ({100 * model.shares[mode]:.0f} %)"


def shape_panel(mapped: MappedStudy, shape: Floats, look: Look) -> Panel:
    """A shape (N, 3) in the model's frame. All of a study's are on one scale, which suits the first mode."""
    model = study_model(mapped)
    normals = mapped.template.normals(model.mean)
    height, farthest = (dot(each - model.mean, normals) for each in (shape, model.shape(0, SHOWN_SDS)))
    shape = without_ragged_ends(mapped.template, shape)
    return Panel("", height + 0 * shape[:, 0], shape, look.signed("mode", farthest), HEIGHT)


def aligned_shape(mapped: MappedStudy, scan: int) -> Floats:
    """(N, 3) a scan's own landmarks as the model sees them: moved and scaled onto its mean."""
    mean = study_model(mapped).mean
    shape = mapped.maps.shapes[scan] + 0 * mean
    mean = mean + 0 * shape
    own, wanted = (np.nansum((each - nanmean(each)) ** 2) for each in (shape, mean))
    shape *= np.sqrt(wanted / own)
    return without_ragged_ends(mapped.template, transform(rigid_fit(shape, mean), shape))


def artery_scores(mapped: MappedStudy, modes: tuple[int, int]) -> Floats:
    """(arteries, 2) the mean over each one's visits, which evens out the posture of the day."""
    scores = study_model(mapped).scores[:, list(modes)]
    return np.array([scores[list(scans)].mean(0) for scans in mapped.study.arteries.values()])


def score_graph(mapped: MappedStudy, modes: tuple[int, int]) -> Graph:
    """A dot for each artery, in its arm's colour."""
    study, places, series = mapped.study, artery_scores(mapped, modes), []
    subjects, assigned = [artery.subject for artery in study.arteries], arm_of(mapped)
    named = arms(mapped)
    for ink, arm in enumerate([*named, ""]):
        members = [at for at, subject in enumerate(subjects) if assigned.get(subject, "") == arm]
        if not members:
            continue
        people = len({subjects[at] for at in members})
        name = f"{sentence(arm) or 'No arm'} (n = {people})" if named else ""
        series.append(Series(places[members, 0], places[members, 1], ink, name, line=False, dots=True))
    across, up = (f"{mode_name(study_model(mapped), mode)}, in SDs" for mode in modes)
    return Graph("Scores", across, up, tuple(series), crosshair=True)
