"""An organ's visits side by side at one place, with the contours over the images."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import Image as Pixels

from carotidmap.core.arrays import Floats, Ints, length
from carotidmap.core.errors import InputError
from carotidmap.core.text import sentence
from carotidmap.figures.drawing.marks import INK, MUTED, PAPER, RULE, Align, Box
from carotidmap.figures.geometry.grey_levels import Extent, image_note, image_of, sample_plane, windowed
from carotidmap.figures.geometry.reslice import Slice, View, VisitSlices, half_width, reslice
from carotidmap.figures.image_view import (
    ON_DARK,
    ON_LIGHT,
    ImageView,
    Inks,
    key_entries,
    place_to_show,
    side_by_side,
    tissue_mask,
    view_names,
)
from carotidmap.figures.pages.maps import visit_list
from carotidmap.figures.pages.page import SMALL, Page
from carotidmap.figures.request import Request
from carotidmap.figures.scales import round_up
from carotidmap.figures.subject_panels import with_measure
from carotidmap.readers.images import Image
from carotidmap.study.model import MappedStudy

SAMPLES = 400
"""The most to a side of one picture."""
LARGEST_SHARE = 0.48
"""Of the figure's width, for one picture."""
GAP = 0.4
"""Ems between pictures."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that one `ImageView` draws."""

    mapped: MappedStudy
    view: ImageView
    landmark: int
    visits: list[VisitSlices]
    images: dict[int, Image]
    unread: bool  # a scan names an image that cannot be read

    @classmethod
    def of(cls, mapped: MappedStudy, view: ImageView, landmark: int) -> "Evidence":
        scans, images, unread = list(dict.fromkeys([view.fitted_to, *view.scans])), {}, False
        for scan in scans:
            try:
                if image := image_of(mapped, scan):
                    images[scan] = image
            except InputError:  # the study's notices say why
                unread = True
        spaces = {scan: image.space for scan, image in images.items()}
        found = reslice(mapped, scans, landmark, spaces, view.tracings, view.planes)
        return cls(mapped, view, landmark, [found[s] for s in view.scans if s in found], images, unread)

    @property
    def inks(self) -> Inks:
        return ON_DARK if self.images else ON_LIGHT

    def extent(self, name: View) -> Extent:
        half = half_width(self.mapped, self.view.fitted_to)
        (x, y), half = self.view.centres.get(name, (0.0, 0.0)), half / self.view.zoom
        return x - half, x + half, y - half, y + half


def images(page: Page, request: Request) -> None:
    """The layout: a column for each visit, and a row for each plane."""
    mapped, artery, view = request.mapped, request.subject_view.artery, request.images
    own = mapped.study.arteries[artery]
    if not view.scans or not set(view.scans) <= set(own):  # it is another subject's view, or nobody's
        view = ImageView(view.landmark, side_by_side(request.change.scans or own), contours=view.contours)
    landmark = _place(request, view.scans)[0] if view.landmark is None else view.landmark
    evidence = Evidence.of(mapped, view, landmark)
    names = {name: text for name, text in view_names(mapped).items() if name in view.planes}
    place = sentence(mapped.kind.locate(mapped, own, landmark).label)
    page.heading(f"{artery}: the images", " · ".join(filter(None, [place, visit_list(mapped, view.scans)])))
    if not evidence.visits:
        page.footnote("No scan reaches this place")
        return
    panes = [[(visit, name) for visit in evidence.visits] for name in names]
    for row in panes if evidence.visits[1:] else [[pane for (pane,) in panes]]:
        side = min((page.inner + GAP * page.em) / len(row) - GAP * page.em, LARGEST_SHARE * page.inner)
        area = page.row(1.6 + GAP, side, grows=False).inset(top=1.6 * page.em, bottom=GAP * page.em)
        for box, (visit, name) in zip(_squares(page, area, len(row)), row, strict=True):
            title = f"{sentence(mapped.keys[visit.scan].visit) or 'Scan'}: {names[name].lower()}"
            page.text(box.left, box.top - 0.8 * page.em, page.lettered(title), bold=True, room=box.width)
            _draw_pane(page, box, evidence, visit, name)
    _draw_key(page, page.row(1.6), evidence, list(names))
    page.footnote(*_notes(evidence))


def draw_pair(page: Page, box: Box, request: Request, scans: Sequence[int]) -> None:
    """For the patient's page: the cross-sections of some visits through the finding."""
    mapped, em = request.mapped, page.em
    landmark, what = _place(request, scans)
    evidence = Evidence.of(mapped, ImageView(scans=tuple(scans), planes=("across",), zoom=1.15), landmark)
    page.text(box.left, box.top + 0.75 * em, f"Cross-section at {what}", 0.94, bold=True, room=box.width)
    if not evidence.visits:
        return
    squares = _squares(page, box.inset(top=2.9 * em, bottom=2.6 * em), len(evidence.visits), centred=False)
    for square, visit in zip(squares, evidence.visits, strict=True):
        title = sentence(mapped.keys[visit.scan].visit)
        page.text(square.left, square.top - 0.7 * em, title, SMALL, room=square.width)
        _draw_pane(page, square, evidence, visit, "across")
    _draw_key(page, Box(box.left, squares[0].bottom + 0.2 * em, box.width, 1.2 * em), evidence, ["across"])


def _place(request: Request, scans: Sequence[int]) -> tuple[int, str]:
    return place_to_show(with_measure(request.mapped, request.subject_view.measure), scans, request.change)


def _squares(page: Page, box: Box, count: int, centred: bool = True) -> list[Box]:
    gap = GAP * page.em
    side = min((box.width + gap) / count - gap, box.height)
    left = box.centre - (count * (side + gap) - gap) / 2 if centred else box.left
    return [Box(left + k * (side + gap), box.top, side, side) for k in range(count)]


def _notes(evidence: Evidence) -> list[str]:
    notes = ["The visits are fitted rigidly to each other at this place"] if evidence.visits[1:] else []
    if evidence.mapped.template.is_vessel:
        notes.append("Cross-sections are seen from the feet, and are not mirrored")
    if evidence.unread:
        notes.append("An image could not be read")
    if evidence.view.contours and any(np.isfinite(visit.thickness) for visit in evidence.visits):
        notes.append(
            "Thickness is as measured in 3D, along a line that may slant out of the plane and look shorter"
        )
    return notes


def _grey(levels: Ints, width: int, height: int) -> Pixels.Image:
    return Pixels.fromarray(levels[::-1]).resize((width, height), Pixels.Resampling.BICUBIC).convert("RGBA")


def _tint(mask: Ints, inks: Inks, width: int, height: int) -> Pixels.Image:
    picture = Pixels.new("RGBA", mask.shape, inks.halo)
    picture.paste(inks.tissue, mask=Pixels.fromarray(mask[::-1]))
    return picture


def _clipped(segments: Floats, extent: Extent) -> Floats:
    """The parts of segments (K, 2, 2) that lie within `extent`."""
    start, step = segments[:, 0], segments[:, 1] - segments[:, 0]
    step = np.where(step == 0, 1e-12, step)
    shares = (np.reshape(extent, (2, 2)).T[:, None] - start) / step
    enters, leaves = np.maximum(shares.min(0).max(1), 0), np.minimum(shares.max(0).min(1), 1)
    return (start[:, None] + np.stack([enters, leaves], 1)[..., None] * step[:, None])[enters < leaves]


def _draw_pane(page: Page, box: Box, evidence: Evidence, visit: VisitSlices, name: View) -> None:
    cut, extent, view, inks = visit.slices[name], evidence.extent(name), evidence.view, evidence.inks
    image = evidence.images.get(visit.scan)
    if image:
        levels = sample_plane(image, cut.to_file, extent, SAMPLES)
        page.picture(box, partial(_grey, windowed(levels, view.windows.get(visit.scan, image.window))))
    else:
        page.picture(box, partial(_tint, tissue_mask(cut, extent, SAMPLES), inks))
        page.frame(box, RULE)
    weight = float(np.clip(box.width / page.em / 25, 0.55, 1))  # thinner lines in a small picture

    def draw(segments: Floats, colour: str, width: float) -> None:
        page.lines(box.place(_clipped(segments, extent), extent), colour, weight * width)

    def write(x: float, y: float, text: str, align: Align = "center", size: float = SMALL) -> None:
        if image:  # white lettering would be lost on a bright wall
            width, pad = page.measure(text, size, bold=True), 0.2 * page.em
            left = x - width * {"left": 0, "center": 0.5, "right": 1}[align]
            ground = Box(left - pad, y - 0.55 * size * page.em, width + 2 * pad, 1.1 * size * page.em)
            page.fill(ground.corners, inks.halo, 0.5)
        page.text(x, y, text, size, colour=inks.mark, align=align, bold=True)

    if view.contours or not image:
        draw(cut.tracings, MUTED if inks is ON_LIGHT else RULE, 0.25)
        for component, outline in cut.components.items():
            draw(outline, inks.components[component], 0.7)
        draw(cut.outer, inks.outer, 0.9)
        draw(cut.inner, inks.inner, 0.9)
        draw(cut.mark[None], inks.halo, 2.6)
        draw(cut.mark[None], inks.mark, 1.3)
    for ruler in view.rulers.get((visit.scan, name), ()):
        draw(ruler[None], inks.ruler, 1.0)
        if len(_clipped(ruler[None], extent)):
            x, y = box.place(_clipped(ruler[None], extent)[0, 1], extent)
            text = f"{length(ruler[1] - ruler[0]):.1f} mm"
            page.text(x, y - 0.8 * page.em, text, SMALL, colour=inks.ruler, align="center", bold=True)
    inside = box.inset(*[0.4 * page.em] * 4)
    top, bottom = inside.top + 0.35 * page.em, inside.bottom - 0.35 * page.em
    places: list[tuple[float, float, Align]] = [
        (inside.right, box.middle, "right"),
        (box.centre, top, "center"),
        (inside.left, box.middle, "left"),
        (box.centre, bottom, "center"),
    ]
    for (x, y, align), letter in zip(places, cut.letters, strict=False):
        write(x, y, letter, align)
    if np.isfinite(visit.thickness) and view.contours:
        write(inside.right, bottom, f"{visit.thickness:.1f} mm", "right")
    if image and (note := image_note(evidence.mapped).partition(" ")[0]):
        write(inside.left, top, note, "left", 0.7)
    bar = round_up((extent[1] - extent[0]) / 8, (1, 2, 5, 10))
    right = inside.left + bar * box.width / (extent[1] - extent[0])
    page.lines([[(inside.left, inside.bottom), (right, inside.bottom)]], inks.mark, 0.8, round_ends=False)
    page.text(inside.left, bottom - 0.35 * page.em, f"{bar:g} mm", 0.7, colour=inks.mark)


def _draw_key(page: Page, box: Box, evidence: Evidence, names: Sequence[View]) -> None:
    """It runs on to a second line if it must."""
    if evidence.images and not evidence.view.contours:
        return
    cuts: list[Slice] = [visit.slices[name] for visit in evidence.visits for name in names]
    x, y, em = box.left, box.middle, page.em
    for text, colour in key_entries(evidence.mapped, cuts, evidence.inks):
        width = 1.2 * em + page.measure(text, 0.8)
        if x + width > box.right:
            x, y = box.left, y + 1.1 * em
        if colour == PAPER:
            page.lines([[(x, y), (x + 0.85 * em, y)]], INK, 2.4)
        page.lines([[(x, y), (x + 0.85 * em, y)]], colour, 1.4)
        page.text(x + 1.1 * em, y, text, 0.8, colour=MUTED)
        x += width + 0.6 * em
