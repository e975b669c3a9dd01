"""Every ready-made figure, and how one is made at a given size."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from carotidmap.core.errors import InputError
from carotidmap.core.manifest import SIMULATED
from carotidmap.figures.choices import SIZES, SUBJECT, FigureChoices
from carotidmap.figures.drawing.marks import POINT, Drawing
from carotidmap.figures.pages import (
    charts,
    comparisons,
    course,
    images,
    maps,
    patient,
    runs,
    shapes,
    sheet,
    trial,
)
from carotidmap.figures.pages.page import Page
from carotidmap.figures.request import Request
from carotidmap.findings.analysis import Analysis
from carotidmap.findings.biomarkers import biomarker_names
from carotidmap.findings.plan import Plan
from carotidmap.study.model import MappedStudy

if TYPE_CHECKING:
    from matplotlib.figure import Figure

A4 = (210.0, 297.0)
PAPER_TEXT, PAPER_MARGIN = 8.5, 0.07
"""Points of text on an A4 page, and its margin as a share of its width."""
TEXT_SIZES = {0: 0, 85: 6, 180: 7, 1000: 30}
"""Points of text at some widths in mm."""
LEAST_STRETCH, MOST_STRETCH = 0.5, 2.0
"""Of the graphics, to fit a height. To fit a lower one the text shrinks with them."""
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
    paper: bool = False  # it is an A4 page, whose words cannot be changed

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
_COMPARED: Need = (lambda r: r.runs, "Apply other settings under Optimisation, to have runs to compare.")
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
_COURSE: Need = (
    lambda r: course.mean_rows(r)["visit"].nunique() > 1,
    "This needs a finished analysis of two or more visits, made with this version.",
)
_FLOW: Need = (
    lambda r: isinstance(r.mapped, Analysis) and len(r.mapped.findings.flow),
    "This needs a finished analysis, made with this version.",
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
            patient.subject_page,
            per_subject=True,
            paper=True,
        ),
        FigureLayout("images", "Subject: the images at one place", images.images, per_subject=True),
        FigureLayout("group", "Group: surfaces and maps", maps.group, (_COHORT,)),
        FigureLayout("sheet", "Every subject's map", sheet.sheet, (_COHORT,)),
        FigureLayout("endpoints", "Trial endpoints", trial.forest, (_COHORT, _ENDPOINTS)),
        FigureLayout("visits", "Each arm's mean over the visits", course.visits, (_COHORT, _COURSE)),
        FigureLayout("flow", "Flow of people", course.flow, (_COHORT, _FLOW)),
        FigureLayout("agreement", "Bland-Altman agreement", trial.agreement, (_MEASURED, _PAIRS)),
        FigureLayout(
            "correspondence",
            "Matched landmarks on two surfaces (Chen and Chiu, Fig. 7)",
            comparisons.correspondence,
            (_MOVED,),
            True,
        ),
        FigureLayout(
            "subject-before-after",
            "Subject's maps, initial and optimised (Chen and Chiu, Fig. 8)",
            comparisons.subject_before_after,
            (_MOVED,),
            True,
        ),
        FigureLayout(
            "subject-tests",
            "Subject's change and its tests (Chen and Chiu, Fig. 9)",
            comparisons.subject_tests,
            (_MEASURED, _MOVED, _REVISITED),
            True,
        ),
        FigureLayout(
            "histograms",
            "Change, initial and optimised (Chen and Chiu, Fig. 10)",
            charts.histograms,
            (_MEASURED, _COHORT, _MOVED, _CHANGES),
        ),
        FigureLayout(
            "group-before-after",
            "Group's maps, initial and optimised (Chen and Chiu, Fig. 11)",
            comparisons.group_before_after,
            (_MEASURED, _COHORT, _MOVED),
        ),
        FigureLayout(
            "convergence", "Convergence (Chen and Chiu, Fig. 12)", charts.convergence, (_OPTIMISED,)
        ),
        FigureLayout(
            "quality", "Shape model quality (Chen and Chiu, Fig. 13)", charts.quality, (_COHORT, _MODEL)
        ),
        FigureLayout("runs", "Runs of the optimiser, compared", runs.compared, (_COMPARED,)),
        FigureLayout("modes", "Modes of shape", shapes.modes, (_COHORT, _MODEL)),
        FigureLayout("shape-scores", "Shape scores by arm", shapes.scores, (_COHORT, _MODEL)),
        FigureLayout("warp", "Displacement and area distortion", comparisons.warp, (_MOVED,), True),
    )
}


def make_figure(
    name: str, request: Request, width: float | None = None, height: float | None = None
) -> "Figure":
    """One of the `LAYOUTS` as a Matplotlib figure.

    Args:
        name: The layout, such as "group".
        request: The study, the views of it and the `FigureChoices`.
        width: In mm; by default that of the choices. Text is 7 points at 180 mm and 6 at 85 mm.
        height: In mm; by default as high as suits the width. Text shrinks only where the height leaves no
            room.
    """
    from carotidmap.figures.drawing.as_figure import as_figure

    return as_figure(make_drawing(name, request, width, height))


def make_drawing(
    name: str, request: Request, width: float | None = None, height: float | None = None
) -> Drawing:
    """The same as `make_figure`, in a form that has a `caption` and that `save_figure` writes faster."""
    layout = _layout(name)
    if reason := layout.why_not(request):
        raise InputError(reason)
    if layout.paper:
        width = width or A4[0]
        height, points = height or A4[1] * width / A4[0], PAPER_TEXT * width / A4[0]
    else:
        width = width or request.choices.width_mm
        points = float(np.interp(width, list(TEXT_SIZES), list(TEXT_SIZES.values())))
    if not all(SIZES[0] <= side <= SIZES[1] for side in (width, height or width)):
        raise InputError(f"a figure's width and height must be between {SIZES[0]:g} and {SIZES[1]:g} mm")

    def drawn(em: float, stretch: float = 1.0) -> Page:
        page = _blank_page(layout, request, width, em, stretch)
        layout.draw(page, request)
        return page

    page = drawn(points * POINT)
    if not height:
        return page.finish()
    while (
        least := page.height - page.can_shrink * (1 - LEAST_STRETCH * page.em / (points * POINT))
    ) > height:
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


def _layout(name: str) -> FigureLayout:
    if name not in LAYOUTS:
        raise InputError(f"there is no figure {name!r}; choose from {', '.join(LAYOUTS)}")
    return LAYOUTS[name]


def _blank_page(layout: FigureLayout, request: Request, width: float, em: float, stretch: float) -> Page:
    page, choices = Page(width, em, stretch, PAPER_MARGIN * width if layout.paper else None), request.choices
    page.abbreviations.update(request.mapped.kind.words.abbreviations)
    if SIMULATED in request.mapped.study.manifest.notices:
        page.remark = "Simulated data"
    if not layout.paper:
        page.letters = choices.letters
        page.shows_title, page.shows_footnote = choices.show_titles, choices.show_footnotes
        whose = str(request.subject_view.artery) if layout.per_subject else SUBJECT
        page.own_title = choices.titles.get(layout.name, "").replace(SUBJECT, whose)
        page.own_footnote = choices.footnotes.get(layout.name, "").replace(SUBJECT, whose)
    return page


def check_choices(mapped: MappedStudy, plan: Plan, choices: FigureChoices) -> None:
    """Refuse choices that name a layout, biomarker or region that does not exist."""
    for name in (*choices.titles, *choices.footnotes):
        _layout(name)
    known, regions = biomarker_names(mapped), plan.masks(mapped)
    for endpoint in trial.chosen_endpoints(choices):
        if endpoint.biomarker not in known:
            raise InputError(
                f"the figure choices name the biomarker {endpoint.biomarker!r}; there are {', '.join(known)}"
            )
        if endpoint.region.casefold() not in map(str.casefold, regions):
            raise InputError(
                f"the figure choices name the region {endpoint.region!r}; there are {', '.join(regions)}"
            )
