"""Turns the maps of several scans into agreement, whatever the pose of each.

A scan enters as an outline: a chart (H, W, 3 or 6) on the template's sketch, holding the master surface
and the points across the layer. With the turn Q, template place u reads the scan's own map at Q u.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from carotidmap.core.arrays import Floats, unit
from carotidmap.core.monitor import Monitor
from carotidmap.core.motions import best_rotation, rigid, transform
from carotidmap.layers.sphere import SphereTemplate
from carotidmap.layers.template import LayerTemplate

CANDIDATES = 4  # distinct turns that are refined: nearly symmetric shapes have several rivals
APART = np.radians(45)
FINEST = np.radians(0.1)
MOST_NUDGES = 60
ROUNDS = 3  # to the most typical outline, then to the mean, then to the mean from nearby


@dataclass(frozen=True, eq=False)
class Alignment:
    turn: Floats  # (3, 3) of the domain
    pose: Floats  # (4, 4) rigid, from the scan's coordinates to the standard frame
    misfit: float  # distance from the reference, both being of unit norm


def align(sketch: LayerTemplate, outlines: Sequence[Floats], monitor: Monitor) -> list[Alignment]:
    """Fit every outline to the most typical one, then twice to their mean. Their order plays no part.

    The standard frame has the mean shape's centroid at its origin and its longest axis along x;
    a disk's apex points up z.
    """
    shapes = [shape_of(sketch, outline, np.eye(3)) for outline in outlines]
    spreads = np.array([np.linalg.svd(shape - shape.mean(0), compute_uv=False) for shape in shapes])
    forms = unit(spreads)
    oddness = np.linalg.norm(forms - forms.mean(0), axis=1).round(9)
    reference = _normalised(shapes[np.lexsort((spreads[:, 0], oddness))[0]])
    turns: Sequence[Floats | None] = [None] * len(outlines)
    for number in range(ROUNDS):
        fits: list[Alignment] = []
        for outline, turn in zip(outlines, turns, strict=True):
            monitor.progress("Aligning maps", number * len(outlines) + len(fits), ROUNDS * len(outlines))
            fits.append(fit(sketch, outline, reference, turn if number == ROUNDS - 1 else None))
        spin, frame = _standard(sketch, _mean(sketch, outlines, fits, np.eye(3)))
        reference = _mean(sketch, outlines, fits, spin) @ frame
        turns = [found.turn @ spin for found in fits]
    return [fit(sketch, outline, reference, turn) for outline, turn in zip(outlines, turns, strict=True)]


def fit(sketch: LayerTemplate, outline: Floats, reference: Floats, start: Floats | None = None) -> Alignment:
    """The turn and pose that bring an outline nearest a `shape_of` another; with `start`, one near that."""
    target = _normalised(reference)

    def agreement(turns: Floats) -> Floats:
        covariance = target.T @ _normalised(shape_of(sketch, outline, turns))
        values = np.linalg.svd(covariance, compute_uv=False)
        return values[..., 0] + values[..., 1] + values[..., 2] * np.sign(np.linalg.det(covariance))

    free = isinstance(sketch, SphereTemplate)
    turns = _best_turns(_all_turns(free), agreement(_all_turns(free))) if start is None else start[None]
    axes = np.eye(3) if free else np.eye(3)[2:]
    moves, step = (
        np.r_[np.zeros((1, 3)), axes, -axes],
        np.full(len(turns), APART / (4 if start is None else 32)),
    )
    for _ in range(MOST_NUDGES):
        nudges = Rotation.from_rotvec((step[:, None, None] * moves).reshape(-1, 3)).as_matrix()
        trials = turns[:, None] @ nudges.reshape(len(turns), -1, 3, 3)
        scores = agreement(trials)
        best = scores.argmax(1)
        turns, step = trials[np.arange(len(turns)), best], np.where(best == 0, step / 2, step)
        if step.max() < FINEST:
            break
    turn, count = turns[scores.max(1).argmax()], len(sketch.places)
    shape = shape_of(sketch, outline, turn)
    pose = rigid(best_rotation(target.T @ shape), shape[:count].mean(0))
    return Alignment(turn, pose, float(np.sqrt(max(2 - 2 * scores.max(), 0))))


def shape_of(sketch: LayerTemplate, outline: Floats, turns: Floats) -> Floats:
    """(..., n or 2n, 3) an outline's points at the sketch's landmarks, for turns (..., 3, 3)."""
    values = sketch.read(outline, sketch.places @ turns.mT)
    return np.concatenate(np.split(values, values.shape[-1] // 3, -1), -2)


def _normalised(shapes: Floats) -> Floats:
    centred = shapes - np.einsum("...ni->...i", shapes)[..., None, :] / shapes.shape[-2]
    return centred / np.sqrt(np.einsum("...ni,...ni->...", centred, centred))[..., None, None]


def _mean(sketch: LayerTemplate, outlines: Sequence[Floats], fits: list[Alignment], spin: Floats) -> Floats:
    shapes = [
        transform(f.pose, shape_of(sketch, o, f.turn @ spin)) for o, f in zip(outlines, fits, strict=True)
    ]
    return _normalised(np.array(shapes)).mean(0)


def _all_turns(free: bool) -> Floats:
    """Turns about z every 5°; or, if `free`, turns that leave none further than about 25° away."""
    if not free:
        return Rotation.from_rotvec(np.outer(np.arange(72), [0, 0, np.pi / 36])).as_matrix()
    angles = [
        (np.arctan2(y, x), np.arccos(z), spin)
        for x, y, z in SphereTemplate(2, 2).points
        for spin in np.arange(10) * np.pi / 5
    ]
    return Rotation.from_euler("ZYZ", angles).as_matrix()


def _best_turns(turns: Floats, scores: Floats) -> Floats:
    """The best few turns that lie well apart."""
    chosen = []
    for _ in range(CANDIDATES):
        chosen.append(turns[scores.argmax()])
        scores = np.where(np.einsum("kij,ij->k", turns, chosen[-1]) > 1 + 2 * np.cos(APART), -np.inf, scores)
    return np.array(chosen)


def _standard(sketch: LayerTemplate, shape: Floats) -> tuple[Floats, Floats]:
    """Axes, as columns, in the domain and in space, that follow a shape's principal axes."""
    shape = shape[: len(sketch.places)]
    shape = shape - shape.mean(0)
    frame = best_rotation(shape.T @ sketch.places)
    size = 3 if isinstance(sketch, SphereTemplate) else 2
    local = (shape @ frame)[:, :size]
    axes = np.linalg.eigh(local.T @ local)[1][:, ::-1]
    spin = np.eye(3)
    spin[:size, :size] = axes * np.where(((local @ axes) ** 3).sum(0) < 0, -1, 1)
    spin[:, size - 1] *= np.sign(np.linalg.det(spin))
    return spin, frame @ spin
