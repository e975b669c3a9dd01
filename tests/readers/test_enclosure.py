import numpy as np
import pytest

from carotidmap.readers.volumes.enclosure import enclosed, segment_places
from carotidmap.readers.volumes.volume import Segment, Volume

X, Y, Z = np.indices((60, 30, 40))


def tube(radius, x=15):
    return (np.hypot(X - x, Y - 15) < radius) & (Z > 2) & (Z < 37)


def proposed(*layers):
    codes = [(at, code) for at, layer in enumerate(layers) for code in np.unique(layer)[1:]]
    segments = [Segment(place + 1, "", *code) for place, code in enumerate(codes)]
    return enclosed(segment_places(Volume(np.array(layers), np.eye(4), ""), segments), len(segments))


@pytest.mark.parametrize(("lumen", "wall"), [(1, 2), (2, 1)])
def test_the_enclosed_label_is_the_lumen_whatever_its_number(lumen, wall):
    calcium = tube(1.5, x=23) & (abs(Z - 20) < 3)
    labels = np.select([calcium, tube(6), tube(11)], [3, lumen, wall])
    assert proposed(labels) == (lumen - 1, [wall - 1])


def test_a_filled_wall_in_another_layer():
    assert proposed(tube(8).astype(int), tube(6).astype(int)) == (1, [0])


def test_nothing_is_proposed_for_labels_side_by_side_or_for_two_arteries():
    assert proposed(np.select([tube(6), tube(6, x=26)], [1, 2])) is None
    assert proposed(np.select([tube(6), tube(8), tube(6, x=45), tube(8, x=45)], [1, 2, 3, 4])) is None
