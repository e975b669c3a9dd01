"""Every ready-made figure, and how one is made at a given size."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from carotidmap.core.errors import InputError
from carotidmap.core.manifest import SIMULATED
from carotidmap.figures.pages import charts, comparisons, maps, sheet, summary, trial
from carotidmap.figures.pages.page import POINT, Page
from carotidmap.figures.request import Request
from carotidmap.figures.saving import house_style

SIZES = (40.0, 1000.0)
"""mm: the limits on a figure's width and height."""
MOST_STRETCH = 2.0
Need = tuple[Callable[[Request], object], str]
"""What must hold for a figure to apply, and what to say if it does not."""


@dataclass(frozen=True)
class FigureLayout:
    """One entry of the export dialog, and one figure of `run`."""

    name: str
    title: str
    draw: Callable[[Page, Request], None]
    needs: tuple[Need, ...] = ()
    per_subject: bool = False
    width: float = 180.0  # mm
    paper: float | None = None  # the height in mm, for a layout that is a printed page

    def why_not(self, request: Request) -> str:
        """Why the layout does not apply; empty if it does."""
        return next((reason for holds, reason in self.needs if not holds(request)), "")


def _readers(request: Request) -> bool:
    scans = request.mapped.layout.scans
    return sum(len({reader for _, reader in scan.tracings} - {""}) > 1 for scan in scans) > 1


def _followed(request: Request) -> int:
    return sum(len(scans) > 1 for scans in request.mapped.study.arteries.values())


_MEASURED: Need = (lambda r: r.mapped.settings.measure, "The study has shape alone, with no measure to map.")
_MOVED: Need = (
    lambda r: r.mapped.layout.registrations or len(r.mapped.correspondence.history) > 1,
    "No landmark has been moved from the arc-length map.",
)
_OPTIMISED: Need = (lambda r: len(r.mapped.correspondence.history) > 1, "The optimiser has not run.")
_REVISITED: Need = (
    lambda r: len(r.mapped.study.arteries[r.subject_view.artery]) > 1,
    "This subject has only one visit.",
)
_CHANGES: Need = (_followed, "No subject has two visits.")
_COHORT: Need = (lambda r: len(r.mapped.study.arteries) > 1, "The study has only one subject.")
_MODEL: Need = (lambda r: len(r.mapped.keys) > 2, "A shape model needs at least three scans.")
_ENDPOINTS: Need = (
    lambda r: r.result.contrast.tests_anything and len(trial.endpoint_rows(r)),
    "Endpoints need a change, two arms or a covariate, in several people.",
)
_PAIRS: Need = (
    lambda r: _followed(r) > 1 or _readers(r),
    "Agreement needs two visits or two readers, for at least two subjects.",
)

LAYOUTS = {
    layout.name: layout
    for layout in (
        FigureLayout("subject", "Subject: surfaces and maps", maps.subject, per_subject=True),
        FigureLayout(
            "subject-page",
            "Subject: one-page report",
            summary.subject_page,
            per_subject=True,
            width=210,
            paper=297,
        ),
        FigureLayout("group", "Group: surfaces and maps", maps.group, (_COHORT,)),
        FigureLayout("sheet", "Every subject's map", sheet.sheet, (_COHORT,)),
        FigureLayout("endpoints", "Trial endpoints", trial.forest, (_COHORT, _ENDPOINTS)),
        FigureLayout("agreement", "Bland-Altman agreement", trial.bland_altman, (_MEASURED, _PAIRS)),
        FigureLayout(
            "correspondence",
            "Matched landmarks on two surfaces (like Fig. 7)",
            comparisons.correspondence,
            (_MOVED,),
            True,
        ),
        FigureLayout(
            "subject-before-after",
            "Subject's maps before and after (like Fig. 8)",
            comparisons.subject_before_after,
            (_MOVED,),
            True,
        ),
        FigureLayout(
            "subject-tests",
            "Subject's change and its tests (like Fig. 9)",
            comparisons.subject_tests,
            (_MEASURED, _MOVED, _REVISITED),
            True,
        ),
        FigureLayout(
            "histograms",
            "Change before and after (like Fig. 10)",
            charts.histograms,
            (_MEASURED, _MOVED, _CHANGES),
        ),
        FigureLayout(
            "group-before-after",
            "Group's maps before and after (like Fig. 11)",
            comparisons.group_before_after,
            (_MEASURED, _COHORT, _MOVED),
        ),
        FigureLayout("convergence", "Convergence (like Fig. 12)", charts.convergence, (_OPTIMISED,)),
        FigureLayout("quality", "Shape model quality (like Fig. 13)", charts.quality, (_COHORT, _MODEL)),
        FigureLayout("warp", "Displacement and area distortion", comparisons.warp, (_MOVED,), True),
    )
}


def make_figure(
    name: str, request: Request, width: float | None = None, height: float | None = None
) -> Figure:
    """One of the `LAYOUTS`, sized in mm. With no height given it is as high as suits its width.

    Text is 7 points at a width of 180 mm and 6 at 85 mm; it shrinks only where the height leaves no room.
    """
    if name not in LAYOUTS:
        raise InputError(f"there is no figure {name!r}; choose from {', '.join(LAYOUTS)}")
    layout = LAYOUTS[name]
    if reason := layout.why_not(request):
        raise InputError(reason)
    width = width or layout.width
    height = height or (layout.paper and layout.paper * width / layout.width)
    if not all(SIZES[0] <= side <= SIZES[1] for side in (width, height or width)):
        raise InputError(f"a figure's width and height must be between {SIZES[0]:g} and {SIZES[1]:g} mm")
    points = (
        8.5 * width / layout.width if layout.paper else np.interp(width, [0, 85, 180, 1000], [0, 6, 7, 30])
    )

    simulated = SIMULATED in request.mapped.study.manifest.notices

    def drawn(em: float, stretch: float = 1.0) -> Page:
        page = Page(width, em, stretch, 0.07 * width if layout.paper else None)
        page.remark = "Simulated data" * simulated
        layout.draw(page, request)
        return page

    with house_style():
        page = drawn(float(points) * POINT)
        if not height:
            return page.finish()
        while (least := page.height - page.can_shrink / 2) > height:
            page = drawn(0.92 * page.em * (height / least) ** 0.5)
            if page.em < POINT:
                raise InputError(f"{height:g} mm is too low for this figure at a width of {width:g} mm")
        if page.height > height:
            page = drawn(page.em, 1 - (page.height - height) / page.can_shrink)
        elif page.can_grow and not layout.paper and height - page.height > 0.5:
            page = drawn(page.em, min(1 + (height - page.height) / page.can_grow, MOST_STRETCH))
        if layout.paper:
            page.y = height - page.margin  # a printed page starts at the top
        return page.finish(height)
