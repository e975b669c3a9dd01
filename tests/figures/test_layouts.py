import io
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from PIL import Image

from carotidmap.core.errors import InputError
from carotidmap.figures.drawing.fonts import house_style
from carotidmap.figures.geometry.camera import Camera
from carotidmap.figures.layouts import LAYOUTS, make_figure
from carotidmap.figures.panels import SubjectView
from carotidmap.figures.request import Request
from carotidmap.figures.saving import figure_bytes
from carotidmap.study.initial import arc_length
from carotidmap.study.runs import run_of
from tests.figures.studies import KINDS, analysed
from tests.study.synthetic import cohort, mapped_study


def assert_legible(figure, name):
    """No text leaves the figure or runs into other text."""
    with house_style():
        renderer = FigureCanvasAgg(figure).get_renderer()
        texts = [artist for artist in figure.artists if isinstance(artist, Text)]
        boxes = [
            (text.get_text(), text.get_window_extent(renderer).padded(-0.12 * text.get_size()))
            for text in texts
        ]
    for text, box in boxes:
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max), (name, text)
    for (first, one), (second, other) in combinations(boxes, 2):
        assert not one.overlaps(other), (name, first, second)


@pytest.mark.parametrize("kind", KINDS)
def test_every_layout_is_legible_in_one_column_and_in_two(kind):
    request = Request(analysed(kind), runs=(run_of(analysed(kind)),) if kind == "trial" else ())
    names = [name for name, layout in LAYOUTS.items() if not layout.why_not(request)]
    requests = dict.fromkeys(names, request)
    if kind == "trial":  # its arms are too small for an endpoint's interval
        requests["endpoints"] = Request(mapped_study(cohort(8, 1.0, ("control", "treated")), permutations=99))
    assert len(requests) == len(LAYOUTS) if kind == "trial" else "subject-page" in names
    for name, own in requests.items():
        for width in (180, 85):
            figure = make_figure(name, own, width)
            assert_legible(figure, name)
        pixels = np.array(Image.open(io.BytesIO(figure_bytes(figure, "png", 50))))
        assert (pixels[..., :3] < 240).mean() > 0.02, name


@pytest.mark.parametrize("size", [(180, 60), (85, 200), (400, 300)])
def test_a_figure_has_the_size_asked_for(size):
    figure = make_figure("group", Request(analysed("trial")), *size)
    assert_legible(figure, size)
    image = Image.open(io.BytesIO(figure_bytes(figure, "tif", 50.8)))
    assert image.format == "TIFF"
    assert image.size == (2 * size[0], 2 * size[1])


def test_names_stay_editable_text():
    mapped = analysed("trial")
    figure = make_figure("sheet", Request(mapped))
    texts = [
        node.text for node in ElementTree.fromstring(figure_bytes(figure, "svg", 50)).findall(".//{*}text")
    ]
    assert {str(artery) for artery in mapped.study.arteries if len(artery.subject) < 20} <= set(texts)
    pdf = figure_bytes(figure, "pdf", 50)
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf


def test_threads_and_outside_settings_change_nothing():
    def draw(name):
        return figure_bytes(make_figure(name, Request(analysed("trial"))), "png", 40)

    names = ["group", "convergence"] * 2
    alone = [draw(name) for name in names[:2]]
    with matplotlib.rc_context({"text.usetex": True, "axes.grid": True}), ThreadPoolExecutor(4) as pool:
        assert list(pool.map(draw, names)) == alone * 2
        assert matplotlib.rcParams["text.usetex"]


def test_the_camera_is_followed():
    mapped = analysed("lumen")
    views = [Request(mapped, camera=Camera((0, y, 0), (0, 0, 1))) for y in (1, -1)]
    assert len({figure_bytes(make_figure("subject", view), "png", 40) for view in views}) == 2


def test_before_and_after_share_their_landmarks():
    mapped = analysed("trial")
    before = arc_length(mapped)
    assert before.template == mapped.template and before.maps.shapes.shape == mapped.maps.shapes.shape
    assert not before.correspondence.displacement.any() and not before.layout.registrations


def test_what_cannot_be_made_is_refused_with_a_reason():
    mapped = analysed("trial")
    once = next(artery for artery, scans in mapped.study.arteries.items() if len(scans) == 1)
    request = Request(mapped, SubjectView(once))
    for attempt, reason in (
        (lambda: make_figure("subject-tests", request), "one visit"),
        (lambda: make_figure("subject", request, 5), "between 40 and 1000"),
        (lambda: figure_bytes(make_figure("subject", request), "png", 9000), "million pixels"),
        (lambda: figure_bytes(make_figure("subject", request), "gif"), "not as 'gif'"),
    ):
        with pytest.raises(InputError, match=reason):
            attempt()
