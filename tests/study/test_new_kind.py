"""A kind of anatomy and two measures that the product has never heard of, through all of it."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pytest
from matplotlib.text import Text

from carotidmap.core.errors import InputError
from carotidmap.core.geometry import moved, quads
from carotidmap.core.manifest import Manifest, ScanKey, ScanRecord, Source
from carotidmap.core.measures import THICKNESS, Measure
from carotidmap.core.schema import MESH, PLAIN, Record
from carotidmap.core.surface import MappedSurface
from carotidmap.core.template import Grid, Template
from carotidmap.core.tracing import Mesh, Tracing
from carotidmap.figures.geometry.flat import flat_map
from carotidmap.figures.layouts import LAYOUTS, make_figure
from carotidmap.figures.report import write_report
from carotidmap.figures.request import Request
from carotidmap.figures.saving import figure_bytes
from carotidmap.findings.analysis import analyze
from carotidmap.storage.project import open_project, save_project
from carotidmap.study.kinds import StudyKind, Words, kind_named, register_kind
from carotidmap.study.loading import study_from
from carotidmap.study.model import Layout
from tests.storage.comparing import assert_same

SIDE = 13
"""Landmarks along each side of a square of skin, 1 mm apart."""


@dataclass(frozen=True)
class Square(Template):
    side: int
    name = "square"
    axis_labels = ("Across (mm)", "Along (mm)")

    @cached_property
    def points(self):
        return np.indices((self.side, self.side)).reshape(2, -1).T[:, ::-1].astype(float)

    @cached_property
    def grid(self):
        landmarks = np.arange(self.side**2)
        cells = quads(landmarks.reshape(self.side, self.side))
        return Grid(landmarks, cells, self.points[cells])

    def to_chart(self, coordinates, landmarks):
        return coordinates[..., ::-1], np.tile(np.eye(2)[::-1], (*coordinates.shape[:2], 1, 1))

    def basis(self, modes):
        bump = np.sin(np.pi * self.points / (self.side - 1)).prod(1)
        return bump[:, None, None] * np.eye(2)

    def constrain(self, field):
        return field * ((self.points > 0) & (self.points < self.side - 1))

    def describe(self, landmark):
        return "{:g} mm across, {:g} mm along".format(*self.points[landmark])


@dataclass(frozen=True, eq=False)
class Patch:
    outer: Mesh
    inner: Mesh
    tracings = (("", ""),)
    notices = ()

    def boundary(self, name, pose, repeat=0, heights=None):
        return None if repeat else moved(getattr(self, name), pose)


class Skin(StudyKind):
    name = "skin"
    scan_form, template_form = Record(Patch, outer=MESH, inner=MESH), Record(Square, side=PLAIN)
    words = Words(tissue="dermis")
    measures = (
        THICKNESS,
        Measure("stiffness", "shear modulus", "kPa", digits=1),
        Measure("scar", "scar", "mm", is_component=True),
    )

    def build_scan(self, record, tracings):
        return Patch(tracings[0].outer, tracings[0].inner)

    def lay_out(self, study, settings, previous, monitor, frozen=False):
        def image(values):
            return values.reshape(SIDE, SIDE, *values.shape[1:]).astype(np.float32)

        def chart(scan):
            outer, inner = scan.outer.vertices, scan.inner.vertices
            values = {"thickness": (outer - inner)[:, 2], **scan.outer.values}
            images = {name: image(each) for name, each in values.items()}
            return MappedSurface(image(outer), np.ones((SIDE, SIDE), bool), np.eye(4), images, image(inner))

        scans = tuple(study.scans[key] for key in study.keys)
        return Layout(Square(SIDE), scans, tuple(map(chart, scans)), "normal", 1e-5, keys=study.keys)


@cache
def skin():
    """Eight people with 2 mm of dermis, a quarter of it scar. All stiffen by 5 kPa in one corner."""
    register_kind(Skin())
    random, square, visits = np.random.default_rng(0), Square(SIDE), ("baseline", "follow-up")
    records, tracings = [], {}
    for person in range(8):
        dome = -random.uniform(0.01, 0.03) * ((square.points - 6) ** 2).sum(1)
        outer = np.c_[square.points, dome]
        for order, visit in enumerate(visits):
            stiffness = 20 + 5 * order * (square.points < 5).all(1) + random.normal(0, 0.3, SIDE**2)
            values = {"stiffness": stiffness, "scar": np.full(SIDE**2, 0.5)}
            records.append(ScanRecord(ScanKey(f"p{person}", "", visit), (Source(),), order))
            boundaries = Mesh(outer, square.grid.cells, values), Mesh(outer - [0, 0, 2], square.grid.cells)
            tracings[records[-1].key] = (Tracing(*boundaries),)
    study = study_from(Manifest("skin", tuple(records), visits), tracings)
    return analyze(study, measure="stiffness", max_iterations=2)


def test_a_new_measure_is_tested_in_its_own_unit():
    group, corner = skin().findings.group, (Square(SIDE).points < 4).all(1)
    assert group.unit == "kPa" and "shear modulus" in group.description
    assert group.significant[corner].all() and not group.significant[(Square(SIDE).points > 6).any(1)].any()
    assert group.effect[corner].mean() == pytest.approx(5, abs=0.2)


def test_a_new_component_has_a_volume():
    table = skin().findings.biomarkers
    np.testing.assert_allclose(table["wall_volume"], 2 * 12**2, rtol=1e-3)
    np.testing.assert_allclose(table["scar_volume"], 0.5 * 12**2, rtol=1e-3)


def test_a_new_kind_is_drawn_and_reported_in_its_own_words(tmp_path):
    request, texts = Request(skin()), {}
    for name, layout in LAYOUTS.items():
        if not layout.why_not(request):
            figure = make_figure(name, request)
            assert figure_bytes(figure, "png", 20)
            texts[name] = " ".join(text.get_text() for text in figure.findobj(Text))
    assert "Change in shear modulus (kPa)" in texts["group"] and "Across (mm)" in texts["group"]
    assert "Dermis volume" in texts["subject-page"] and "Scar volume" in texts["subject-page"]
    assert flat_map(skin().template).extent == (0, 12, 0, 12)
    write_report(skin(), tmp_path / "report.html")
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "onto a square, with 169 landmarks" in report
    assert not any(word in text for text in texts.values() for word in ("VWT", "ICA", "sphere"))


def test_a_new_kind_and_its_measures_come_back_from_a_project(tmp_path):
    save_project(skin(), tmp_path / "skin.carotid")
    opened = open_project(tmp_path / "skin.carotid")
    assert_same(skin(), opened)
    assert opened.measure.unit == "kPa" and figure_bytes(make_figure("group", Request(opened)), "png", 20)


def test_what_is_unknown_is_refused_and_never_guessed():
    class Solid(Square):
        @cached_property
        def grid(self):
            return Grid(np.arange(3), np.array([[0, 1, 2]]), np.eye(3)[None])

    with pytest.raises(NotImplementedError, match="its own sheet"):
        flat_map(Solid(2))
    with pytest.raises(InputError, match="no kind of study called 'kidney'"):
        kind_named("kidney")
