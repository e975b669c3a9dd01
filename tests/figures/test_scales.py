import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from carotidmap.figures import scales
from carotidmap.figures.scales import DIVERGING, MISSING, SEQUENTIAL, STYLES, Scale


@pytest.mark.parametrize("name", SEQUENTIAL + DIVERGING)
def test_lightness_changes_evenly_and_both_arms_match(name):
    shades = scales.lightness(scales.palette(name)[:, :3] / 255)
    if name in DIVERGING:
        assert np.abs(shades - shades[::-1]).max() < 1.5
        shades = shades[: len(shades) // 2 + 1]
    assert np.abs(shades - np.linspace(shades[0], shades[-1], len(shades))).max() < 4
    assert shades[-1] - shades[0] > 55


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("name", SEQUENTIAL + DIVERGING)
def test_missing_looks_like_no_value(name, style):
    values = np.r_[np.tile(np.linspace(-1, 1, 255), 2), np.nan]
    colours = Scale(name, -1, 1).colours(values, np.arange(len(values)) < 255, style).astype(float)
    assert tuple(colours[-1]) == MISSING
    assert np.linalg.norm(colours[:-1] - MISSING, axis=1).min() > 35


def test_styles_change_only_what_they_should():
    scale, values, significant = Scale("viridis", 0, 1), np.array([0.3, 0.3]), np.array([True, False])
    plain, faded = scale.colours(values), scale.colours(values, significant, "fade")
    assert (scale.colours(values, significant, "outline") == plain).all()
    assert (faded[0] == plain[0]).all() and (faded[1, :3] > plain[1, :3]).all()
    assert scale.colours(values, significant, "black and white")[:, 0].tolist() == [255, 0]


@settings(derandomize=True, deadline=None)
@given(st.floats(-1e6, 1e6).map(lambda x: round(x, 6)), st.floats(0, 1e6).map(lambda x: round(x, 6)))
def test_ranges_rise_and_hold_the_values(start, span):
    values = np.r_[np.linspace(start, start + span, 50), np.nan]
    for low, high in (scales.sequential_range(values), scales.symmetric_range(values)):
        scale = Scale("viridis", low, high)
        assert low < high
        assert np.abs(scale.position(values[:-1]) - 0.5).max() < 0.502
        assert scale.ticks[[0, -1]].tolist() == [low, high]


def test_an_even_wall_is_not_stretched_over_the_whole_scale():
    low, high = scales.sequential_range(np.linspace(0.99, 1.13, 50))
    assert low <= 0.8 and high >= 1.3
