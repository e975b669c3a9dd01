"""Where each scan's landmarks lie on the template, and how they got there."""

from dataclasses import dataclass

from carotidmap.core.arrays import Floats


@dataclass(frozen=True, eq=False)
class Registration:
    """How the visits of one artery were fitted to each other."""

    residuals: Floats  # (iterations,) root-mean-square distance between the visits' surfaces, mm
    seconds: Floats  # (iterations,) since the fit began
    deformations: Floats  # (V, K) each visit's coefficients; their meaning is the registering code's
    doubt: str = ""  # why the fit is poor; empty if it is sound


@dataclass(frozen=True, eq=False)
class Correspondence:
    """The warps of S scans, with the history of their optimisation."""

    displacement: Floats  # (S, N, D): scan s is read at template.points + displacement[s]
    history: Floats  # (T, 3) rows of iteration, seconds and description length; no rows with one artery
    eigenvalues: Floats  # of the shape model, largest first
    reason: str  # why the optimiser stopped, or did not run
    finished: bool  # False if it has not run yet, or was stopped and can go on
    coefficients: Floats | None = None  # (warps, K) in the template's basis, for `mdl` and `paired`
    evaluations: int = 0
    master: int | None = None  # the scan whose landmarks `published` holds still
