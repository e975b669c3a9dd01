from dataclasses import replace

import numpy as np
import pytest

from carotidmap.carotid.anatomy.detection import find_anatomy
from carotidmap.core.errors import InputError
from carotidmap.simulation.artery import random_artery
from tests.carotid.arteries import mapped, moved, scene, traced

TRUTH = scene()
FIVE = traced(TRUTH, repeats=5, noise=0.2)


def displaced(tracing, offset):
    matrix = np.eye(4)
    matrix[:3, 3] = offset
    return moved(tracing, matrix)


FAULTS = {
    "swapped": lambda t: replace(t, outer=t.inner, inner=t.outer),
    "displaced": lambda t: displaced(t, [0, 1.5, 0]),
    "five slices out": lambda t: displaced(t, [0, 0, 5]),
    "another artery": lambda t: replace(
        traced(scene(random_artery(np.random.default_rng(0))))[0], repeat=t.repeat
    ),
}


@pytest.mark.parametrize("place", [0, 3])
@pytest.mark.parametrize("fault", FAULTS)
def test_one_faulty_tracing_of_five_is_left_out_with_its_reason(fault, place):
    others = [*FIVE[:place], *FIVE[place + 1 :]]
    spoilt = [*FIVE[:place], FAULTS[fault](FIVE[place]), *FIVE[place + 1 :]]
    assert f"tracing '{place + 1}' was left out" in find_anatomy(spoilt).notices[0]
    np.testing.assert_array_equal(mapped(spoilt).values["thickness"], mapped(others).values["thickness"])


@pytest.mark.parametrize("fault", ["swapped", "displaced"])
def test_two_tracings_that_disagree_are_refused(fault):
    with pytest.raises(InputError, match=f"tracing '2'.*{fault}"):
        find_anatomy([FIVE[0], FAULTS[fault](FIVE[1])])


@pytest.mark.parametrize("repeats", [2, 5])
def test_poor_but_honest_tracings_are_all_kept(repeats):
    assert len(find_anatomy(traced(TRUTH, repeats, noise=0.35, seed=4)).tracings) == repeats
