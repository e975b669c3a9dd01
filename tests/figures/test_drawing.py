"""The three ways of writing a drawing give one picture."""

import io
import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageFilter

from carotidmap.figures.drawing.as_figure import as_figure
from carotidmap.figures.drawing.fonts import is_plain
from carotidmap.figures.drawing.marks import Box, Text
from carotidmap.figures.graphs import Graph, Level, Series
from carotidmap.figures.pages.graph import draw_graphs
from carotidmap.figures.pages.page import Page
from carotidmap.figures.saving import figure_bytes

DPI = 127


def sampler(word="Wall (mm³) \\ λ −1"):
    """Every kind of mark, placed so that a flip or a shift would show."""
    page = Page(100, 4)
    page.picture(Box(5, 5, 30, 20), lambda *_: Image.linear_gradient("L").convert("RGBA"))
    page.fill([(10, 10), (60, 10), (60, 22)], "#d55e00", 0.5)
    page.lines([[(5, 30), (60, 34)]], "#0072b2", 2, round_ends=False, dashed=True)
    page.dots([(70, 10)], "#009e73", 8)
    for k, align in enumerate(("left", "center", "right")):
        page.text(50, 40 + 5 * k, word, bold=k == 1, align=align)
    page.text(90, 30, "Upward", align="center", vertical=True)
    page.row(13)
    return page.finish(70)


def blurred(content):
    return np.array(Image.open(io.BytesIO(content)).convert("RGB").filter(ImageFilter.GaussianBlur(3)), float)


def test_pixels_agree_with_matplotlib():
    own, theirs = (blurred(figure_bytes(each, "png", DPI)) for each in (sampler(), as_figure(sampler())))
    assert own.shape == (350, 500, 3) and (own < 200).mean() > 0.05
    assert np.abs(own - theirs).max() < 45


@pytest.mark.skipif(not shutil.which("pdftoppm"), reason="needs Poppler")
def test_the_pdf_shows_the_same_and_its_text_can_be_read():
    pdf = figure_bytes(sampler(), "pdf", DPI)
    shown = blurred(subprocess.check_output(["pdftoppm", "-r", str(DPI), "-png", "-"], input=pdf))
    assert np.abs(shown[:350, :500] - blurred(figure_bytes(sampler(), "png", DPI))).max() < 45
    assert "Wall (mm³) \\ λ −1" in subprocess.check_output(["pdftotext", "-", "-"], input=pdf).decode()


def test_a_pdf_embeds_its_fonts_and_is_the_same_each_time():
    pdf = figure_bytes(sampler(), "pdf")
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf and b"Helvetica" not in pdf
    assert pdf == figure_bytes(sampler(), "pdf")


@pytest.mark.parametrize("name", ["张三", "علي", "e\u0301"])
def test_text_that_needs_shaping_or_another_font_is_left_to_matplotlib(name):
    assert is_plain(Text(0, 0, "Müller Иванов", 3)) and not is_plain(Text(0, 0, name, 3))
    assert figure_bytes(sampler(name), "png", 40) == figure_bytes(as_figure(sampler(name)), "png", 40)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.floats(-1e6, 1e6) | st.just(np.nan), max_size=6), st.booleans())
def test_a_graph_stays_on_its_page_whatever_its_numbers(values, counts):
    y, page = np.array(values, float), Page(85, 2.1)
    series = Series(np.arange(len(y), dtype=float), y, dots=True, bars=(y - 1, y + 1))
    draw_graphs(page, [Graph("Title", "x", "y", (series,), (Level(np.nan),), counts=counts)])
    drawing = page.finish()
    points = np.concatenate([lines.points.reshape(-1, 2) for lines in drawing.lines])
    assert (points >= 0).all() and (points <= [drawing.width, drawing.height]).all()
    ticks = [text.text for text in drawing.texts if text.align == "right"]
    assert len(set(ticks)) == len(ticks) > 1
