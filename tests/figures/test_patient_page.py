import re
from datetime import date
from functools import cache

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from carotidmap.figures.biomarker_table import signed_difference
from carotidmap.figures.layouts import make_drawing
from carotidmap.figures.pages.maps import subject_camera
from carotidmap.figures.panels import SubjectView
from carotidmap.figures.request import Request
from carotidmap.findings.analysis import analyze
from carotidmap.simulation.cohort import Design, simulate
from carotidmap.study.loading import study_from
from tests.figures.studies import QUICK, analysed, words


@cache
def grown():
    cohort = simulate(Design(subjects=1, visits=3, change=1.5, repeats=2, seed=2))
    return analyze(study_from(cohort.manifest, cohort.tracings), spacing=0.6, **QUICK)


def test_the_page_leads_with_the_verdict_then_plaques_maps_and_numbers():
    request = Request(grown())
    drawing, artery = make_drawing("subject-page", request), request.subject_view.artery
    text = words(drawing)
    assert request.change.verdict == "thickened"
    order = [request.change.sentence, "Peak (mm)", "Estimated change", "Wall volume", "not a diagnosis"]
    assert sorted(order, key=text.index) == order
    assert f"{artery.side.capitalize()} side" in text and f"Report of {date.today()}" in text
    assert all(text.count(record.date[:10]) == 1 for record in grown().study.manifest.records)
    assert re.search(r"Maximum VWT \(mm\) (\S+ ){3}\+\d", text)
    assert not re.search("arm|permutation|description length|nothing can be significant", text, re.IGNORECASE)
    assert (drawing.width, drawing.height) == (210, 297) and max(each.y for each in drawing.texts) < 290


def test_the_page_spells_out_its_axis_its_abbreviations_and_its_grey():
    text = words(make_drawing("subject-page", Request(grown())))
    for expected in ("From the bifurcation, s (mm)", "BF, bifurcation", "wall beyond the map"):
        assert expected in text


def test_only_a_vessel_is_said_to_lack_its_side():
    assert "Side" not in words(make_drawing("subject-page", Request(analysed("disk"))))


def test_the_bulb_has_one_outer_wall_either_side_of_the_bifurcation():
    template = grown().template
    r, s = template.points.T
    near = np.flatnonzero((np.abs(r - template.widths[1] / 2) < 0.6) & (np.abs(s) < 2))
    assert {template.locate(landmark)[:2] for landmark in near} == {("Bulb", "outer wall")}


def test_the_surfaces_face_the_finding():
    request = Request(grown())
    normal = grown().template.normals(request.subject_panels[2].shape)[request.change.largest]
    assert normal @ subject_camera(request).axes[2] > 0.6


@given(st.floats(0, 100), st.floats(0, 100), st.integers(0, 3))
def test_a_change_is_the_difference_of_the_numbers_as_printed(first, last, digits):
    printed = [float(f"{value:.{digits}f}") for value in (first, last)]
    change = signed_difference(first, last, digits)
    assert np.isclose(printed[0] + float(change.replace("−", "-")), printed[1])
    assert change[0] in "+−" or printed[0] == printed[1]


def test_a_withheld_artery_shows_no_change_and_never_the_name_of_its_better_match():
    cohort = simulate(Design(subjects=3, repeats=1, seed=0))
    first, second = [record.key for record in cohort.manifest.records if record.order][:2]
    tracings = cohort.tracings | {first: cohort.tracings[second], second: cohort.tracings[first]}
    mapped = analyze(study_from(cohort.manifest, tracings), spacing=0.8, **QUICK)
    request = Request(mapped, SubjectView(first.artery))
    assert request.change.verdict == "withheld" and second.subject in request.change.sentence
    for name in ("subject", "subject-page"):
        text = words(make_drawing(name, request))
        assert "Withheld" in text and "Change" not in text and second.subject not in text
